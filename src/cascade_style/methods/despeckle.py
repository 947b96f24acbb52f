from typing import ClassVar

from pydantic import Field
from torch import Tensor

from ..core.context import Context
from ..core.environment import Environment
from ..core.job import Job
from ..core.method import Method, area
from ..ops.resample import Size
from ..ops.specks import without_specks


class Despeckle(Method):
    """Take lone bright specks out of dark paint, and leave the strokes. On a print, they read as noise."""

    name: ClassVar[str] = "despeckle"

    above: int = Field(0, ge=0)
    """Leave alone a picture whose long side is no more than this."""

    def work(self, size: Size, context: Environment) -> float:
        return 0.05 * area(size) * (max(size) > self.above)

    def apply(self, job: Job, context: Context) -> Tensor:
        return without_specks(job.content.pixels, job.style_share) if max(job.size) > self.above else job.content.pixels
