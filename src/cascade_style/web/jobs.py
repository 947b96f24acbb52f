"""What the page asks for, and what it is told of a run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor

from ..errors import StyleError
from ..io.write import FORMATS, Output
from ..ops.resample import at_most, resize, size_of


class Order(BaseModel):
    """What the page asks for. Pictures are ids, the recipe is a table, and no option names a file."""

    model_config = ConfigDict(extra="forbid")

    content: str
    styles: list[str] = Field(max_length=8)
    content_mask: str | None = None
    style_masks: list[str] = Field(default=[], max_length=8)
    recipe: dict[str, Any]
    options: dict[str, Any] = {}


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
        shown = "id label command status fraction stage seconds frames notices stages error"
        downloads = [name for name in self.files if not name.startswith("stage-")]
        return {name: getattr(self, name) for name in shown.split()} | {
            "content": self.order.content,
            "downloads": downloads,
        }

    def frame(self) -> bytes:
        if (pixels := self.latest) is None:
            raise StyleError("there is no picture yet")
        pixels = resize(pixels, at_most(size_of(pixels), 1280)).clamp(0, 1)
        return Output(pixels.permute(1, 2, 0).contiguous().cpu().numpy()).encode(FORMATS[".jpg"])
