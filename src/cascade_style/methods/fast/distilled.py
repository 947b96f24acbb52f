from dataclasses import replace
from functools import partial, reduce
from typing import ClassVar, NamedTuple

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from ...core.context import Context
from ...core.job import Exemplar, Job
from ...core.looks import skin
from ...core.picture import Picture
from ...nn.patch_bank import Search
from ...nn.student import Student
from ...ops.color import Curves
from ...ops.moments import Affine, match_channels, moments, recoloring, transport
from ...ops.resample import Size, blur, blur_within, luma, ramp, resize, size_of, workable
from ...ops.rows import as_map, as_rows
from ...ops.sampling import few_of, pooled
from ...ops.specks import without_specks
from ..feedforward.base import Pass
from ..feedforward.regions import Fit, apply_regions, fit_regions
from .method import SKETCH_SIDE, Fast, steps_of
from .palette import Palette
from .style import grain_of

_SAMPLES, _DITHER, _MIDDLE_SIDE = 4096, 0.07, 1408
_PRINT_SIDE = 2 * _MIDDLE_SIDE
_FINER, _KEPT = 6, 0.8
"""The size, in pixels, of the marks that calm places of a sketch may gain, and how far they keep broader ones."""
_PLAIN = 0.02, 0.006
"""The mean step between near pixels, in a textured place and in a plain one."""
_SMOOTH = 0.07, 0.03
"""The same in hair and in skin."""
_SPARED = 0.4
"""How far skin loses its marks."""
_BARE, _EVEN = 0.75, 0.75
"""How far a plain place loses its marks if it takes a bare part of the style, and its blots in any case."""
_CRISP, _CURVES = 0.5, 0.9
"""The fine detail that is added to the decoder's, and how far the histograms go to those of what is drawn on."""


class _Style(NamedTuple):
    maps: dict[str, Tensor]
    """Its features and pixels, by the stage at which a picture is moved to their statistics."""
    grain: Tensor

    @classmethod
    def of(cls, exemplar: Exemplar, context: Context) -> "_Style":
        def prepare() -> _Style:
            net, pixels = context.trained.net("student", Student), exemplar.pixels
            deep = net.encode(pixels)
            return cls({"deep": deep, "shallow": net.widen(deep)[:, ::3, ::3].clone(), "end": pixels}, grain_of(pixels))

        return exemplar._replace(label=None).remember("distilled", prepare)


def _samples(stage: str, palette: Palette, context: Context, exemplar: Exemplar) -> Tensor:
    return palette.drawn_on(exemplar, _Style.of(exemplar, context).maps[stage])


def _moved(stage: str, x: Tensor, fit: Fit, palette: Palette, forward: Pass) -> Tensor:
    """Carry a map to the statistics of what its regions draw on."""

    def fitted() -> list[Affine]:
        step = 1 + 2 * int((x[0].numel() / _SAMPLES) ** 0.5 / 2)  # Odd, to see every place in the decoder's cells.
        drawn = partial(_samples, stage, palette, forward.context)
        return fit_regions(x[:, ::step, ::step], forward.shares, forward.matches, lambda e: moments(drawn(e)), fit)

    return apply_regions(x, forward.shares, forward.fitted(stage, fitted), forward.job.style_share)


def _curves(x: Tensor, palette: Palette, forward: Pass) -> Curves:
    (match,) = forward.matches
    colors = [_samples("end", palette, forward.context, exemplar) for exemplar in match.exemplars]
    # Undithered, a plain ground would get a curve so steep that its least ripple showed.
    both = few_of(as_rows(x), _SAMPLES), pooled(colors, match.weights, _SAMPLES)
    ours, theirs = (y + _DITHER * torch.arange(len(y), device=y.device).sin()[:, None] for y in both)
    return Curves.between(ours, theirs, _CURVES * forward.job.style_share)


def _mean_steps(pixels: Tensor) -> Tensor:
    return blur(F.avg_pool2d(steps_of(pixels), 2), 1.2)


def _faces(pixels: Tensor, steps: Tensor) -> Tensor:
    """Return, at half the size, what has the colour of skin and is smoother than hair."""
    return skin(pixels[:, ::2, ::2]).mul_(ramp(steps, *_SMOOTH))


def _up_to_edges(plain: Tensor, grey: Tensor) -> Tensor:
    """Return the plain places, and what is of their tone beside them."""
    sure = ramp(plain, 0.85, 1)  # Skin is only fairly plain.
    weight, sums = blur(torch.cat([sure, sure * grey]), 3).split(1)
    return plain.maximum(ramp((grey - sums / (weight + 1e-6)).abs_(), 0.06, 0.02) * ramp(weight, 0.02, 0.12))


def _without_rim(x: Tensor, grey: Tensor, ground: Tensor, plain: Tensor) -> Tensor:
    """Where a plain ground meets an outline, keep a picture from being lighter than the half-size `grey` is near by."""
    edge = (3 * blur(ground, 1)).clamp_(max=1).mul_((5 * blur(1 - plain, 2)).clamp_(max=1))
    for dim in (1, 2):  # `max_pool2d` is slow on one channel.
        grey = reduce(torch.maximum, F.pad(grey, (0, 0, 1, 1) if dim == 1 else (1, 1)).unfold(dim, 3, 1).unbind(-1))
    most, edge = resize(torch.cat([grey - 0.01, edge]), size_of(x), "bilinear").split(1)
    return x.addcmul_(luma(x).sub_(most).clamp_(min=0), edge, value=-1)


def _in_hues_of(start: Tensor, x: Tensor, where: Tensor) -> Tensor:
    """Give a picture the start's broad hues, as far as a half-size map says."""
    error, where = F.avg_pool2d(start[:, ::2, ::2] - x[:, ::2, ::2], 2), F.avg_pool2d(where, 2)
    change = blur_within(error.sub_(luma(error)), where, 1.5) * (1.5 * blur(where, 1.5)).clamp_(max=1)
    return x.add_(resize(change, size_of(x), "bilinear"))


class Distilled(Fast):
    """The pass of `Fast` through small networks, from the colours that the correspondence gives at a glance.

    Places are matched by tone, contrast and colour, but not by what they are: DINOv2 alone would take twice as long.
    """

    name: ClassVar[str] = "distilled"
    passes: ClassVar[float] = 0.25
    tile_scale: ClassVar[int] = 2
    variety_samples: ClassVar[int] = 512

    palette: float = Field(1.0, ge=0, le=1)
    """How far the picture first takes the colours of its matches."""
    calm: bool = True
    """Take blots and halos out of plain places, and spare what may be skin."""

    @property
    def needs(self) -> set[str]:
        return {"student"}

    def _over(self, sketch: Picture, job: Job, context: Context) -> Tensor:
        """Each pass adds contrast to the marks that it finds, so in skin and plain places it adds only finer ones."""
        pixels = self.changed(palette=0, calm=False, sketch=False).paint(replace(job, content=sketch), context)
        if not self.calm:
            return pixels
        small = job.content.resized(workable(job.size, SKETCH_SIDE / max(job.size), 16)).pixels
        broad, steps = workable(job.size, 1 / _FINER), _mean_steps(small)
        kept = resize(_KEPT * blur(ramp(steps, *_PLAIN).maximum(_faces(small, steps)), 1), broad, "bilinear")
        return pixels.add_(resize((sketch.resized(broad).pixels - resize(pixels, broad)) * kept, job.size, "bilinear"))

    def _sketch_side(self, size: Size) -> int:
        """A print has a sketch of middle size too."""
        return _MIDDLE_SIDE if max(size) > _PRINT_SIDE else SKETCH_SIDE

    def _sketched(self, job: Job, context: Context) -> Tensor:
        """A sketch loses its grain, which would be enlarged into specks."""
        return blur(super()._sketched(job, context), 0.7)

    def paint(self, job: Job, context: Context) -> Tensor:
        pixels = super().paint(job, context)
        return without_specks(pixels, job.style_share) if self.sketch and max(job.size) > _PRINT_SIDE else pixels

    def _decoded_by(self, net: Student, start: Tensor, plain: Tensor, palette: Palette, forward: Pass) -> Tensor:
        context, main = forward.context, max(forward.matches[0].exemplars, key=lambda exemplar: exemplar.weight)
        x = net.encode(self._seeded(start, _Style.of(main, context).grain, plain, forward))
        x = _moved("deep", x, partial(transport, ridge=0.05), palette, forward)
        search = Search(stride=2, dimensions=8, variety=self.variety, most=2048, borders=False)
        x = self._swapped(x, search, lambda exemplar: _Style.of(exemplar, context).maps["deep"], forward)
        x = net.render(_moved("shallow", net.widen(x), partial(match_channels, ridge=1e-3), palette, forward))
        grey = luma(x)
        return x.add_(grey.sub_(blur(grey, 1.2)), alpha=_CRISP)

    def _anchored(self, x: Tensor, start: Tensor, plain: Tensor) -> Tensor:
        """The patches' tones would blot a sky or a face, and ring an outline, so there they give way to the start's."""
        small = F.avg_pool2d(start, 2)
        error = small - F.avg_pool2d(x, 2)
        change = self.anchor * blur(F.avg_pool2d(error, 4), 1.5)
        if not self.calm:
            return x.add_(resize(change, size_of(x), "bilinear"))
        grey = luma(small)
        ground = _up_to_edges(plain, grey)
        near = blur_within(error, ground + 1e-3, 3).lerp_(error, (ground - plain).clamp_(0, _EVEN))
        change = resize(change, size_of(error), "bilinear").lerp_(near, ground - (1 - _EVEN) * plain)
        return _without_rim(x.add_(resize(change, size_of(x), "bilinear")), grey, ground, plain)

    def stylize(self, forward: Pass) -> Tensor:
        palette = forward.fitted("palette", lambda: Palette(forward, self.palette * forward.job.style_share))
        start = palette.on(forward.pixels, forward.shares)
        steps = _mean_steps(forward.pixels)
        plain = ramp(steps, *_PLAIN)
        x = self._decoded_by(forward.context.trained.net("student", Student), start, plain, palette, forward)
        spared = _BARE * palette.blank(plain, forward.shares)
        faces = _faces(forward.pixels, steps) if self.calm else torch.zeros_like(plain)
        x.lerp_(start, resize(spared.maximum(_SPARED * faces), size_of(x), "bilinear"))
        x = _moved("end", self._anchored(x, start, plain), partial(recoloring, ridge=4e-4), palette, forward)
        if forward.shares is None:
            x = as_map(forward.fitted("curves", lambda: _curves(x, palette, forward))(as_rows(x)), x)
        return _in_hues_of(start, x, faces) if self.calm else x
