from typing import ClassVar, Literal

import torch.nn.functional as F
from torch import Tensor

from ..core.context import Context
from ..core.job import Job
from ..core.loss import Additive, Loss
from ..core.view import View
from ..nets.vgg import PIXELS


class Anchor(Loss):
    """Keep what the last size found: the mean squared change from this size's start, once both are shrunk."""

    name: ClassVar[str] = "anchor"
    additive: ClassVar[bool] = True

    shrink: Literal[2, 4, 8, 16] = 4

    def bind(self, job: Job, context: Context) -> Additive:
        start = job.content.pixels if job.init is None else job.init

        def sums(view: View) -> list[Tensor]:
            change = view.owned(view[PIXELS] - view.seen(start, PIXELS), PIXELS)
            return [F.avg_pool2d(change, self.shrink).square().sum() * self.shrink**2 / start.numel()]

        return Additive(sums)
