from typing import ClassVar

from torch import Tensor

from ..core.context import Context
from ..core.environment import Environment
from ..core.job import Job
from ..core.method import Method, area
from ..ops.resample import Size
from ..ops.specks import without_specks


class Despeckle(Method):
    """Take lone bright specks out of dark paint. Strokes, however thin, and a canvas's grain stay."""

    name: ClassVar[str] = "despeckle"

    def work(self, size: Size, context: Environment) -> float:
        return 0.05 * area(size)

    def apply(self, job: Job, context: Context) -> Tensor:
        return without_specks(job.content.pixels, job.style_share)
