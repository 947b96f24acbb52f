"""A finished picture."""

import io
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from ..io import profiles
from ..io.files import check_writable
from ..io.source import Source
from ..io.write import Output, format_for

if TYPE_CHECKING:
    from ..ops.lut import Lut


@dataclass(frozen=True)
class Stage:
    name: str
    seconds: float
    losses: dict[str, list[tuple[int, float]]]
    """For each of an optimiser's weighted terms, its value at each step."""
    reused: bool
    """Whether it came from stored work."""
    picture: "Result | None" = None


@dataclass(frozen=True, eq=False)
class Result(Output):
    """The pixels, with the recipe that made them."""

    notices: list[str] = field(default_factory=list, repr=False)
    stages: list[Stage] = field(default_factory=list, repr=False)
    inputs: list[Path] = field(default_factory=list, repr=False)
    lut: "Lut | None" = field(default=None, repr=False)
    """The table of colours that made it, if one did."""

    @property
    def recipe(self) -> str:
        """The recipe and options, as TOML."""
        return self.metadata.recipe

    @property
    def image(self) -> Image.Image:
        """An 8-bit PIL image."""
        return Image.open(io.BytesIO(self.encode()))

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> Path:
        """Write it in the format that the name asks for. An input is never replaced, and another file only if asked."""
        path = Path(path)
        kind = format_for(path, self.pixels.shape[:2], self.metadata)
        return check_writable(path, overwrite, self.inputs).write(self.encode(kind))

    def as_source(self) -> Source:
        """Let this be the content or style of another run."""
        image = self.quantised(16).copy_memory()
        alpha = None if self.alpha is None else image[3] / 65535
        return Source("result", image[:3], alpha, self.profile, self.profile, self.depth, self.metadata)

    def _repr_png_(self) -> bytes:
        image = self.quantised()
        return profiles.tagged(image.thumbnail_image(1600, size="down"), self.profile).pngsave_buffer()


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped the run. `result` is the picture so far, if there was one, and `path` where it was saved."""

    def __init__(self, result: Result | None, path: Path | None = None) -> None:
        super().__init__()
        self.result, self.path = result, path
