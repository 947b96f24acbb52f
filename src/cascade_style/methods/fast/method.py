from dataclasses import replace
from typing import ClassVar

from pydantic import Field
from torch import Tensor

from ...core.context import Context
from ...core.job import Job
from ...ops.resample import Size, at_most, resize, workable
from ..feedforward.base import FeedForward, shares_of
from .brush import Brush

_STYLE_SIDE = 1024
_SKETCH_SIDE = 512


class Fast(FeedForward):
    """One pass through relu3_1: transport, a swap for the style's own patches, and a decoder trained to finish the
    strokes.
    """

    name: ClassVar[str] = "fast"
    passes: ClassVar[float] = 0.55

    swap: float = Field(0.5, ge=0, le=1)
    """The share of the style's own patches."""
    variety: float = Field(0.5, ge=0, le=1)
    """Favour the style's patches that nothing matches well."""
    grain: float = Field(0.45, ge=0, le=4)
    """How much of the style's grain seeds the flat areas."""
    anchor: float = Field(0.6, ge=0, le=1)
    """How far the broadest tones stay those of the recoloured content."""

    def footprint(self, size: Size) -> float:
        return 1000 * min(size[0] * size[1], 1e6) + 60 * size[0] * size[1]

    def brush(self, job: Job, context: Context) -> Brush:
        matches = [
            m._replace(donors=tuple(d._replace(size=at_most(d.size, _STYLE_SIDE)) for d in m.donors))
            for m in job.matches()
        ]
        return Brush(self, matches, 1.0 if job.doodle else job.strength, context)

    def _paint(self, job: Job, context: Context) -> Tensor:
        brush = context.hold((self, job.size), lambda: self.brush(job, context))
        return brush.paint(job.content.pixels, shares_of(job, brush.matches))

    def stylize(self, job: Job, context: Context) -> Tensor:
        if max(job.size) > 2.5 * _SKETCH_SIDE:  # The broad strokes first, or a large picture would only gain a grain.
            small = job.resized(workable(job.size, _SKETCH_SIDE / max(job.size), 16))
            change = resize(self._paint(small, context) - small.content.pixels, job.size)
            job = replace(job, content=job.content.with_pixels(change.add_(job.content.pixels)))
        return self._paint(job, context)
