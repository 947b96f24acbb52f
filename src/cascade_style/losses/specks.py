from typing import ClassVar

from ..core.context import Context
from ..core.job import Job
from ..core.loss import Loss, Objective
from ..core.matched import style_variance
from ..core.matching import correspond
from ..nn import SpeckLoss


class Specks(Loss):
    """Keep spray and spatter off skin: the mean square of how far lone pixels stand out, where the content has none."""

    name: ClassVar[str] = "specks"

    @property
    def corresponds(self) -> bool:
        return True

    def bind(self, job: Job, context: Context) -> Objective:
        found = correspond(job, context)
        return SpeckLoss(job.content.pixels, found.smooth.lerp(found.focus, 0.5) / style_variance(job))
