from typing import ClassVar

from torch import Tensor

from ..core.context import Context
from ..core.job import Job
from ..core.loss import Additive, Loss
from ..core.view import View
from ..nn.losses.pixels import overshoot
from ..nn.vgg import PIXELS


class Range(Loss):
    """Keep pixels between 0 and 1: their mean squared overshoot. Clamping between steps would mislead L-BFGS."""

    name: ClassVar[str] = "range"
    additive: ClassVar[bool] = True

    def bind(self, job: Job, context: Context) -> Additive:
        def sums(view: View) -> list[Tensor]:
            return [overshoot(view.owned(view[PIXELS], PIXELS)) / job.content.pixels.numel()]

        return Additive(sums)
