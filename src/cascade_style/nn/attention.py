"""The self-attention block of AAMS (Yao et al. 2019), at relu4_1."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..ops.rows import as_map, as_rows
from .decoder import Mix

ATTENUATION = 0.7
"""Features pass at this strength where there is no attention, so it learns to lie where they matter."""


class Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value = Mix(512, 64), Mix(512, 64), Mix(512, 512)

    def forward(self, z: Tensor, whole: Tensor) -> tuple[Tensor, Tensor]:
        """Return `z` attended, and the attention. Both are normalised `(C, H, W)` features: `z` attends to `whole`."""
        query = as_rows(self.query(z[None]).squeeze(0))
        key, value = (as_rows(part(whole[None]).squeeze(0)) for part in (self.key, self.value))
        chunks = [F.scaled_dot_product_attention(chunk[None], key[None], value[None])[0] for chunk in query.split(4096)]
        attention = as_map(torch.cat(chunks), z)
        return ATTENUATION * z * (1 + attention), attention
