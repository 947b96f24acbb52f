from typing import ClassVar

from torch import Tensor

from ..core.context import Context
from ..core.environment import Environment
from ..core.job import Job
from ..core.matching import correspond
from ..core.method import Method, area
from ..ops.resample import Size


class Underpaint(Method):
    """Lay in the colours that each place takes of the style, under the original's fine light and shade."""

    name: ClassVar[str] = "underpaint"

    @property
    def uses_masks(self) -> bool:
        return True

    @property
    def needs(self) -> set[str]:
        return {"dino"}

    def work(self, size: Size, context: Environment) -> float:
        return 0.05 * area(size)

    def apply(self, job: Job, context: Context) -> Tensor:
        original = job.original.pixels
        return correspond(job, context).underpainting(original).lerp_(original, 1 - job.style_share)
