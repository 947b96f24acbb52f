from typing import ClassVar

from pydantic import Field
from torch import Tensor

from ..core.context import Context
from ..core.environment import Environment
from ..core.job import Job
from ..core.method import Method, area
from ..ops.grounds import evened, grounds, judged_size
from ..ops.resample import Size, resize


class Even(Method):
    """Take halos and blots out of the original's plain grounds, such as a sky, and keep the finer strokes there.

    As an optimiser's `between`, it clears what a small size spilt over an outline, and the next size paints it anew.
    """

    name: ClassVar[str] = "even"

    amount: float = Field(0.85, ge=0, le=1)
    """How much of them is taken out."""

    def work(self, size: Size, context: Environment) -> float:
        return 0.15 + 0.02 * area(size)

    def apply(self, job: Job, context: Context) -> Tensor:
        size = judged_size(job.size)
        pixels, original = (resize(picture.pixels, size) for picture in (job.content, job.original))
        plain = self.amount * job.style_share * grounds(original)
        change = evened(pixels, original, plain, job.content.masks.values()) - pixels
        return job.content.pixels + resize(change, job.size)
