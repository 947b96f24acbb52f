from typing import ClassVar

import torch.nn.functional as F
from torch import Tensor

from ..core.context import Context
from ..core.job import Job
from ..core.loss import Additive, Loss
from ..core.matched import style_colours, style_variance
from ..core.view import View
from ..nets.vgg import PIXELS
from ..ops.palette import NearestColours, weighed


class Palette(Loss):
    """Use only colours that the style has, in any proportions.

    It is the mean squared distance to the nearest of them, at half size, over the style's variance.
    """

    name: ClassVar[str] = "palette"
    additive: ClassVar[bool] = True

    def bind(self, job: Job, context: Context) -> Additive:
        nearest, content = NearestColours.of(style_colours(job)), job.content.pixels
        scale = 4 / (content.numel() * style_variance(job))
        allowed = (1 - job.blend) * (content - nearest(content)) if job.blend < 1 else None

        def sums(view: View) -> list[Tensor]:
            x = view[PIXELS] if allowed is None else view[PIXELS] - view.seen(allowed, PIXELS)
            x = F.avg_pool2d(view.owned(x, PIXELS), 2)
            return [scale * weighed(x - nearest(x.detach())).square().sum()]

        return Additive(sums)
