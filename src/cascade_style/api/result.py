"""A finished picture."""

import io
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..io import profiles
from ..io.files import check_writable
from ..io.source import Source
from ..io.write import FORMATS, Output, format_for

if TYPE_CHECKING:
    from ..ops.lut import Lut


@dataclass(frozen=True)
class Stage:
    name: str
    """The stage's title or name."""
    seconds: float
    """How long it took."""
    losses: dict[str, list[tuple[int, float]]]
    """For each of an optimiser's weighted terms, its value at each step."""
    reused: bool
    """Whether it came from stored work."""
    picture: "Result | None" = None
    """Its output, if `stages` asked for that."""


@dataclass(frozen=True, eq=False)
class Result(Output):
    """The pixels, with the recipe that made them."""

    notices: list[str] = field(default_factory=list, repr=False)
    """What the command would have said."""
    stages: list[Stage] = field(default_factory=list, repr=False)
    """Each stage's time and loss curves."""
    inputs: list[Path] = field(default_factory=list, repr=False)
    """The files that it was made from, which `save` never replaces."""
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

    @overload
    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> Path: ...
    @overload
    def save(self, path: IO[bytes], *, format: str | None = None) -> None: ...
    def save(self, path: Any, overwrite: bool = False, *, format: str | None = None) -> Path | None:
        """Write it in the format that the name asks for. An input is never replaced, and another file only if asked.

        A binary file object gets `format`, or else what its name asks for, or else PNG.
        """
        if hasattr(path, "write"):
            suffix = Path(str(getattr(path, "name", ""))).suffix.lower()
            path.write(self.encode(format or (suffix if suffix in FORMATS else "png")))
            return None
        kind = format_for(Path(path), self.pixels.shape[:2], self.metadata)
        return check_writable(Path(path), overwrite, self.inputs).write(self.encode(kind))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.pixels, dtype, copy=copy)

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
