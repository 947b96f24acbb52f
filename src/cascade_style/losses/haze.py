from typing import ClassVar

from pydantic import Field

from ..core.context import Context
from ..core.job import Job
from ..core.loss import Loss, Objective
from ..nn import HazeLoss


class Haze(Loss):
    """Light multiplies and haze adds. So a place may lose contrast only as far as it darkens, and never its blacks."""

    name: ClassVar[str] = "haze"

    kept: float = Field(0.8, ge=0, le=1)
    """The share of its contrast that a place of unchanged brightness must keep."""
    lift: float = Field(2.0, ge=1, le=100)
    """The most that a place may be brightened, as a factor."""

    def bind(self, job: Job, context: Context) -> Objective:
        return HazeLoss(job.original.pixels, self.kept, self.lift)
