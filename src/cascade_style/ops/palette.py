"""The colours that a picture has, whatever their proportions."""

from functools import reduce
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .moments import moments
from .patches import nearest, principal_axes
from .resample import blur
from .rows import as_map, as_rows
from .segments import cluster

_SIDE = 32
_TIE = 0.004
"""Colours whose squared distances from a pixel differ by less than this share its vote."""
_BRIGHTNESS = 0.45
"""A difference in brightness counts this much against one in colour: shading is no foreign colour."""


def weighed(difference: Tensor) -> Tensor:
    """Scale `(3, ...)` differences of colour so that their length is how foreign they look."""
    return difference - (1 - _BRIGHTNESS) * difference.mean(0, keepdim=True)


class Gamut(NamedTuple):
    """The box that holds some colours, along their principal axes. That of a grey picture is the grey line."""

    axes: Tensor
    low: Tensor
    high: Tensor

    @classmethod
    def of(cls, colors: Tensor) -> "Gamut":
        axes = principal_axes(moments(colors).covariance, 3)
        return cls(axes, *(colors @ axes).aminmax(dim=0))

    def __call__(self, pixels: Tensor) -> Tensor:
        """Return the nearest picture whose colours lie in the box."""
        along = (self.axes.T @ as_rows(pixels).T).clamp_min_(self.low[:, None]).clamp_max_(self.high[:, None])
        return as_map(along.T @ self.axes.T, pixels)


class NearestColors(NamedTuple):
    table: Tensor
    """`(3, side, side, side)`: for each colour, the nearest of the palette."""

    @classmethod
    def of(cls, colors: Tensor) -> "NearestColors":
        """Make the table for `(N, 3)` colours."""
        device, colors = colors.device, colors.cpu().clamp(0, 1)
        cells = ((colors * (_SIDE - 1)).round() @ torch.tensor([_SIDE**2, _SIDE, 1.0])).long()
        counts = cells.bincount(minlength=_SIDE**3)
        means = torch.zeros(_SIDE**3, 3).index_add_(0, cells, colors) / counts[:, None]
        palette = means[counts > len(colors) // 40_000]  # In many samples, a colour met once is noise.
        lattice, keys = torch.cartesian_prod(*[torch.linspace(0, 1, _SIDE)] * 3), weighed(palette.T).T
        _, chosen = nearest(weighed(lattice.T).T, keys, -keys.square().sum(1) / 2)
        return cls(palette[chosen].T.reshape(3, _SIDE, _SIDE, _SIDE).to(device))

    def __call__(self, pixels: Tensor) -> Tensor:
        at = (pixels.flip(0).permute(1, 2, 0) * 2 - 1).nan_to_num_().clamp_(-1, 1)
        return F.grid_sample(self.table[None], at[None, None], align_corners=True)[0, :, 0]


def main_colors(colors: Tensor, count: int) -> Tensor:
    """Return up to `count` of these `(N, 3)` colours: the most typical of each cluster, so that none is a mixture."""
    few = colors[:: max(1, len(colors) // 4096)].cpu()
    labels = cluster(few, count)
    members = (few[labels == label] for label in labels.unique())
    return torch.stack([x[(x - x.median(0).values).square().sum(1).argmin()] for x in members]).to(colors.device)


def flat_areas(pixels: Tensor, palette: Tensor, sigma: float) -> Tensor:
    """Give each pixel the one of these `(K, 3)` colours that most of its neighbours are nearest to.

    The votes are raised to a power, not counted for a winner, so that outlines have no jagged steps.
    """
    total, weights = torch.zeros_like(pixels), torch.zeros_like(pixels[:1])

    def distance(color: Tensor) -> Tensor:
        return (pixels - color).square_().sum(0, keepdim=True)

    least = reduce(torch.minimum, map(distance, palette[..., None, None]))
    for color in palette[..., None, None]:
        votes = blur(distance(color).sub_(least).div_(-_TIE).clamp_(min=-20).exp_(), sigma).clamp_(min=1e-3).pow_(8)
        total, weights = total.addcmul_(votes, color), weights.add_(votes)
    return total / weights
