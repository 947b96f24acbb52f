from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor

from ..core.column_bank import TURNS, Turns
from ..core.context import Context
from ..core.environment import Environment
from ..core.job import Job
from ..core.matching import correspond
from ..core.method import Method, area
from ..ops.quilting import Source, cell_map, quilt
from ..ops.resample import Size, resize, size_of, workable
from ..ops.rows import as_rows
from ..ops.tiles import off_the_joins, sampler

_MOST_PIXELS = 2_500_000
"""What all the styles may cover, in all their positions."""
_SAMPLE_SIDE = 160


class Quilt(Method):
    """Rebuild the picture from small patches of the style's own pixels, taken where the correspondence points.

    It gives real brushwork at any size, but bends fine outlines, so it is best followed by an optimiser's steps.
    """

    name: ClassVar[str] = "quilt"

    turns: Turns = "all"
    """The positions in which the style is read. A large style is read in fewer."""
    rounds: int = Field(4, ge=0, le=50)
    """Times that the patches are chosen again, to agree with their neighbours."""

    @property
    def uses_masks(self) -> bool:
        return True

    @property
    def needs(self) -> set[str]:
        return {"dino"}

    def work(self, size: Size, context: Environment) -> float:
        return (0.5 + 0.15 * self.rounds) * area(size)

    def footprint(self, size: Size) -> float:
        pixels = size[0] * size[1]
        return 45 * pixels + 100 * min(pixels, 2_400_000) + 80 * min(_MOST_PIXELS, 8 * pixels)

    def apply(self, job: Job, context: Context) -> Tensor:
        found, exemplars, sources, keys = correspond(job, context), job.exemplars, [], list[Tensor]()
        for exemplar in exemplars:
            offer = found.offers[exemplar.style].keys.cpu()
            planes = torch.cat([exemplar.pixels.cpu(), cell_map(size_of(offer), exemplar.size) + sum(map(len, keys))])
            usable = torch.ones_like(planes[3:])
            if usable.numel() > _MOST_PIXELS / 2:  # It is sampled, as shrinking it would lose its finest brushwork.
                planes, usable = sampler(planes, _SAMPLE_SIDE), off_the_joins(exemplar.size, _SAMPLE_SIDE)[None]
            fitting = max(1, _MOST_PIXELS // (len(exemplars) * max(size_of(planes)) ** 2))
            sources.append((Source(planes[:3], planes[3:], usable), TURNS[self.turns][:fitting]))
            keys.append(as_rows(offer))
        pixels = resize(job.content.pixels.cpu(), workable(job.size))
        quilted = quilt(pixels, sources, found.queries.cpu(), torch.cat(keys), self.rounds)
        return resize(quilted, job.size).to(context.device).lerp_(job.content.pixels, 1 - job.style_share)
