from dataclasses import replace
from typing import ClassVar

from pydantic import Field
from torch import Tensor

from ...core.context import Context
from ...core.job import Donor, Job
from ...core.picture import Picture
from ...ops.resample import Size, resize, workable
from ...ops.tiles import sampler
from ..feedforward.base import FeedForward, shares_of
from .brush import Brush

_STYLE_PIXELS = 1024 * 1024
_SKETCH_SIDE = 512


def _manageable(donor: Donor) -> Donor:
    """Stand samples from all over a large style in for the whole: shrinking it would lose its finest brushwork."""
    if donor.size[0] * donor.size[1] <= _STYLE_PIXELS:
        return donor

    def sampled() -> Picture:
        def cut(plane: Tensor) -> Tensor:
            return sampler(resize(plane[None], donor.size, "bilinear"), 160)[0]

        alpha, masks = donor.style.alpha, donor.style.masks
        return Picture(
            sampler(donor.pixels, 160), None if alpha is None else cut(alpha), {k: cut(m) for k, m in masks.items()}
        )

    style = donor.style.remember(("sampled", donor.size), sampled)
    return donor._replace(style=style, size=style.size)


class Fast(FeedForward):
    """One pass through relu3_1: transport, a swap for the style's own patches, and a decoder that sharpens."""

    name: ClassVar[str] = "fast"
    passes: ClassVar[float] = 0.55

    recolor: bool = False
    swap: float = Field(0.48, ge=0, le=1)
    """The share of the style's own patches."""
    variety: float = Field(0.5, ge=0, le=1)
    """Favour the style's patches that nothing matches well."""
    grain: float = Field(0.3, ge=0, le=4)
    """How much of the style's grain seeds the flat areas."""
    anchor: float = Field(0.6, ge=0, le=1)
    """How far the broadest tones stay those of the recoloured content."""

    sketch: bool = True
    """Paint a large picture small first, or it would gain only a grain and no broad strokes."""

    def footprint(self, size: Size) -> float:
        return 1000 * min(size[0] * size[1], 1e6) + 60 * size[0] * size[1]

    def brush(self, job: Job, context: Context) -> Brush:
        matches = [m._replace(donors=tuple(map(_manageable, m.donors))) for m in job.matches()]
        return Brush(self, matches, 1.0 if job.doodle else job.strength, context)

    def _paint(self, job: Job, context: Context) -> Tensor:
        brush = context.hold((self, job.size), lambda: self.brush(job, context))
        return brush.paint(job.content.pixels, shares_of(job, brush.matches))

    def stylize(self, job: Job, context: Context) -> Tensor:
        if self.sketch and max(job.size) > 2.5 * _SKETCH_SIDE:
            small = job.resized(workable(job.size, _SKETCH_SIDE / max(job.size), 16))
            change = resize(self._paint(small, context) - small.content.pixels, job.size)
            job = replace(job, content=job.content.with_pixels(change.add_(job.content.pixels)))
        return self._paint(job, context)
