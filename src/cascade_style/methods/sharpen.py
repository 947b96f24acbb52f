from typing import ClassVar

from pydantic import Field
from torch import Tensor

from ..core.context import Context
from ..core.job import Job
from ..core.method import Method
from ..ops.resample import blur


class Sharpen(Method):
    """Add the original's edges by unsharp masking, as DeepObjStyle's last step does."""

    name: ClassVar[str] = "sharpen"

    amount: float = Field(1.0, ge=0, le=5)
    """The factor on the edges."""
    sigma: float = Field(1.0, ge=0.1, le=20)
    """The blur, in pixels, that parts edges from the rest."""

    @property
    def keeps_photograph(self) -> bool:
        return True

    def apply(self, job: Job, context: Context) -> Tensor:
        edges = blur(job.original.pixels, self.sigma, max(1, round(2 * self.sigma))).sub_(job.original.pixels)
        return edges.mul_(-self.amount).add_(job.content.pixels)
