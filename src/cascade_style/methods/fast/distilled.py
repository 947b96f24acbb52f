from functools import partial
from typing import ClassVar, NamedTuple

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from ...core.context import Context
from ...core.job import Exemplar
from ...nn.patch_bank import Search
from ...nn.student import Student
from ...ops.color import Curves
from ...ops.moments import Affine, match_channels, moments, recoloring, transport
from ...ops.resample import blur, blur_within, luma, ramp, resize, size_of
from ...ops.rows import as_map, as_rows
from ...ops.sampling import few_of, pooled
from ..feedforward.base import Pass
from ..feedforward.regions import Fit, apply_regions, fit_regions
from .method import Fast, steps_of
from .palette import Palette
from .style import grain_of

_SAMPLES, _DITHER = 4096, 0.07
_PLAIN = 0.02, 0.006
"""The mean step between near pixels, in a textured place and in a plain one."""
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


def _up_to_edges(plain: Tensor, grey: Tensor) -> Tensor:
    """Return the plain places, and what is of their tone beside them."""
    sure = ramp(plain, 0.85, 1)  # Skin is only fairly plain.
    weight, sums = blur(torch.cat([sure, sure * grey]), 3).split(1)
    return plain.maximum(ramp((grey - sums / (weight + 1e-6)).abs_(), 0.06, 0.02) * ramp(weight, 0.02, 0.12))


class Distilled(Fast):
    """The pass of `Fast` through small networks, from the colours that the correspondence gives at a glance.

    Places are matched by tone, contrast and colour, but not by what they are: DINOv2 alone would take twice as long.
    """

    name: ClassVar[str] = "distilled"
    passes: ClassVar[float] = 0.25
    tile_scale: ClassVar[int] = 2

    palette: float = Field(1.0, ge=0, le=1)
    """How far the picture first takes the colours of its matches."""
    calm: bool = True
    """Take blots and halos out of plain places."""

    @property
    def needs(self) -> set[str]:
        return {"student"}

    @property
    def _over_a_sketch(self) -> Fast:
        return self.changed(palette=0, calm=False, sketch=False)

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
        if self.calm:
            ground = _up_to_edges(plain, luma(small))
            near = blur_within(error, ground + 1e-3, 3).lerp_(error, (ground - plain).clamp_(0, _EVEN))
            change = resize(change, size_of(error), "bilinear").lerp_(near, ground - (1 - _EVEN) * plain)
        return x.add_(resize(change, size_of(x), "bilinear"))

    def stylize(self, forward: Pass) -> Tensor:
        palette = forward.fitted("palette", lambda: Palette(forward, self.palette * forward.job.style_share))
        start = palette.on(forward.pixels, forward.shares)
        plain = ramp(blur(F.avg_pool2d(steps_of(forward.pixels), 2), 1.2), *_PLAIN)
        x = self._decoded_by(forward.context.trained.net("student", Student), start, plain, palette, forward)
        x.lerp_(start, resize(_BARE * palette.blank(plain, forward.shares), size_of(x), "bilinear"))
        x = _moved("end", self._anchored(x, start, plain), partial(recoloring, ridge=4e-4), palette, forward)
        if forward.shares is not None:
            return x
        return as_map(forward.fitted("curves", lambda: _curves(x, palette, forward))(as_rows(x)), x)
