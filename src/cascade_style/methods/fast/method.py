from dataclasses import replace
from functools import partial
from operator import add
from typing import ClassVar

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from ...core.context import Context
from ...core.job import Exemplar, Job
from ...core.patch_bank import Reader, patch_bank
from ...core.picture import Picture
from ...nn.modes import full_precision
from ...nn.patch_bank import PatchBank, Search
from ...ops.moments import Affine, Moments, match_channels, transport
from ...ops.patches import VARIETY_SAMPLES, nearest
from ...ops.resample import Size, blur, luma, resize, size_of, workable
from ...ops.rows import as_map, as_rows
from ...ops.sampling import few_of
from ..color import tone_curves
from ..feedforward.base import FeedForward, Pass
from ..feedforward.regions import Fit
from .style import Prepared

SKETCH_SIDE = 512
_COLOR_TRANSPORT = partial(transport, ridge=4e-4)


def _coarse(x: Tensor, sigma: float) -> Tensor:
    """Blur by about 8·sigma pixels, at an eighth of the size."""
    return blur(F.avg_pool2d(x, 8, ceil_mode=True), sigma)


def transport_within(axes: Tensor, source: Moments, target: Moments, ridge: float) -> Affine:
    """Transport the features along the style's main axes and halve them along the rest: far cheaper than all 256."""
    ours, theirs = (Moments(m.mean @ axes, axes.T @ m.gram @ axes) for m in (source, target))
    inner = transport(ours, theirs, ridge).matrix
    return Affine.between(
        source, target, axes @ inner @ axes.T + 0.5 * (torch.eye(len(axes), device=axes.device) - axes @ axes.T)
    )


def _moved(forward: Pass, what: str, x: Tensor, level: int, fit: Fit) -> Tensor:
    def goal(exemplar: Exemplar) -> Moments:
        return Prepared.of(exemplar, forward.context).goals[level][exemplar.label]

    return forward.moved(what, x, goal, fit, forward.job.style_share)


def steps_of(pixels: Tensor) -> Tensor:
    """Return the difference in brightness between near pixels."""
    grey = luma(pixels)
    return (grey - F.pad(grey[:, :-2, :-2], (2, 0, 2, 0), "replicate")).abs_()


def _bank(search: Search, features: Reader, forward: Pass) -> PatchBank:
    exemplars = [exemplar for match in forward.matches for exemplar in match.exemplars]
    build = partial(patch_bank, forward.matches, features, search)
    return exemplars[0].remember(search, build) if len(exemplars) == 1 and forward.shares is None else build()


def _strength(job: Job) -> float:
    return 1.0 if job.doodle else job.strength


class Fast(FeedForward):
    """One pass through relu3_1: transport, a swap for the style's own patches, and a decoder that sharpens."""

    name: ClassVar[str] = "fast"
    passes: ClassVar[float] = 0.55
    margin: ClassVar[int] = 48
    tile_scale: ClassVar[int] = 1
    variety_samples: ClassVar[int] = VARIETY_SAMPLES

    recolor: bool = False
    """Finish by matching the style's colours once more."""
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

    def _seeded(self, start: Tensor, grain: Tensor, flat: Tensor, forward: Pass) -> Tensor:
        """Lay the style's grain where the picture is flat: there, nothing else would tell one patch from another."""
        size = size_of(start)
        for dim, length, at in zip((1, 2), size, map(add, forward.origin, forward.job.origin), strict=True):
            grain = grain.index_select(dim, torch.arange(at, at + length, device=start.device) % grain.shape[dim])
        return start.addcmul(grain, resize(self.grain * _strength(forward.job) * flat, size, "bilinear"))

    def _swapped(self, x: Tensor, search: Search, features: Reader, forward: Pass) -> Tensor:
        """Mix the styles' likest patches into the features."""
        bank, strength = forward.fitted("bank", lambda: _bank(search, features, forward)), _strength(forward.job)
        placed, queries = bank.queries(
            x, None if forward.shares is None else resize(forward.shares, size_of(x), "bilinear")
        )
        handicap = forward.fitted("handicap", lambda: bank.variety_bias(few_of(queries, self.variety_samples)))
        _, chosen = nearest(queries, bank.keys, handicap)
        share = min(1.0, self.swap * strength ** (0.6 if strength > 1 else 1))
        # The outermost features tell the decoder that it is at a border. Swapped, they would leave a line there.
        inside = F.pad(x.new_full((x.shape[1] - 2, x.shape[2] - 2), share), (1, 1, 1, 1))
        return x.lerp_(bank.pasted(chosen, placed, x), inside)

    def start(self, forward: Pass) -> Tensor:
        """Return the picture in the style's colours."""
        return _moved(forward, "start", forward.pixels, 0, _COLOR_TRANSPORT)

    def features(self, start: Tensor, forward: Pass) -> Tensor:
        """Return the start's relu3_1, moved to the style's statistics and mixed with its patches."""
        style = Prepared.of(max(forward.matches[0].exemplars, key=lambda exemplar: exemplar.weight), forward.context)
        flat = (-_coarse(steps_of(start), 1.5) / 0.025).exp()
        x = forward.context.trained.encoder.at(self._seeded(start, style.grain, flat, forward), 3)
        x = _moved(forward, "deep", x, 3, partial(transport_within, style.axes, ridge=0.02))
        search = Search(stride=2, dimensions=16, variety=self.variety, most=3072, borders=False)
        return self._swapped(x, search, lambda exemplar: Prepared.of(exemplar, forward.context).features, forward)

    def decode(self, x: Tensor, start: Tensor, forward: Pass) -> Tensor:
        """Decode, and take the broadest tones mostly from the start: relu3_1 hardly knows those of a plain area."""
        decoder = forward.context.trained.decoder("fast")
        x = decoder.descend(x, 3)
        with full_precision(x.device):  # Training runs the decoder in bfloat16.
            x = _moved(forward, "shallow", x, 2, partial(match_channels, ridge=0.02))
        x = decoder.descend(x, 2)
        with full_precision(x.device):
            return x + resize(self.anchor * _coarse(start - x, 1.5), size_of(x), "bilinear")

    def stylize(self, forward: Pass) -> Tensor:
        start = self.start(forward)
        x = _moved(forward, "end", self.decode(self.features(start, forward), start, forward), 0, _COLOR_TRANSPORT)
        if forward.shares is not None:
            return x
        curves = forward.fitted("curves", lambda: tone_curves(x, forward.matches[0], forward.job.style_share))
        return as_map(curves(as_rows(x)), x)

    def _over(self, sketch: Picture, job: Job, context: Context) -> Tensor:
        return self.changed(sketch=False).paint(replace(job, content=sketch), context)

    def _sketch_side(self, size: Size) -> int:
        return SKETCH_SIDE

    def _sketched(self, job: Job, context: Context) -> Tensor:
        """Return the change that painting makes to a small copy."""
        small = job.resized(workable(job.size, self._sketch_side(job.size) / max(job.size), 16))
        return self.paint(small, context) - small.content.pixels

    def paint(self, job: Job, context: Context) -> Tensor:
        if not self.sketch or max(job.size) <= 2.5 * SKETCH_SIDE:
            return super().paint(job, context)
        sketch = job.content.with_pixels(resize(self._sketched(job, context), job.size).add_(job.content.pixels))
        return self._over(sketch, job, context)
