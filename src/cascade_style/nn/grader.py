"""A network that guesses, from their colours alone, the grade that would give one photograph the look of another."""

import torch
from torch import Tensor, nn

from ..ops.color import ranks
from ..ops.grade import TERMS, to_opponent

_WIDTH, _CODE = 64, 96
_QUANTILES = torch.tensor([0.002, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99, 0.998])
_UNITS = torch.tensor([3.0, 8.0, 8.0])
"""These bring luma and chroma to about unit variance."""


class Grader(nn.Module):
    """Each picture is a set of colours (Zaheer et al. 2017): it sees neither places nor things."""

    def __init__(self) -> None:
        super().__init__()
        self.colour = nn.Sequential(
            nn.Linear(6, _WIDTH), nn.GELU(), nn.Linear(_WIDTH, _WIDTH), nn.GELU(), nn.Linear(_WIDTH, _WIDTH)
        )
        self.picture = nn.Sequential(
            nn.Linear(2 * _WIDTH + 7 * len(_QUANTILES), 2 * _CODE), nn.GELU(), nn.Linear(2 * _CODE, _CODE), nn.GELU()
        )
        self.pair = nn.Sequential(nn.Linear(2 * _CODE, 2 * _CODE), nn.GELU(), nn.Linear(2 * _CODE, 3 * TERMS))

    def _code(self, colors: Tensor, few: int | None) -> Tensor:
        opponent = (to_opponent(colors) - torch.tensor([0.5, 0, 0])) * _UNITS
        axes = torch.cat([3 * colors - 1.5, opponent, opponent[..., 1:].norm(dim=-1, keepdim=True)], -1).mT.flatten(
            0, 1
        )
        quantiles = axes.gather(1, ranks(axes)[:, (_QUANTILES * axes.shape[1]).long()]).view(len(colors), -1)
        each = self.colour(torch.cat([opponent[:, :few], (colors[:, :few] + 0.03).log() + 1], -1))
        values, gates = each.chunk(2, -1)
        pooled = each.mean(1), values.amax(1), (values * (2 * gates).softmax(1)).sum(1)
        return self.picture(torch.cat([*pooled, quantiles], -1))

    def forward(self, content: Tensor, style: Tensor, few: int | None = None) -> Tensor:
        """Return `(B, TERMS, 3)` grades for `(B, N, 3)` sRGB samples. With `few`, the rest give only quantiles."""
        return 0.1 * self.pair(torch.cat([self._code(content, few), self._code(style, few)], -1)).view(-1, TERMS, 3)
