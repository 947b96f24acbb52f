from typing import ClassVar

from torch import Tensor

from ..core.context import Context
from ..core.job import Job
from ..core.loss import Additive, Loss
from ..core.view import View
from ..nets.vgg import PIXELS
from ..ops.rows import squared_distance


class Range(Loss):
    """Keep pixels between 0 and 1: their mean squared overshoot. Clamping between steps would mislead L-BFGS."""

    name: ClassVar[str] = "range"
    additive: ClassVar[bool] = True

    def bind(self, job: Job, context: Context) -> Additive:
        def sums(view: View) -> list[Tensor]:
            x = view.owned(view[PIXELS], PIXELS)
            return [squared_distance(x, x.detach().clamp(0, 1)) / job.content.pixels.numel()]

        return Additive(sums)
