from dataclasses import replace
from typing import ClassVar

from pydantic import Field
from torch import Tensor

from ..core.context import Context
from ..core.environment import Environment
from ..core.job import Job
from ..core.matching import correspond
from ..core.method import AnyMethod, Method, cost
from ..ops.resample import Size, blur, resize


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
    spare_blank: float | None = Field(None, ge=0, le=1)
    """If given, how far a blank ground is, whatever `spare_plain` says."""
    above: int = Field(0, ge=0)
    """Leave alone a picture whose long side is no more than this."""
    up_to: int = Field(0, ge=0)
    """If not 0, leave alone one whose long side is more than this."""

    @property
    def _spares(self) -> bool:
        return bool(self.spare_focus or self.spare_plain or self.spare_blank)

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

    def apply(self, job: Job, context: Context) -> Tensor:
        if not self._applies(job.size):
            return job.content.pixels
        amount: Tensor | float = self.amount
        if self._spares:
            found = correspond(job, context)
            job = replace(job, correspondence=found)
            blank = found.blank * (self.spare_plain if self.spare_blank is None else self.spare_blank)
            plain = blank.maximum(self.spare_plain * found.smooth)
            share = (1 - self.spare_focus * found.focus) * (1 - plain) ** 2
            amount = resize(amount * share, job.size, "bilinear")
        change = self.detail.run(job, context) - job.content.pixels
        return change.sub_(blur(change, self.sigma)).mul_(amount).add_(job.content.pixels)
