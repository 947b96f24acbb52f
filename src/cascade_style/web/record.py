"""What is kept of a run: its order, its pictures, and the files and commands that make them again."""

import shlex
from typing import Any, Literal

from pydantic import Field

from .. import __version__
from ..api.result import Stage
from .order import Order, Stored
from .shelf import Shelf, plain

_PLOTTED_POINTS = 150


class Step(Stored):
    name: str
    seconds: float
    reused: bool
    losses: dict[str, list[tuple[int, float]]]

    @classmethod
    def of(cls, stage: Stage) -> "Step":
        """Thin each curve, and keep only what a logarithmic plot can show."""
        losses = {
            name: [point for point in points[:: 1 + len(points) // _PLOTTED_POINTS] if 0 < point[1] < float("inf")]
            for name, points in stage.losses.items()
        }
        return cls(name=stage.name, seconds=stage.seconds, reused=stage.reused, losses=losses)


class File(Stored):
    name: str
    """What it is downloaded as."""
    label: str
    picture: str | None = None
    """Its id, if it lies on the shelf and not in the run's folder."""


class Made(Stored):
    name: str
    height: int
    width: int
    command: str
    files: list[File]
    """What the command reads, and the LUT."""
    notices: list[str]
    steps: list[Step]


class Record(Stored):
    id: str = Field(pattern="^[0-9a-f]+$")
    number: int
    title: str
    order: Order
    release: str = __version__
    status: Literal["waiting", "running", "done", "failed", "cancelled", "stopped"] = "waiting"
    seconds: float = 0.0
    made: dict[int, Made] = Field({})
    """By the photograph's place in the order."""
    errors: list[str] = Field([])

    @property
    def is_active(self) -> bool:
        return self.status in ("waiting", "running")

    @property
    def pictures(self) -> set[str]:
        """The ids of what it needs of the shelf."""
        return {key for slot in (*self.order.photos, *self.order.styles) for key in (slot.id, slot.mask) if key}

    @property
    def files(self) -> dict[str, File]:
        lists = ([File(name=made.name, label="Picture"), *made.files] for made in self.made.values())
        return {file.name: file for files in lists for file in files}

    def stem(self, shelf: Shelf, index: int | None = None) -> str:
        """Name one photograph's files, or those of all, after what made them. No other run's have these names."""
        photos, styles = ([shelf.entry(x.id).stem for x in slots] for slots in (self.order.photos, self.order.styles))
        several = len(photos) > 1
        subject = f"{len(photos)}-photographs" if several and index is None else photos[index or 0]
        place = [str(index + 1)] if several and index is not None else []
        return "-".join([subject, *styles[:2], plain(self.title), self.id[:4], *place])


def command(stem: str, inputs: list[str], masks: list[File], machine: dict[str, Any]) -> str:
    words = ["cascade-style", "run", *inputs, "-o", f"{stem}-again.png", "--recipe", f"{stem}.toml"]
    for index, mask in enumerate(masks):
        words += ["--style-mask" if index else "--content-mask", mask.name]
    for name in ("device", "weights"):
        words += [f"--{name}", str(machine[name])] if name in machine else []
    return shlex.join(words)
