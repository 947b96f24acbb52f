from typing import ClassVar

from pydantic import Field
from torch import Tensor

from ..core.context import Context
from ..core.environment import Environment
from ..core.job import Job
from ..core.method import Method, area
from ..ops.resample import Size, resize, workable
from ..ops.specks import without_specks
from ..ops.strokes import combed


class Comb(Method):
    """Draw the picture's grain and specks out into strokes. Enlarged, they would look like sand and spatter."""

    name: ClassVar[str] = "comb"

    amount: float = Field(0.4, ge=0, le=1)
    """How far the grain is drawn out. The specks go in any case."""
    coarseness: float = Field(2.0, ge=1, le=16)
    """The size of that grain, in pixels. Finer detail is left as it is."""

    def work(self, size: Size, context: Environment) -> float:
        return 0.2 * area(size) / self.coarseness**2

    def apply(self, job: Job, context: Context) -> Tensor:
        small = resize(job.content.pixels, workable(job.size, 1 / self.coarseness))
        change = without_specks(small.lerp(combed(small), self.amount), 1.0).sub_(small).mul_(job.style_share)
        return resize(change, job.size).add_(job.content.pixels)
