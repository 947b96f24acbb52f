from functools import partial
from typing import ClassVar

from pydantic import Field
from torch import Tensor

from ...core.context import Context
from ...core.job import Job
from ...ops.moments import match_channels
from .base import FeedForward, amount, style_moments, transform


class AdaIN(FeedForward):
    """Give each relu4_1 channel the style's mean and deviation, and decode once (Huang and Belongie 2017)."""

    name: ClassVar[str] = "adain"

    alpha: float = Field(1.0, ge=0, le=2)

    def target(self, job: Job, context: Context) -> Tensor:
        goal, fit = partial(style_moments, level=4, top=4, context=context), partial(match_channels, ridge=1e-4)
        return transform(
            context.trained.encoder.at(job.content.pixels, 4), job, "all", goal, fit, amount(self.alpha, job)
        )

    def stylize(self, job: Job, context: Context) -> Tensor:
        return context.trained.decoder("adain").decode(self.target(job, context), 4)
