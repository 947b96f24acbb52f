from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor

from ..core.context import Context
from ..core.environment import Environment
from ..core.job import Job
from ..core.matched import style_colors
from ..core.matching import correspond
from ..core.method import Method, area
from ..ops.palette import flat_areas, main_colors
from ..ops.resample import Size, resize


class Flatten(Method):
    """Cut the picture into areas of one colour each, as far as the style is made of such: cut paper, ink, a print."""

    name: ClassVar[str] = "flatten"

    colors: int = Field(24, ge=2, le=64)
    """How many of the style's colours the areas choose from."""
    sigma: float = Field(1.5, ge=0.3, le=16)
    """The radius, in pixels, to which their outlines are rounded."""
    spare_focus: float = Field(0.5, ge=0, le=1)
    """How far the features of the subject's focus, such as eyes, are left as they are."""

    @property
    def needs(self) -> set[str]:
        return {"dino"}

    def work(self, size: Size, context: Environment) -> float:
        return 0.3 * area(size)

    def footprint(self, size: Size) -> float:
        return 80 * size[0] * size[1]

    def apply(self, job: Job, context: Context) -> Tensor:
        found, pixels = correspond(job, context), job.content.pixels
        if not found.flatness:
            return pixels
        spared = (self.spare_focus * found.focus * (1 - found.smooth)).maximum(found.blank)
        share = job.style_share * found.flatness * (1 - spared)
        flat = flat_areas(pixels, main_colors(style_colors(job), self.colors), self.sigma)
        return torch.lerp(pixels, flat, resize(share, job.size, "bilinear"))
