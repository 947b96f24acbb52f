from typing import ClassVar, Literal

from torch import Tensor

from ..core.context import Context
from ..core.job import Job
from ..core.loss import Additive, Loss
from ..core.view import View
from ..nn.losses.pixels import drift
from ..nn.vgg import PIXELS


class Anchor(Loss):
    """Keep what the last size found: the mean squared change from this size's start, once both are shrunk."""

    name: ClassVar[str] = "anchor"
    additive: ClassVar[bool] = True

    shrink: Literal[2, 4, 8, 16] = 4
    """The side, in pixels, of the squares whose means are kept."""

    def bind(self, job: Job, context: Context) -> Additive:
        start = job.content.pixels if job.init is None else job.init

        def sums(view: View) -> list[Tensor]:
            change = view.owned(view[PIXELS] - view.seen(start, PIXELS), PIXELS)
            return [drift(change, self.shrink) / start.numel()]

        return Additive(sums)
