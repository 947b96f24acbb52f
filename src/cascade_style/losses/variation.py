from typing import ClassVar, Literal

from pydantic import Field

from ..core.context import Context
from ..core.job import Job
from ..core.loss import Additive, Loss
from ..nn import TotalVariationLoss
from ..nn.vgg import PIXELS


class TotalVariation(Loss):
    """Keep neighbouring pixels alike: the mean of (Δv² + Δh²) to a power."""

    name: ClassVar[str] = "tv"
    additive: ClassVar[bool] = True

    form: Literal["plain", "caffe"] = "plain"
    """On pixels from 0 to 1, or from 0 to 255."""
    exponent: float = Field(1.0, ge=0.5, le=2)
    """Below 1, edges cost less and speckle more."""
    chroma: float = Field(1.0, ge=0, le=100)
    """How much more a step in colour counts than one in brightness."""

    def bind(self, job: Job, context: Context) -> Additive:
        loss = TotalVariationLoss(self.exponent, self.chroma, self.form)
        scale = loss.scale / job.content.pixels.numel()
        return Additive(lambda view: [scale * view.owned(loss.each_pixel(view[PIXELS]), PIXELS).sum()])
