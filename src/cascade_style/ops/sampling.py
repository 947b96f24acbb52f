"""Choose a few of many positions."""

import math

import torch
from torch import Tensor


def thinned(count: int, most: int, device: torch.device) -> Tensor:
    """Return at most `most` of `count` indices, evenly spread and out of step with any row length."""
    if count <= most:
        return torch.arange(count, device=device)
    index = torch.arange(most, dtype=torch.float64)
    return ((index + index * (5**0.5 - 1) / 2 % 1) * (count / most)).long().to(device)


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
