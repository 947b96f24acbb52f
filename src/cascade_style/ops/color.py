"""Distributions of colours."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..kernels.dispatch import compiled
from .sampling import thinned

_LEVELS = 4096


def directions(count: int, device: torch.device) -> Tensor:
    """Return `(3, count)` unit vectors spread evenly over a hemisphere, by the golden angle."""
    index = torch.arange(count, device=device) + 0.5
    height, turn = index / count, index * math.pi * (3 - 5**0.5)
    radius = (1 - height**2).sqrt()
    return torch.stack([radius * turn.cos(), radius * turn.sin(), height])


def quantiles(values: Tensor, count: int) -> Tensor:
    """Return `count` evenly spaced quantiles of each row."""
    at = ((torch.arange(count, device=values.device) + 0.5) * (values.shape[1] / count)).long()
    return values.gather(1, ranks(values)[:, at.clamp(max=values.shape[1] - 1)])


def ranks(values: Tensor) -> Tensor:
    """Return the indices that sort each row. numpy's vectorised sort is several times faster than torch's on a CPU."""
    values = values.detach()
    return torch.from_numpy(values.contiguous().numpy().argsort(1)) if compiled(values) else values.argsort(1)


class Curves(NamedTuple):
    """A tone curve for each channel, as a table of `(3, levels)`."""

    table: Tensor

    @classmethod
    def between(cls, source: Tensor, target: Tensor, amount: float) -> "Curves":
        """Return curves that go `amount` of the way from the histograms of one set of `(N, 3)` colours to another's."""
        ours, theirs = (quantiles(x[thinned(len(x), 8192, x.device)].T, 48).cpu().numpy() for x in (source, target))
        levels = np.linspace(0, 1, _LEVELS)
        table = levels + amount * np.stack([np.interp(levels, a, b - a) for a, b in zip(ours, theirs, strict=True)])
        return cls(torch.from_numpy(table).float().to(source.device))

    def __call__(self, colors: Tensor) -> Tensor:
        index = colors.mul(_LEVELS - 1).add_(0.5).nan_to_num_().clamp_(0, _LEVELS - 1).int()
        index += _LEVELS * torch.arange(3, device=colors.device, dtype=torch.int32)
        return self.table.view(-1).index_select(0, index.flatten()).view(colors.shape)
