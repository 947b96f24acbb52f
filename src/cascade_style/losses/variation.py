from typing import ClassVar, Literal

import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from ..core.context import Context
from ..core.job import Job
from ..core.loss import Additive, Loss
from ..core.view import View
from ..nets.vgg import PIXELS


def differences(x: Tensor) -> tuple[Tensor, Tensor]:
    """Return each pixel's step to the next one down and across, which is 0 at the far borders."""
    return F.pad(x.diff(dim=1), (0, 0, 0, 1)), F.pad(x.diff(dim=2), (0, 1))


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
        scale = (255.0 if self.form == "caffe" else 1.0) ** (2 * self.exponent) / job.content.pixels.numel()

        def sums(view: View) -> list[Tensor]:
            x = view[PIXELS]
            if self.chroma != 1:
                x = x.mean(0, keepdim=True).lerp(x, self.chroma)
            down, across = differences(x)
            squares = view.owned(down.square() + across.square(), PIXELS)
            return [scale * (squares if self.exponent == 1 else (squares + 1e-5) ** self.exponent).sum()]

        return Additive(sums)
