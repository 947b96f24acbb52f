"""The page's runs: one at a time, each followed, cancellable, and kept for comparison."""

import secrets
import shlex
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor

from ..api.deliver import look_up_table
from ..api.engine import Run
from ..api.options import Options
from ..api.plan import plan
from ..api.stores import StageCache
from ..core.context import Progress
from ..errors import StyleError
from ..io.files import write_bytes
from ..io.write import FORMATS, Output
from ..ops.resample import at_most, resize, size_of
from .shelf import Shelf, Upload, display

_MOST_WAITING, _MOST_KEPT, _PREVIEW_SIDE = 4, 24, 512


class Order(BaseModel):
    """What the page asks for. Pictures are ids, the recipe is a table, and no option names a file."""

    model_config = ConfigDict(extra="forbid")

    content: str
    styles: list[str] = Field(max_length=8)
    content_mask: str | None = None
    style_masks: list[str] = Field(default=[], max_length=8)
    recipe: dict[str, Any]
    options: dict[str, Any] = {}


class _Cancelled(Exception):
    pass


@dataclass
class StudioJob:
    id: str
    order: Order
    folder: Path
    label: str
    command: str
    files: dict[str, Path]
    """What can be downloaded, by name."""
    status: str = "waiting"
    fraction: float = 0.0
    stage: str = ""
    started: float = 0.0
    seconds: float = 0.0
    frames: int = 0
    latest: Tensor | None = None
    notices: list[str] = field(default_factory=list)
    stages: list[dict[str, Any]] = field(default_factory=list)
    error: str = ""
    cancelled: bool = False

    def summary(self) -> dict[str, Any]:
        shown = (
            "id",
            "label",
            "command",
            "status",
            "fraction",
            "stage",
            "seconds",
            "frames",
            "notices",
            "stages",
            "error",
        )
        downloads = [name for name in self.files if not name.startswith("stage-")]
        return {name: getattr(self, name) for name in shown} | {"content": self.order.content, "downloads": downloads}

    def frame(self) -> bytes:
        if (pixels := self.latest) is None:
            raise StyleError("there is no picture yet")
        pixels = resize(pixels, at_most(size_of(pixels), 1280)).clamp(0, 1)
        return Output(pixels.permute(1, 2, 0).contiguous().cpu().numpy()).encode(FORMATS[".jpg"])


def _argument(upload: Upload) -> str:
    return "./" + upload.name if upload.name.startswith("-") else upload.name


class Studio:
    def __init__(self, folder: Path, machine: dict[str, Any]) -> None:
        self.shelf, self.machine, self._folder = Shelf(folder), machine, folder
        self.jobs: dict[str, StudioJob] = {}
        self._worker, self._cache, self._lock = ThreadPoolExecutor(1), StageCache(), threading.Lock()

    def _run(self, order: Order, recipe: Any, **overrides: Any) -> Run:
        options = self.machine | Options.of(order.options, "the page").given | {"recipe": recipe} | overrides
        if order.content_mask:
            options |= {
                "content_mask": self.shelf.source(order.content_mask),
                "style_mask": [self.shelf.source(m) for m in order.style_masks],
            }
        return Run(
            plan(self.shelf.source(order.content), [self.shelf.source(style) for style in order.styles], options),
            lambda text: None,
        )

    def preview(self, order: Order) -> bytes:
        """Return a quick likeness: `fast` for a painting, `color` for a photograph."""
        side = min(_PREVIEW_SIDE, max(self.shelf[order.content].size))
        photographic = self._run(order, order.recipe, size=side).method.photographic
        return display(self._run(order, "color" if photographic else "fast", size=side).execute().as_source(), side)

    def submit(self, order: Order) -> StudioJob:
        run, key = self._run(order, order.recipe), secrets.token_hex(8)
        folder, names = self._folder / key, [_argument(self.shelf[each]) for each in (order.content, *order.styles)]
        words, files = (
            ["cascade-style", "run", *names, "-o", "result.png", "--recipe", "recipe.toml"],
            {"recipe.toml": run.metadata.recipe.encode()},
        )
        for index, mask in enumerate([order.content_mask, *order.style_masks] if order.content_mask else []):
            name = "content_mask.png" if not index else "style_mask.png" if index == 1 else f"style_mask_{index}.png"
            words, files[name] = (
                [*words, "--style-mask" if index else "--content-mask", name],
                self.shelf[mask].path.read_bytes(),
            )
        words += [
            word
            for name in ("device", "weights")
            if name in self.machine
            for word in (f"--{name}", str(self.machine[name]))
        ]
        label = " → ".join(
            stage.label for stage in ([run.method] if run.method.title else getattr(run.method, "stages", [run.method]))
        )
        job = StudioJob(
            key, order, folder, label, shlex.join(words), {name: folder / name for name in files}, notices=run.notices
        )
        with self._lock:
            if sum(other.status == "waiting" for other in self.jobs.values()) >= _MOST_WAITING:
                raise StyleError(f"{_MOST_WAITING} runs are waiting already; cancel one or let it finish")
            for name, data in files.items():
                write_bytes(folder / name, data)
            self.jobs[key] = job
            for old in [j for j in self.jobs.values() if j.status not in ("waiting", "running")][:-_MOST_KEPT]:
                shutil.rmtree(self.jobs.pop(old.id).folder, ignore_errors=True)
        self._worker.submit(self._work, job, run)
        return job

    def _work(self, job: StudioJob, run: Run) -> None:
        def follow(progress: Progress) -> None:
            if job.cancelled:
                raise _Cancelled
            job.fraction, job.stage, job.seconds = progress.fraction, progress.stage, time.monotonic() - job.started
            if progress.pixels is not None:
                job.latest, job.frames = progress.pixels, job.frames + 1

        try:
            job.started = time.monotonic()
            follow(Progress(0, ""))
            job.status = "running"
            result = run.execute(follow, self._cache, keep_stages=True)
            files = {
                f"stage-{i}": display(stage.picture.as_source(), 640)
                for i, stage in enumerate(result.stages)
                if stage.picture
            }
            files["result.png"] = result.encode()
            if run.method.photographic:
                table, verdict = look_up_table(run.plan.content, result)
                files["look.cube"] = table.encode()
                run.notify(verdict)
            for name, data in files.items():
                write_bytes(job.folder / name, data)
            job.files = {name: job.folder / name for name in (*reversed(files), *job.files)}
            job.stages, job.status = (
                [
                    {"name": s.name, "seconds": s.seconds, "reused": s.reused, "losses": _curves(s.losses)}
                    for s in result.stages
                ],
                "done",
            )
        except _Cancelled:
            job.status = "cancelled"
        except Exception as error:  # Nobody else would hear of it on this thread.
            job.error, job.status = (
                str(error) if isinstance(error, StyleError) else f"the run failed: {error!r}",
                "failed",
            )
        job.latest = None

    def cancel(self, job: StudioJob) -> None:
        job.cancelled = True
        if job.status == "waiting":
            job.status = "cancelled"

    def close(self) -> None:
        for job in list(self.jobs.values()):
            self.cancel(job)
        self._worker.shutdown()


def _curves(losses: dict[str, list[tuple[int, float]]]) -> dict[str, list[tuple[int, float]]]:
    """Thin each curve, and keep only what a logarithmic plot can show."""
    return {
        name: [p for p in points[:: 1 + len(points) // 150] if 0 < p[1] < float("inf")]
        for name, points in losses.items()
    }
