"""The self-attention block of AAMS (Yao et al. 2019), at relu4_1."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..ops.moments import as_map, as_rows
from .decoder import Mix

ATTENUATION = 0.7
"""Features pass at this strength where there is no attention, so it learns to lie where they matter."""


class Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value = Mix(512, 64), Mix(512, 64), Mix(512, 512)

    def forward(self, z: Tensor) -> tuple[Tensor, Tensor]:
        """Return the attended `(C, H, W)` features and the attention, given normalised features."""
        query, key, value = (as_rows(part(z[None]).squeeze(0)) for part in (self.query, self.key, self.value))
        chunks = [F.scaled_dot_product_attention(chunk[None], key[None], value[None])[0] for chunk in query.split(4096)]
        attention = as_map(torch.cat(chunks), z)
        return ATTENUATION * z * (1 + attention), attention
