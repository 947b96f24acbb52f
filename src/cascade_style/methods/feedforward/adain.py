from functools import partial
from typing import ClassVar

from pydantic import Field
from torch import Tensor

from ...ops.moments import match_channels
from .base import FeedForward, Pass, amount
from .styles import style_moments


class AdaIN(FeedForward):
    """Give each relu4_1 channel the style's mean and deviation, and decode once (Huang and Belongie 2017)."""

    name: ClassVar[str] = "adain"

    alpha: float = Field(1.0, ge=0, le=2)
    """How far the features go to the style's statistics."""

    def target(self, forward: Pass) -> Tensor:
        goal = partial(style_moments, level=4, top=4, context=forward.context)
        x = forward.context.trained.encoder.at(forward.pixels, 4)
        return forward.moved(4, x, goal, partial(match_channels, ridge=1e-4), amount(self.alpha, forward.job))

    def stylize(self, forward: Pass) -> Tensor:
        return forward.context.trained.decoder("adain")(self.target(forward), 4)
