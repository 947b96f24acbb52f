from typing import ClassVar

from pydantic import Field

from ..core.context import Context
from ..core.job import Job
from ..core.loss import Loss, Objective
from ..nn import MattingLoss


class Matting(Loss):
    """Stay a locally affine function of the original's colours (Luan et al. 2017; Cascade Style Transfer, Eq. 8).

    Departure: the published sum is scaled to a picture of 700 × 467, so that one weight gives one look at any size.
    """

    name: ClassVar[str] = "matting"

    epsilon: float = Field(1e-7, ge=1e-12, le=1)
    """The ridge on each window's fit. More leaves faint detail freer."""

    def bind(self, job: Job, context: Context) -> Objective:
        return MattingLoss(job.original.pixels, self.epsilon)
