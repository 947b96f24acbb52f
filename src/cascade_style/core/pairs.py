"""The colours of like places in two photographs: what one grade made of the other."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..ops.resample import blur, luma, ramp, size_of
from ..ops.sampling import places
from .sight import Sight, kinship

_DOUBTFUL, _CERTAIN = 0.55, 0.9
"""The cosines at which a match begins to count, and counts in full."""
_ONE_SHOOT = 0.76, 0.84
"""Below this range of kinship, two faces may be two people's, and the colour of one says nothing of the other."""
_PATCH, _REACH = 10, 10
"""In pixels: the radius of what is compared to align two cells, and the furthest shift."""
_ALIGNED = 0.9
"""The correlation above which two patches show the very same thing."""
_NOISE, _ALIGNED_NOISE = 0.025, 0.008
"""How far the colours of a certain match in a plain area may still differ, and those of aligned patches."""


def _centres(sight: Sight, cells: Tensor) -> Tensor:
    """Return the `(N, 2)` pixels in the middle of these cells."""
    steps = torch.tensor(size_of(sight.pixels)) / torch.tensor(sight.grid)
    return ((places(cells, sight.grid[1]) + 0.5) * steps).long()


def _windows(x: Tensor, centres: Tensor, radius: int) -> Tensor:
    """Return `(C, N, side, side)` parts of a map."""
    side, padded = 2 * radius + 1, F.pad(x, (radius,) * 4, "replicate")
    return padded.unfold(1, side, 1).unfold(2, side, 1)[:, centres[:, 0], centres[:, 1]]


def _aligned(content: Sight, style: Sight, ours: Tensor, theirs: Tensor) -> tuple[Tensor, Tensor]:
    """Return the places near `theirs` whose patches correlate best with those at `ours`, and those correlations."""
    patches = _windows(luma(content.pixels), ours, _PATCH)[0]
    areas = _windows(luma(style.pixels), theirs, _PATCH + _REACH)[0]
    patches, areas = (x - x.mean((1, 2), keepdim=True) for x in (patches, areas))
    mean, square = (F.avg_pool2d(x, 2 * _PATCH + 1, 1) for x in (areas, areas.square()))
    spreads = ((square - mean**2).clamp(min=0) + 1e-5) * (patches.square().mean((1, 2), keepdim=True) + 1e-5)
    products = F.conv2d(areas, patches[:, None], groups=len(patches)) / patches[0].numel()
    best, at = (products * spreads.rsqrt()).flatten(1).max(1)
    moved = theirs + places(at, products.shape[2]) - _REACH
    return moved.clamp(min=0).minimum(torch.tensor(size_of(style.pixels)) - 1), best


class Pairs(NamedTuple):
    ours: Tensor
    """`(N, 3)` mean colours in the content."""
    theirs: Tensor
    precision: Tensor
    """`(N,)`: the inverse of the variance that is expected between them."""

    @classmethod
    def between(cls, content: Sight, style: Sight) -> "Pairs":
        """Pair the cells that are each other's likest. Each counts by the likeness of its area and of the scenes."""
        cosines = content.cosines(style)
        (best, partners), alike = cosines.max(1), kinship(cosines)
        cells = (cosines.argmax(0)[partners] == torch.arange(len(partners))).nonzero()[:, 0]
        best = best.minimum(blur(best.view(1, *content.grid), 1).flatten())[cells]
        trust = ramp(best, _DOUBTFUL, _CERTAIN) ** 3 * ramp(alike, 0.3, 0.8) ** 2
        here, there = _centres(content, cells), _centres(style, partners[cells])
        moved, correlation = _aligned(content, style, here, there)
        exact = correlation > _ALIGNED
        ours = _windows(content.pixels, here, _PATCH)
        theirs = _windows(style.pixels, torch.where(exact[:, None], moved, there), _PATCH)
        strangers = content.people.flatten()[cells] * (1 - ramp(alike, *_ONE_SHOOT))
        noise = _NOISE**2 + 0.2 * ours.var((2, 3)).mean(0)  # In a busy place, a slight shift would change the colour.
        trust = trust * (1 - strangers)
        loose = cls(ours.mean((2, 3)).T, theirs.mean((2, 3)).T, trust / noise)
        ours, theirs = (F.avg_pool2d(x, 7)[:, exact].flatten(1).T for x in (ours, theirs))
        precision = (trust * ramp(correlation, _ALIGNED, 1) / _ALIGNED_NOISE**2 / 9)[exact].repeat_interleave(9)
        return cls.joined([loose, cls(ours, theirs, precision)])

    @classmethod
    def joined(cls, parts: list["Pairs"]) -> "Pairs":
        return cls(*map(torch.cat, zip(*parts, strict=True)))
