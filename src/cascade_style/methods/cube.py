from typing import ClassVar

from torch import Tensor

from ..core.context import Context
from ..core.environment import Environment
from ..core.job import Job
from ..core.method import Method, area
from ..ops.lut import Lut
from ..ops.resample import Size


class Cube(Method):
    """Apply the .cube file that was given as the style, to the content's own numbers, as editors do."""

    name: ClassVar[str] = "cube"

    @property
    def keeps_photograph(self) -> bool:
        return True

    def work(self, size: Size, context: Environment) -> float:
        return 0.01 * area(size)

    def lut(self, job: Job, context: Context) -> Lut | None:
        inside = job.lut and job.lut.table.min() >= 0 and job.lut.table.max() <= 1
        return job.lut if inside and job.strength == 1 else None

    def apply(self, job: Job, context: Context) -> Tensor:
        assert job.lut
        return job.lut.on(job.content.pixels)
