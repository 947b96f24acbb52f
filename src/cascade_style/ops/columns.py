"""Hypercolumns (Hariharan et al. 2015): several layers on one grid, and cosines between their vectors."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .resample import Size, batched, resize, size_of
from .rows import blank

_TINY = 1e-6


def turned(x: Tensor, turn: int) -> Tensor:
    """Return a map in one of its eight positions: as it is, mirrored, upside down, both, and then those transposed."""
    x = x.transpose(1, 2) if turn & 4 else x
    return x.flip([dim for dim, bit in ((2, 1), (1, 2)) if turn & bit]) if turn & 3 else x


class _Pooled(torch.autograd.Function):
    """Average pooling whose gradient is written once, into a recycled buffer."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, factor: int) -> Tensor:
        ctx.size, ctx.factor = size_of(x), factor
        return F.avg_pool2d(batched(x), factor)[0]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (channels, rows, columns), factor = gradient.shape, ctx.factor
        out = blank(gradient, *ctx.size, channels)
        out[rows * factor :], out[:, columns * factor :] = 0, 0
        cells = out[: rows * factor, : columns * factor].unflatten(1, (columns, factor)).unflatten(0, (rows, factor))
        cells.copy_((gradient.permute(1, 2, 0) / factor**2)[:, None, :, None])
        return out.permute(2, 0, 1), None


def on_grid(x: Tensor, size: Size) -> Tensor:
    """Bring a layer to the grid of another: a finer one by averaging, and a coarser one by interpolation."""
    factor = x.shape[1] // size[0]
    return _Pooled.apply(x, factor) if factor > 1 else resize(x, size, "bilinear")


def _inverse_lengths(parts: Sequence[Tensor], weights: Sequence[float]) -> Tensor:
    squares = [torch.linalg.vector_norm(x, dim=1).square() * weight for x, weight in zip(parts, weights, strict=True)]
    return (torch.stack(squares).sum(0) + _TINY).rsqrt()


class _Agreement(torch.autograd.Function):
    """Fewer passes over memory than autograd would take, for rows that come in parts, each with a weight in the length.

    The parts are never joined: at a megapixel, each copy of a hypercolumn's layers is 700 MB.
    """

    @staticmethod
    def forward(
        ctx: Any, goals: Sequence[Tensor], weights: Sequence[float], centre: Tensor | None, *parts: Tensor
    ) -> Tensor:
        if centre is not None:
            parts = tuple(torch.sub(x, centre, out=blank(x, *x.shape)) for x in parts)
        inverse = _inverse_lengths(parts, weights)
        dots = (torch.mul(x, goal, out=blank(x, *x.shape)).sum(1) for x, goal in zip(parts, goals, strict=True))
        agreement = inverse * sum(dots)
        ctx.weights = weights
        ctx.save_for_backward(inverse, agreement, *goals, *parts)
        return agreement.mean()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inverse, agreement, *saved = ctx.saved_tensors
        scale = (inverse * gradient / len(inverse))[:, None]
        along, count = -scale * (agreement * inverse)[:, None], len(ctx.weights)
        found = [
            torch.mul(goal, scale, out=blank(x, *x.shape)).addcmul_(x, along * weight)
            for goal, x, weight in zip(saved[:count], saved[count:], ctx.weights, strict=True)
        ]
        return None, None, None, *found


def agreement(rows: Tensor, centre: Tensor, goals: Tensor) -> Tensor:
    """Return the mean over `(N, C)` rows of goal · (row − centre) / ‖row − centre‖. Only the rows take a gradient.

    For unit goals that is the mean cosine; a longer goal counts for more.

    >>> round(float(agreement(torch.tensor([[3.0, 0], [0, 2]]), torch.zeros(2), torch.tensor([[1.0, 0], [1, 0]]))), 3)
    0.5
    """
    return _Agreement.apply([goals], [1.0], centre, rows)


def stacked_cosine(layers: Sequence[Tensor], chosen: Tensor) -> Callable[[Sequence[Tensor]], Tensor]:
    """Return the function that gives hypercolumns' mean cosine with the chosen, each `(N, C)` layer over its width."""
    goals, weights = [x[chosen] for x in layers], [1 / x.shape[1] ** 2 for x in layers]
    inverse = _inverse_lengths(goals, weights)[:, None]
    for goal, weight in zip(goals, weights, strict=True):
        goal.mul_(inverse * weight)
    return lambda parts: _Agreement.apply(goals, weights, None, *parts)
