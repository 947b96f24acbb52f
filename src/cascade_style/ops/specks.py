"""Tell lone bright specks from strokes: a stroke holds a short line in some direction, and a speck in none."""

from collections.abc import Callable
from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor

from .resample import blur, luma, ramp
from .tiles import tiles

_MARGIN, _TILE_PIXELS = 16, 250_000
_DIRECTIONS = (0, 1), (1, 0), (1, 1), (1, -1)
_GRAIN, _SPECK = 0.08, 0.2
"""How far the brightness of a canvas's grain stands out, and that of a speck."""


def _along(x: Tensor, direction: tuple[int, int], extreme: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Return the least or the greatest of each line of seven pixels: of three, and then of three such."""
    for step in (1, 2):
        padded, (height, width) = F.pad(x, (step,) * 4, "replicate"), x.shape[1:]
        corners = [(step + side * step * direction[0], step + side * step * direction[1]) for side in (-1, 0, 1)]
        x = reduce(extreme, (padded[:, top : top + height, left : left + width] for top, left in corners))
    return x


def _opened(grey: Tensor) -> Tensor:
    """Return the union of the openings by lines."""
    return reduce(torch.maximum, (_along(_along(grey, x, torch.minimum), x, torch.maximum) for x in _DIRECTIONS))


def without_specks(pixels: Tensor, amount: float) -> Tensor:
    """Darken each speck nearly to the paint around it, if that is dark. The blurs hide the lines' four directions."""
    out = torch.empty_like(pixels)
    for tile in tiles((pixels.shape[1], pixels.shape[2]), _TILE_PIXELS, _MARGIN):
        part = tile.with_margins(pixels)
        paint = _opened(grey := luma(part))
        where = (2 * blur(ramp(grey - paint, _GRAIN, _SPECK), 0.7)).clamp_(max=1).mul_(ramp(paint, 0.6, 0.3))
        taken = (grey - blur(paint, 1)).clamp_(min=0).mul_(where).mul_(0.85 * amount)
        tile.place(out).copy_(tile.without_margins(part * (1 - taken / grey.clamp(min=1e-3))))
    return out
