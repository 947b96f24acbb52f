from dataclasses import replace
from typing import ClassVar

import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from ..core.context import Context
from ..core.environment import Environment
from ..core.job import Job
from ..core.matching import correspond
from ..core.method import AnyMethod, Method, cost
from ..ops.resample import Size, blur, luma, resize, size_of


def _contrast(detail: Tensor) -> Tensor:
    """Return a small map of how strong the detail is within a dozen pixels."""
    return blur(F.avg_pool2d(luma(detail).abs_(), 8, ceil_mode=True), 1.5) + 1e-4


class Overlay(Method):
    """Take the fine detail of another method's result, and keep the picture's own broad tones."""

    name: ClassVar[str] = "overlay"

    detail: AnyMethod
    """The method whose detail is taken."""
    amount: float = Field(1.0, ge=0, le=1)
    """The share of the detail that is taken."""
    sigma: float = Field(4.0, ge=0.3, le=32)
    """The blur, in pixels, that parts detail from broad tones."""
    spare_focus: float = Field(0.0, ge=0, le=1)
    """How far the subject's focus, such as a face, is left as it is."""
    spare_plain: float = Field(0.0, ge=0, le=1)
    """How far a blank ground is, and the smooth parts of the subject."""
    most_contrast: float | None = Field(None, gt=0, le=10)
    """If given, the most contrast that the new detail may have in any place, as a multiple of the picture's own."""
    above: int = Field(0, ge=0)
    """Leave alone a picture whose long side is no more than this."""
    up_to: int = Field(0, ge=0)
    """If not 0, leave alone one whose long side is more than this."""

    @property
    def _spares(self) -> bool:
        return bool(self.spare_focus or self.spare_plain)

    def _applies(self, size: Size) -> bool:
        return self.amount > 0 and self.above < max(size) <= (self.up_to or max(size))

    @property
    def uses_masks(self) -> bool:
        return self.detail.uses_masks

    @property
    def mixes_styles(self) -> bool:
        return self.detail.mixes_styles

    @property
    def needs(self) -> set[str]:
        return self.detail.needs | ({"dino"} if self._spares else set())

    def work(self, size: Size, context: Environment) -> float:
        return cost(self.detail, size, context) * self._applies(size)

    def footprint(self, size: Size) -> float:
        return self.detail.footprint(size) * self._applies(size) + super().footprint(size)

    def works_in_tiles(self, size: Size) -> bool:
        return self._applies(size) and self.detail.works_in_tiles(size)

    def _change(self, ours: Tensor, theirs: Tensor) -> Tensor:
        if self.most_contrast is None:
            change = theirs - ours
            return change.sub_(blur(change, self.sigma))
        ours, theirs = (blur(x, self.sigma).neg_().add_(x) for x in (ours, theirs))
        share = (self.most_contrast * _contrast(ours) / _contrast(theirs)).clamp_(max=1)
        return theirs.mul_(resize(share, size_of(ours), "bilinear")).sub_(ours)

    def apply(self, job: Job, context: Context) -> Tensor:
        if not self._applies(job.size):
            return job.content.pixels
        amount: Tensor | float = self.amount
        if self._spares:
            found = correspond(job, context)
            job = replace(job, correspondence=found)
            plain = self.spare_plain * found.blank.maximum(found.smooth)
            share = (1 - self.spare_focus * found.focus) * (1 - plain) ** 2
            amount = resize(amount * share, job.size, "bilinear")
        return self._change(job.content.pixels, self.detail.run(job, context)).mul_(amount).add_(job.content.pixels)
