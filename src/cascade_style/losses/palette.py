from typing import ClassVar

from torch import Tensor

from ..core.context import Context
from ..core.job import Job
from ..core.loss import Additive, Loss
from ..core.matched import style_colors, style_variance
from ..core.view import View
from ..nn.losses.color import foreignness
from ..nn.vgg import PIXELS
from ..ops.palette import NearestColors


class Palette(Loss):
    """Use only colours that the style has, in any proportions.

    It is the mean squared distance to the nearest of them, at half size, over the style's variance.
    """

    name: ClassVar[str] = "palette"
    additive: ClassVar[bool] = True

    def bind(self, job: Job, context: Context) -> Additive:
        nearest, content = NearestColors.of(style_colors(job)), job.content.pixels
        scale = 1 / (content.numel() * style_variance(job))
        allowed = (1 - job.style_share) * (content - nearest(content)) if job.style_share < 1 else None

        def sums(view: View) -> list[Tensor]:
            x = view[PIXELS] if allowed is None else view[PIXELS] - view.seen(allowed, PIXELS)
            return [scale * foreignness(view.owned(x, PIXELS), nearest)]

        return Additive(sums)
