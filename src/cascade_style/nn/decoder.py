"""Decoders from VGG-16's features back to pixels.

A decoder is a block a level. Block K turns reluK_1 into an estimate of relu(K−1)_1, and block 2 into RGB, so it can be
entered at any level and features can be changed between blocks. Features are in units of each channel's RMS.
"""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..kernels.dispatch import compiled
from ..ops.resample import batched
from ..ops.rows import affine, as_map, as_rows
from .layers import Convolution, frozen, run
from .vgg import Features, PoolingKind

Join = Literal["nearest", "unpool", "wavelet"]
"""How a block doubles the size: plainly, by max-unpooling (PhotoWCT), or with the Haar high bands (WCT2)."""

CHANNELS = {1: 64, 2: 128, 3: 256, 4: 512, 5: 512}
BEFORE_POOLING = {2: "relu1_2", 3: "relu2_2", 4: "relu3_3", 5: "relu4_3"}
_WIDTHS = {2: (64, 16), 3: (128, 64), 4: (192, 128), 5: (192, 192)}


def _compiled(module: nn.Conv2d, x: Tensor) -> bool:
    return compiled(x) and not (module.weight.requires_grad or torch.is_autocast_enabled("cpu"))


class Wide(nn.Conv2d):
    """A 3×3 convolution with its ReLU. Once frozen, it runs as the backbone's do."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1)
        nn.init.kaiming_normal_(self.weight)

    def forward(self, x: Tensor) -> Tensor:
        if _compiled(self, x) and self.bias is not None and not (self.in_channels % 64 or self.out_channels % 64):
            return run(x, [frozen(Convolution, self.weight, self.bias)], [0])[0]
        return super().forward(x).relu_()


class Mix(nn.Conv2d):
    """A 1×1 convolution."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        if _compiled(self, x) and len(x) == 1 and self.bias is not None:
            return batched(as_map(affine(as_rows(x.squeeze(0)), self.weight.flatten(1).T, self.bias), x))
        return super().forward(x)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(Wide(width, width), Wide(width, width), Mix(width, width))
        nn.init.zeros_(self.branch[2].weight)  # type: ignore[arg-type]

    def forward(self, x: Tensor) -> Tensor:
        return self.branch(x).add_(x)


def _double(x: Tensor, size: torch.Size) -> Tensor:
    """Repeat each position 2×2, and the last row and column once more where pooling had dropped one."""
    x = F.interpolate(x, scale_factor=2.0)
    return F.pad(x, (0, size[1] - x.shape[3], 0, size[0] - x.shape[2]), "replicate") if x.shape[2:] != size else x


def high_bands(x: Tensor) -> Tensor:
    """Return what Haar's three high bands add to the low one when they are unpooled: each 2×2 block less its mean."""
    return x - _double(F.avg_pool2d(x, 2), x.shape[2:])


class Block(nn.Module):
    def __init__(self, level: int, join: Join) -> None:
        super().__init__()
        self.join, (coarse, fine), below = join, _WIDTHS[level], CHANNELS[level - 1]
        self.shuffles = join == "nearest" and level == 2
        joined = fine if join == "nearest" else below
        depth = 2 if self.shuffles else 1
        self.coarse = nn.Sequential(
            Mix(CHANNELS[level], coarse),
            *(Residual(coarse) for _ in range(depth)),
            Mix(coarse, 4 * joined if self.shuffles else joined),
        )
        self.narrow = nn.Identity() if join == "nearest" else Mix(joined, fine)
        self.fine = nn.Sequential(Residual(fine), Mix(fine, below))
        if level == 2:
            self.fine = nn.Sequential(Wide(fine, fine), nn.Conv2d(fine, 3, 3, padding=1))

    def forward(self, x: Tensor, skip: Tensor | None = None) -> Tensor:
        """Decode `(N, C, H, W)`. The skip is the encoder's map before pooling."""
        x = self.coarse(x)
        if skip is None:
            x = F.pixel_shuffle(x, 2) if self.shuffles else F.interpolate(x, scale_factor=2.0)
        elif self.join == "wavelet":
            x = _double(x, skip.shape[2:]) + high_bands(skip)
        else:
            where = F.max_pool2d(skip, 2, return_indices=True)[1]
            x = F.max_unpool2d(2 * x.to(skip.dtype), where, (2, 2), output_size=skip.shape[2:])
        return self.fine(self.narrow(x))


class Decoder(nn.ModuleDict):
    """Turns an `Encoder`'s features back into pictures, with a block for each level from `top` down.

    It takes the `(N, C, h, w)` features of reluK_1, with K as `level`, and gives `(N, 3, H, W)`. `load_decoder` gives
    trained ones.

    >>> from cascade_style.nn import Encoder, load_decoder
    >>> features = Encoder()(torch.rand(2, 3, 32, 32), ["relu3_1"])
    >>> load_decoder()(features["relu3_1"], level=3).shape
    torch.Size([2, 3, 32, 32])
    """

    def __init__(self, join: Join = "nearest", top: int = 4) -> None:
        super().__init__({str(level): Block(level, join) for level in range(2, top + 1)})
        self.join = join

    @property
    def pooling(self) -> PoolingKind:
        """How its encoder pools. Haar's low band is the average, doubled."""
        return "average" if self.join == "wavelet" else "max"

    def descend(self, x: Tensor, level: int, encoded: Features | None = None) -> Tensor:
        """Run one block on `(C, H, W)`, or a batch. One with skips needs the encoder's `BEFORE_POOLING` maps too."""
        skip = encoded[BEFORE_POOLING[level]] if encoded and self.join != "nearest" else None
        block = self[str(level)]
        y = block(x, skip) if x.ndim == 4 else block(batched(x), None if skip is None else batched(skip)).squeeze(0)
        y = y.to(x.dtype)  # Autocast may have narrowed it.
        return y + 0.5 if level == 2 else y.relu()

    def forward(self, x: Tensor, level: int, encoded: Features | None = None) -> Tensor:
        """Run every block from this level down to pixels."""
        for below in range(level, 1, -1):
            x = self.descend(x, below, encoded)
        return x
