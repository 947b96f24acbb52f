from typing import ClassVar

from pydantic import Field

from ..core.context import Context
from ..core.job import Job
from ..core.loss import Loss, Objective
from ..nets.vgg import PIXELS
from ..ops.matting import Laplacian

_REFERENCE_PIXELS = 700 * 467


class Matting(Loss):
    """Stay a locally affine function of the original's colours (Luan et al. 2017; Cascade Style Transfer, Eq. 8).

    Departure: the published sum is scaled to a picture of 700 × 467, so that one weight gives one look at any size.
    """

    name: ClassVar[str] = "matting"

    epsilon: float = Field(1e-7, ge=1e-12, le=1)

    def bind(self, job: Job, context: Context) -> Objective:
        laplacian, scale = Laplacian(job.original.pixels, self.epsilon), _REFERENCE_PIXELS / (job.size[0] * job.size[1])
        return lambda view: scale * laplacian.energy(view[PIXELS])
