"""Smooth a picture along its own strokes."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .resample import blur, luma, size_of
from .tiles import tiles

_REACH, _AGREEMENT = 3, 4.0
"""In pixels: how far along a stroke the smoothing goes, and the blur over which its direction is found."""
_MARGIN, _TILE_PIXELS = 16, 250_000


def _along(pixels: Tensor) -> Tensor:
    """Return `(H, W, 2)` unit steps, rightwards and downwards, in which the brightness changes least."""
    down, across = torch.gradient(blur(luma(pixels), 1), dim=(1, 2))
    # Doubled, the angles of opposite gradients agree.
    cosine, sine = blur(torch.cat([across.square() - down.square(), 2 * across * down]), _AGREEMENT)
    angle = torch.atan2(sine, cosine) / 2
    return torch.stack([-angle.sin(), angle.cos()], -1)


def _combed(pixels: Tensor) -> Tensor:
    height, width = size_of(pixels)
    step = _along(pixels) * pixels.new_tensor([2 / width, 2 / height])
    places = F.affine_grid(torch.eye(2, 3, device=pixels.device)[None], [1, 1, height, width], align_corners=False)
    offsets = torch.arange(-_REACH, _REACH + 1, device=pixels.device).view(-1, 1, 1, 1)
    copies = pixels.expand(len(offsets), -1, -1, -1)
    moved = F.grid_sample(copies, places + offsets * step, padding_mode="border", align_corners=False)
    return moved.mul_((_REACH + 1 - offsets.abs()) / (_REACH + 1) ** 2).sum(0)


def combed(pixels: Tensor) -> Tensor:
    """Draw grain and dots out into short lines that follow the edges around them, and leave those edges sharp."""
    out = torch.empty_like(pixels)
    for tile in tiles(size_of(pixels), _TILE_PIXELS, _MARGIN):
        tile.place(out).copy_(tile.without_margins(_combed(tile.with_margins(pixels))))
    return out
