"""DINOv2-small (Oquab et al. 2023), whose patch features tell like things from unlike without any labels.

The forward pass is written out here: importing a model library would take longer than finding the regions does.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from ..ops.resample import resize
from ..ops.rows import affine
from .hub import weights_file
from .vgg import standardised

_PATCH, _HEADS, _BLOCKS = 14, 6, 12


class Seen(NamedTuple):
    features: Tensor
    """`(384, h, w)`, one for about every 14 × 14 pixels."""
    attention: Tensor
    """`(1, h, w)`: where the last block's class token looks."""


class Dino:
    def __init__(self, weights: dict[str, Tensor]) -> None:
        self._weights = weights

    def _pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]

    def _linear(self, x: Tensor, name: str) -> Tensor:
        weight, bias = self._pair(name)
        return affine(x, weight.T, bias)

    def _norm(self, x: Tensor, name: str) -> Tensor:
        return F.layer_norm(x, x.shape[1:], *self._pair(name), eps=1e-6)

    def _block(self, x: Tensor, name: str) -> tuple[Tensor, Tensor]:
        """Return the tokens, and the class token's attention to the others."""
        y = self._norm(x, f"{name}.norm1")
        parts = (self._linear(y, f"{name}.attention.attention.{part}") for part in ("query", "key", "value"))
        query, key, value = (part.unflatten(1, (_HEADS, -1)).transpose(0, 1)[None] for part in parts)
        attention = (query[0, :, :1] @ key[0, :, 1:].mT / query.shape[-1] ** 0.5).softmax(-1).mean(0)
        y = F.scaled_dot_product_attention(query, key, value)[0].transpose(0, 1).flatten(1)
        x = x + self._weights[f"{name}.layer_scale1.lambda1"] * self._linear(y, f"{name}.attention.output.dense")
        y = F.gelu(self._linear(self._norm(x, f"{name}.norm2"), f"{name}.mlp.fc1"))
        return x + self._weights[f"{name}.layer_scale2.lambda1"] * self._linear(y, f"{name}.mlp.fc2"), attention

    def __call__(self, pixels: Tensor) -> Seen:
        rows, columns = (max(2, round(side / _PATCH)) for side in pixels.shape[1:])
        x = standardised(resize(pixels, (rows * _PATCH, columns * _PATCH)))
        x = F.conv2d(x, *self._pair("embeddings.patch_embeddings.projection"), stride=_PATCH)
        places = self._weights["embeddings.position_embeddings"][0]
        x = x + F.interpolate(places[1:].T.unflatten(1, (37, 37))[None], (rows, columns), mode="bicubic")[0]
        x = torch.cat([self._weights["embeddings.cls_token"][0] + places[:1], x.flatten(1).T])
        for index in range(_BLOCKS):
            x, attention = self._block(x, f"encoder.layer.{index}")
        return Seen(*(part.unflatten(1, (rows, columns)) for part in (self._norm(x, "layernorm")[1:].T, attention)))


def load_dino(device: torch.device) -> Dino:
    """Return the network. It is not kept: it works once in a run, and loads in less time than that takes."""
    return Dino({name: x.to(device) for name, x in load_file(weights_file("dinov2")).items()})
