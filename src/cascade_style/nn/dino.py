"""DINOv2-small (Oquab et al. 2023), whose patch features tell like things from unlike without any labels."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..ops.resample import resize
from .pretrained import Pretrained
from .vgg import standardised

_PATCH, _HEADS, _BLOCKS = 14, 6, 12


class Seen(NamedTuple):
    features: Tensor
    """`(384, h, w)`, one for about every 14 × 14 pixels."""
    attention: Tensor
    """`(1, h, w)`: where the last block's class token looks."""


class Dino(Pretrained):
    """DINOv2-small (Oquab et al. 2023), frozen. It is downloaded once.

    It takes `(N, 3, H, W)` sRGB from 0 to 1. It gives `(N, 384, h, w)` `features`, one for about every 14 × 14 pixels,
    and `(N, 1, h, w)` `attention`: where the last block's class token looks.

    >>> Dino()(torch.rand(2, 3, 28, 42)).features.shape
    torch.Size([2, 384, 2, 3])
    """

    def __init__(self) -> None:
        super().__init__("dinov2")

    def _block(self, x: Tensor, name: str) -> tuple[Tensor, Tensor]:
        """Return the tokens, and the class token's attention to the others."""
        y = self.norm(x, f"{name}.norm1")
        parts = (self.linear(y, f"{name}.attention.attention.{part}") for part in ("query", "key", "value"))
        query, key, value = (part.unflatten(1, (_HEADS, -1)).transpose(0, 1)[None] for part in parts)
        attention = (query[0, :, :1] @ key[0, :, 1:].mT / query.shape[-1] ** 0.5).softmax(-1).mean(0)
        y = F.scaled_dot_product_attention(query, key, value)[0].transpose(0, 1).flatten(1)
        x = x + self.weight(f"{name}.layer_scale1.lambda1") * self.linear(y, f"{name}.attention.output.dense")
        y = F.gelu(self.linear(self.norm(x, f"{name}.norm2"), f"{name}.mlp.fc1"))
        return x + self.weight(f"{name}.layer_scale2.lambda1") * self.linear(y, f"{name}.mlp.fc2"), attention

    def forward(self, pixels: Tensor) -> Seen:
        if pixels.ndim == 4:
            return Seen(*map(torch.stack, zip(*map(self.forward, pixels), strict=True)))
        rows, columns = (max(2, round(side / _PATCH)) for side in pixels.shape[1:])
        x = standardised(resize(pixels, (rows * _PATCH, columns * _PATCH)))
        x = F.conv2d(x, *self.pair("embeddings.patch_embeddings.projection"), stride=_PATCH)
        places = self.weight("embeddings.position_embeddings")[0]
        x = x + F.interpolate(places[1:].T.unflatten(1, (37, 37))[None], (rows, columns), mode="bicubic")[0]
        x = torch.cat([self.weight("embeddings.cls_token")[0] + places[:1], x.flatten(1).T])
        for index in range(_BLOCKS):
            x, attention = self._block(x, f"encoder.layer.{index}")
        return Seen(*(part.unflatten(1, (rows, columns)) for part in (self.norm(x, "layernorm")[1:].T, attention)))


def load_dino(device: torch.device) -> Dino:
    """Return the network. It is not kept: it works once in a run, and loads in less time than that takes."""
    return Dino().to(device)
