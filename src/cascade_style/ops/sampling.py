"""Choose a few of many positions."""

import math

import torch
from torch import Tensor

_PLASTIC_STEPS = (0.7548776662, 0.5698402910)
"""Multiples of these fill a square as evenly as those of the golden ratio fill a line."""


def thinned(count: int, most: int, device: torch.device) -> Tensor:
    """Return at most `most` of `count` indices, evenly spread and out of step with any row length."""
    if count <= most:
        return torch.arange(count, device=device)
    index = torch.arange(most, dtype=torch.float64)
    return ((index + index * (5**0.5 - 1) / 2 % 1) * (count / most)).long().to(device)


def few_of(rows: Tensor, most: int) -> Tensor:
    return rows if len(rows) <= most else rows[thinned(len(rows), most, rows.device)]


def pooled(samples: list[Tensor], weights: list[float], count: int) -> Tensor:
    """Return about `count` rows drawn evenly from each sample, in proportion to its weight."""
    parts = []
    for rows, weight in zip(samples, weights, strict=True):
        wanted = max(1, round(weight * count))
        repeats = math.ceil(wanted / len(rows))
        parts.append(rows[thinned(repeats * len(rows), wanted, rows.device) % len(rows)])
    return torch.cat(parts)


def drawn(count: int, wanted: int, generator: torch.Generator, device: torch.device) -> Tensor:
    """Return one random index from each of `wanted` equal stretches of `count`.

    Only two numbers are drawn on the host, so a GPU need not wait for an upload.
    """
    stride, offset = torch.randint(count, (2,), generator=generator).tolist()
    index = torch.arange(wanted, device=device)
    return (index * count + (index * index * stride + offset) % count) // wanted


def places(index: Tensor, width: int) -> Tensor:
    """Return the `(N, 2)` rows and columns of flat indices. torch's own function takes a quarter second to load."""
    return torch.stack([index // width, index % width], 1)


def scattered(weights: Tensor, count: int) -> Tensor:
    """Return `(count, 2)` points in the unit square, down then across, as dense as `(h, w)` weights. None is random."""
    device, weights, index = weights.device, weights.cpu().double(), torch.arange(count, dtype=torch.float64)
    total = weights.flatten().cumsum(0)
    cells = torch.searchsorted(total, (index + 0.5) / count * total[-1]).clamp(max=len(total) - 1)
    within = index[:, None] * torch.tensor(_PLASTIC_STEPS, dtype=torch.float64) % 1
    corners = places(cells, weights.shape[1])
    return ((corners + 0.01 + 0.98 * within) / torch.tensor(weights.shape)).float().to(device)
