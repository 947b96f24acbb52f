"""What a viewer reads as a photograph's mood, whatever it shows: its key, its saturation, and the tint of its greys."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .color import quantiles
from .grade import bernstein, curve_through, from_opponent, to_opponent

_KNOTS, _LEVELS = 4, 64
_NEUTRAL, _ALIKE = 0.09, 0.035
"""Greys lie within about this much chroma of none, and this much of each other."""
_LEAST_GAIN, _MOST_GAIN, _MOST_SHIFT = 0.55, 1.25, 0.25
_SKIN = torch.tensor([0.78, -0.62])
"""The direction of skin's chroma, which is much the same whether it is light or dark."""
_GREENER = torch.tensor([-0.62, -0.78])
_SKIN_WIDTH, _SALLOW, _PALE = 0.15, 0.015, 0.17


class Mood(NamedTuple):
    levels: Tensor
    """Quantiles of luma."""
    tints: Tensor
    """`(knots, 2)`: the chroma of the greys, by luma. It is near 0 where there are few greys to judge by."""
    saturation: Tensor
    """The chroma of the more colourful parts, without those tints."""

    @classmethod
    def of(cls, colors: Tensor) -> "Mood":
        luma, chroma = to_opponent(colors).split([1, 2], 1)
        design, left = bernstein(luma[:, 0], _KNOTS), chroma
        greyness = (-chroma.square().sum(1) / _NEUTRAL**2).exp()
        for reach in (3, 2, 1, 1):
            weights = greyness / (1 + left.square().sum(1) / (reach * _ALIKE) ** 2) ** 2
            tints = curve_through(luma[:, 0], chroma, _KNOTS, weights, stiffness=3e-3, restraint=1e-3)
            left = chroma - design @ tints
        return cls(quantiles(luma.T, _LEVELS)[0], tints, left.norm(dim=1).quantile(0.85) + 0.02)

    def _key(self, other: "Mood", luma: Tensor) -> Tensor:
        """Return the change of luma that leads towards the other's. It leaves black and white where they are."""
        shifts, room = (other.levels - self.levels).clamp(-_MOST_SHIFT, _MOST_SHIFT), _room(self.levels)
        curve = curve_through(self.levels, (shifts * room / (room**2 + 0.1))[:, None], _KNOTS, room, stiffness=0.02)
        return _room(luma) * (bernstein(luma[:, 0], _KNOTS) @ curve)

    def towards(self, other: "Mood", colors: Tensor, amount: float) -> Tensor:
        """Move `(N, 3)` colours part of the way from this mood to another. Skin keeps its hue."""
        luma, chroma = to_opponent(colors).split([1, 2], 1)
        moved = luma + 0.7 * amount * self._key(other, luma)
        chroma = chroma * ((moved.relu() + 0.1) / (luma.relu() + 0.1)).clamp(max=1)  # Or what is darkened would glow.
        ours, theirs = (bernstein(y[:, 0], _KNOTS) @ mood.tints for y, mood in ((luma, self), (moved, other)))
        gain = (other.saturation / self.saturation).clamp(_LEAST_GAIN, _MOST_GAIN) ** amount
        change = (gain - 1) * (chroma - ours) + 1.3 * amount * (theirs - ours)
        change = change.lerp(0.4 * (change @ _SKIN)[:, None] * _SKIN, _skin(chroma))
        return from_opponent(torch.cat([moved, chroma + change], 1))


def restrained(before: Tensor, after: Tensor, style: Tensor) -> Tensor:
    """Hold back a guessed change of `(N, 3)` colours where the style's subject may have passed for its grade.

    A style with nothing near grey, such as a petal, says little; and no grade is meant to turn skin green.
    """
    pale = (to_opponent(style)[:, 1:].norm(dim=1) < _PALE).float().mean()
    change = (after - before) * (0.35 + 6.5 * pale).clamp(max=1)
    greener = (to_opponent(change)[:, 1:] @ _GREENER - _SALLOW).relu()[:, None] * _skin(to_opponent(before)[:, 1:])
    return before + change - from_opponent(F.pad(greener * _GREENER, (1, 0)))


def _skin(chroma: Tensor) -> Tensor:
    """Return `(N, 1)`: from 0 to 1, how like skin's each chroma is."""
    along = (chroma @ _SKIN)[:, None]
    return ((along / (chroma.norm(dim=1, keepdim=True) + 0.005) - 1) / _SKIN_WIDTH).exp() * (along / 0.06).clamp(0, 1)


def _room(luma: Tensor) -> Tensor:
    return (4 * luma * (1 - luma)).relu()
