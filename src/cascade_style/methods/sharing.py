from dataclasses import replace

from pydantic import Field
from torch import Tensor

from ..core.context import Context
from ..core.job import Job
from ..core.method import Method


class Sharing(Method):
    """A method that repaints all it is given, and so may need holding back in a chain."""

    share: float | None = Field(None, gt=0, le=1)
    """If given, how much of the run's strength this stage takes. In a chain, whole stages compound."""

    def run(self, job: Job, context: Context) -> Tensor:
        return super().run(replace(job, strength=job.strength * (self.share or 1)), context)
