from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from ..core.context import Context
from ..core.job import Job
from ..core.loss import Loss, Objective
from ..core.matched import style_variance
from ..core.matching import correspond
from ..core.view import View
from ..nets.vgg import PIXELS
from ..ops.resample import luma, resize, size_of

_RING = 2
"""A speck is a pixel unlike all of those at this distance. A stroke crosses the ring, and so is none."""
_LARGE = 640
"""In a picture with a longer side, specks of twice that size count too."""


def _standing_out(pixels: Tensor, factor: int) -> Tensor:
    """Return `(2, h, w)`: in a shrunken picture, how much lighter each pixel is than its ring, and how much darker."""
    grey, side = F.avg_pool2d(luma(pixels), factor), 2 * _RING
    both = torch.cat([grey, -grey])
    padded = F.pad(both.detach(), (_RING,) * 4, "replicate")
    rows, columns = padded.unfold(2, side + 1, 1).amax(-1), padded.unfold(1, side + 1, 1).amax(-1)
    ring = rows[:, side:].maximum(rows[:, :-side]).maximum(columns[..., side:].maximum(columns[..., :-side]))
    return (both - ring).relu()


class Specks(Loss):
    """Keep spray and spatter off skin: the mean square of how far lone pixels stand out, where the content has none."""

    name: ClassVar[str] = "specks"

    @property
    def corresponds(self) -> bool:
        return True

    def bind(self, job: Job, context: Context) -> Objective:
        found, terms = correspond(job, context), {}
        for factor in (1,) if max(job.size) <= _LARGE else (1, 2):
            own = F.max_pool2d(_standing_out(job.content.pixels, factor), 3, 1, 1)
            weights = resize(found.smooth.lerp(found.focus, 0.5), size_of(own), "bilinear") / style_variance(job)
            terms[factor] = own, weights

        def objective(view: View) -> Tensor:
            errors = [
                (w * (_standing_out(view[PIXELS], k) - own).relu().square()).mean() for k, (own, w) in terms.items()
            ]
            return torch.stack(errors).sum()

        return objective
