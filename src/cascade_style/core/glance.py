"""The correspondence at a glance: places are matched by how they look alone, and their colours become one table."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..ops.assignment import weak_transport
from ..ops.lut import Lut, lattice
from ..ops.moments import Moments, moments, recoloring, weighted_moments
from ..ops.resample import Size, luma, ramp
from ..ops.rows import as_rows
from ..ops.sampling import scattered
from .job import Exemplar, positions
from .looks import Looks, blankness, chill, lightness, skin
from .matching import PAPER, TEMPERATURE, Cues, bias

CUES = Cues(contrast=0.6, color=1.1, balance=0.7)
"""With nothing to say what things are, colour has to tell one from another."""
_STYLE_SIDE, _TABLE_SIDE, _POINTS = 40, 13, 2048
_LINEAR, _WHOLE = 0.3, 0.5
"""The shares of one linear map in the table, which keeps a face from parting into bands, and of all of the style in its
statistics, which keeps its look."""
_PLAIN = 0.012, 0.004
"""Local contrast in a textured place, and in a plain one."""
_WARM = 4.0
"""How strongly what may be skin shuns greens and blues, even if the rest of its picture is warmer still."""
_ALIKE = 0.14, 0.093
"""The differences in brightness and in colour within which two of the content's colours go the same way."""


class Taken(NamedTuple):
    """What a part of the content takes of one style."""

    table: Tensor
    points: Tensor
    """`(N, 2)` in the unit square, as dense as the style is used."""
    blank: Tensor
    """From 0 to 1, how far the content's plain places take parts with no marks, such as bare paper."""


def _vectors(looks: Looks) -> Tensor:
    return torch.cat([CUES.tone * looks.tone, CUES.contrast * looks.busyness, CUES.color * looks.tint])


def _grey(colors: Tensor) -> Tensor:
    return luma(colors.T).T


def _table(before: Tensor, after: Tensor, goal: Moments) -> Tensor:
    """Each colour goes where those near it went, and keeps the light and shade by which it differs from them."""
    known, shade = lattice(_TABLE_SIDE).view(-1, 3), _grey(before)
    gain = (_grey(after).std(correction=0) / (shade.std(correction=0) + 0.01)).clamp(max=1.5)
    ours, theirs = (torch.cat([_grey(x) / _ALIKE[0], (x - _grey(x)) / _ALIKE[1]], 1) for x in (known, before))
    weights = torch.cdist(ours, theirs).square_().add_(1).reciprocal_().square_().square_()
    table = weights @ (after - gain * shade) / weights.sum(1, keepdim=True) + gain * _grey(known)
    shape = (_TABLE_SIDE,) * 3 + (3,)
    # Averaging lost some of the colours' variety, so they are stretched back to it.
    varied = table.lerp(recoloring(moments(before), goal, 1e-3)(known), _LINEAR)
    varied = recoloring(moments(Lut(varied.view(shape))(before)), goal, 2e-3)(varied)
    # Skin keeps the hue of its matches: in a warm picture, the stretch would turn it blue.
    return varied.lerp(table + _grey(varied - table), skin(known.T).T).view(shape)


class _Offer(NamedTuple):
    """A style, or one region of it."""

    size: Size
    where: Tensor
    keys: Tensor
    colors: Tensor
    marks: Tensor

    @classmethod
    def of(cls, exemplar: Exemplar) -> "_Offer":
        looks = Looks.of(exemplar.pixels, _STYLE_SIDE)
        where = positions(exemplar.style, exemplar.label, looks.size)
        where = torch.arange(looks.contrast.numel()) if where is None else where.cpu()
        vectors = _vectors(looks)
        penalties = looks.marks.clamp(max=1.5) + PAPER * looks.ink, chill(looks.colors)
        keys = torch.cat([vectors, -torch.cat(penalties), bias(vectors, CUES.color * looks.tint)])
        return cls(looks.size, where, *(as_rows(x)[where] for x in (keys / TEMPERATURE, looks.colors, looks.marks)))


class Wants(NamedTuple):
    """The places of a content, or of one region of it, on the CPU."""

    queries: Tensor
    colors: Tensor
    plain: Tensor

    @classmethod
    def of(cls, looks: Looks) -> "Wants":
        plain = ramp(F.max_pool2d(looks.contrast, 3, 1, 1), *_PLAIN)
        queries = torch.cat([_vectors(looks), CUES.calm * plain, _WARM * skin(looks.colors), torch.ones_like(plain)])
        return cls(as_rows(queries), as_rows(looks.colors), plain.flatten())

    def within(self, inside: Tensor) -> "Wants":
        return Wants(*(x[inside] for x in self))


def glance(content: Wants, exemplar: Exemplar) -> Taken:
    """Match a content's places with a style, or one region of it."""
    size, where, keys, colors, marks = exemplar.remember("offer", lambda: _Offer.of(exemplar))
    (plan,), _ = weak_transport([content.queries @ keys.T], torch.ones(1), CUES.balance)
    used, for_plain = (1 - _WHOLE) * plan.mean(0) + _WHOLE / len(where), F.normalize(content.plain + 1e-3, 1, 0) @ plan
    table = _table(content.colors, plan @ colors, weighted_moments(colors, used))
    blank = blankness((for_plain @ marks.log()).exp(), lightness(for_plain @ colors))
    return Taken(table, scattered(torch.zeros(size).put_(where, used), _POINTS), blank)
