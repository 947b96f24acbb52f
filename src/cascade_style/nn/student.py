"""A small encoder that imitates VGG-16's relu3_1, and its decoder: a third of the work of those two."""

from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..ops.resample import batched
from ..ops.rows import as_map, as_rows
from .decoder import Mix, Residual, Wide

CHANNELS = 128


class Student(nn.Module):
    """Its features are relu3_1's main components. Nothing in it works at the picture's full size.

    Each part takes one `(C, H, W)` map.
    """

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Conv2d(3, 64, 6, stride=2),
            nn.ReLU(inplace=True),
            Wide(64, 64),
            nn.MaxPool2d(2),
            Wide(64, 128),
            Wide(128, 128),
            Mix(128, CHANNELS),
        )
        self.coarse = nn.Sequential(Residual(CHANNELS), Mix(CHANNELS, 4 * 64))
        self.fine = nn.Sequential(Residual(64), Mix(64, 4 * 3))

    def encode(self, pixels: Tensor) -> Tensor:
        """Return features at a quarter of the size."""
        return self.encoder(F.pad(batched(4 * pixels - 2), (2, 2, 2, 2), "replicate")).squeeze(0)

    def widen(self, features: Tensor) -> Tensor:
        """Decode them to half the size."""
        return _shuffled(self.coarse(batched(features)))

    def render(self, halved: Tensor) -> Tensor:
        """Decode those to pixels. This is `fine`, with its last two linear maps made into one narrow one."""
        block, last = cast(tuple[Residual, Mix], self.fine)
        *wide, mix = block.branch
        hidden, out = nn.Sequential(*wide)(batched(halved)).squeeze(0), last.weight.flatten(1).T / 4
        cells = torch.addmm(
            mix.get_parameter("bias") @ out + last.get_parameter("bias") / 4 + 0.5, as_rows(halved), out
        )
        cells = cells.addmm(as_rows(hidden), mix.get_parameter("weight").flatten(1).T @ out)
        return _shuffled(batched(as_map(cells, halved)))


def _shuffled(x: Tensor) -> Tensor:
    """Lay each position's channels out over 2 × 2. Unlike `pixel_shuffle`, it keeps them side by side in memory."""
    cells = x.squeeze(0).permute(1, 2, 0).unflatten(2, (2, 2, -1)).transpose(1, 2)
    return cells.reshape(2 * x.shape[2], 2 * x.shape[3], -1).permute(2, 0, 1)
