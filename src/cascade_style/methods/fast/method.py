from dataclasses import replace
from functools import partial
from typing import ClassVar

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from ...core.context import Context
from ...core.job import Donor, Job
from ...core.matched import within_gamut
from ...core.patch_bank import PatchBank, Search
from ...ops.moments import Affine, Moments, match_channels, transport
from ...ops.patches import nearest
from ...ops.resample import blur, luma, resize, size_of, workable
from ...ops.rows import as_map, as_rows
from ..color import tone_curves
from ..feedforward.base import FeedForward, Pass
from ..feedforward.regions import Fit
from .style import Prepared

_SKETCH_SIDE = 512
_COLOUR_TRANSPORT = partial(transport, ridge=4e-4)


def _coarse(x: Tensor, sigma: float) -> Tensor:
    """Blur by about 8·sigma pixels, at an eighth of the size."""
    return blur(F.avg_pool2d(x, 8, ceil_mode=True), sigma)


def _transport_within(axes: Tensor, source: Moments, target: Moments) -> Affine:
    """Transport the features along the style's main axes and halve them along the rest: far cheaper than all 256."""
    ours, theirs = (Moments(m.mean @ axes, axes.T @ m.gram @ axes) for m in (source, target))
    inner = transport(ours, theirs, ridge=0.02).matrix
    return Affine.between(
        source, target, axes @ inner @ axes.T + 0.5 * (torch.eye(len(axes), device=axes.device) - axes @ axes.T)
    )


def _moved(one: Pass, what: str, x: Tensor, level: int, fit: Fit) -> Tensor:
    def goal(donor: Donor) -> Moments:
        return Prepared.of(donor, one.context).goals[level][donor.label]

    return one.moved(what, x, goal, fit, one.job.blend)


def _strength(job: Job) -> float:
    return 1.0 if job.doodle else job.strength


class Fast(FeedForward):
    """One pass through relu3_1: transport, a swap for the style's own patches, and a decoder that sharpens."""

    name: ClassVar[str] = "fast"
    passes: ClassVar[float] = 0.55
    margin: ClassVar[int] = 48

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
    gamut: bool | None = None
    """End within the style's range of colours, so that a grey style gives a grey picture."""

    def _bank(self, one: Pass) -> PatchBank:
        search = Search(stride=2, dimensions=16, variety=self.variety, most=3072, borders=False)
        donors = [donor for match in one.matches for donor in match.donors]
        build = partial(PatchBank, one.matches, lambda donor: Prepared.of(donor, one.context).features, search)
        return donors[0].remember(search, build) if len(donors) == 1 and one.shares is None else build()

    def _seeded(self, start: Tensor, grain: Tensor, one: Pass) -> Tensor:
        """Lay the style's grain where the picture is flat: there, nothing else would tell one patch from another."""
        grey, size = luma(start), size_of(start)
        busy = _coarse((grey - F.pad(grey[:, :-2, :-2], (2, 0, 2, 0), "replicate")).abs_(), 1.5)
        for dim, length, at in zip((1, 2), size, one.origin, strict=True):
            grain = grain.index_select(dim, torch.arange(at, at + length, device=start.device) % grain.shape[dim])
        return start + grain * resize(self.grain * _strength(one.job) * (-busy / 0.025).exp(), size, "bilinear")

    def start(self, one: Pass) -> Tensor:
        """Return the picture in the style's colours."""
        return _moved(one, "start", one.pixels, 0, _COLOUR_TRANSPORT)

    def features(self, start: Tensor, one: Pass) -> Tensor:
        """Return the start's relu3_1, moved to the style's statistics and mixed with its patches."""
        style = Prepared.of(max(one.matches[0].donors, key=lambda donor: donor.weight), one.context)
        x = one.context.trained.encoder.at(self._seeded(start, style.grain, one), 3)
        x = _moved(one, "deep", x, 3, partial(_transport_within, style.axes))
        bank, strength = one.fitted("bank", lambda: self._bank(one)), _strength(one.job)
        placed, queries = bank.queries(x, None if one.shares is None else resize(one.shares, size_of(x), "bilinear"))
        _, chosen = nearest(queries, bank.keys, one.fitted("handicap", lambda: bank.handicap(queries)))
        share = min(1.0, self.swap * strength ** (0.6 if strength > 1 else 1))
        # The outermost features tell the decoder that it is at a border. Swapped, they would leave a line there.
        inside = F.pad(x.new_full((x.shape[1] - 2, x.shape[2] - 2), share), (1, 1, 1, 1))
        return x.lerp_(bank.pasted(chosen, placed, x), inside)

    def decode(self, x: Tensor, start: Tensor, one: Pass) -> Tensor:
        """Decode, and take the broadest tones mostly from the start: relu3_1 hardly knows those of a plain area."""
        decoder = one.context.trained.decoder("fast")
        x = decoder.descend(x, 3)
        with torch.autocast(x.device.type, enabled=False):  # Training runs the decoder in bfloat16.
            x = _moved(one, "shallow", x, 2, partial(match_channels, ridge=0.02))
        x = decoder.descend(x, 2)
        with torch.autocast(x.device.type, enabled=False):
            return x + resize(self.anchor * _coarse(start - x, 1.5), size_of(x), "bilinear")

    def stylize(self, one: Pass) -> Tensor:
        start = self.start(one)
        x = _moved(one, "end", self.decode(self.features(start, one), start, one), 0, _COLOUR_TRANSPORT)
        if one.shares is not None:
            return x
        curves = one.fitted("curves", lambda: tone_curves(x, one.matches[0], one.job.blend))
        return as_map(curves(as_rows(x)), x)

    def paint(self, job: Job, context: Context) -> Tensor:
        if self.sketch and max(job.size) > 2.5 * _SKETCH_SIDE:
            small = job.resized(workable(job.size, _SKETCH_SIDE / max(job.size), 16))
            change = resize(super().paint(small, context) - small.content.pixels, job.size)
            job = replace(job, content=job.content.with_pixels(change.add_(job.content.pixels)))
        return super().paint(job, context)

    def apply(self, job: Job, context: Context) -> Tensor:
        pixels = super().apply(job, context)
        return within_gamut(pixels, job) if self.gamut else pixels
