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


class _Agreement(torch.autograd.Function):
    """Fewer passes over memory than autograd would take."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, centre: Tensor, goals: Tensor) -> Tensor:
        rows = torch.sub(rows, centre, out=blank(rows, *rows.shape))
        inverse = (torch.linalg.vector_norm(rows, dim=1).square() + _TINY).rsqrt()
        agreement = torch.mul(rows, goals, out=blank(rows, *rows.shape)).sum(1) * inverse
        ctx.save_for_backward(rows, goals, inverse, agreement)
        return agreement.mean()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        rows, goals, inverse, agreement = ctx.saved_tensors
        scale = (inverse * gradient / len(rows))[:, None]
        out = torch.mul(goals, scale, out=blank(rows, *rows.shape))
        return out.addcmul_(rows, -scale * (agreement * inverse)[:, None]), None, None


def agreement(rows: Tensor, centre: Tensor, goals: Tensor) -> Tensor:
    """Return the mean over `(N, C)` rows of goal · (row − centre) / ‖row − centre‖. Only the rows take a gradient.

    For unit goals that is the mean cosine; a longer goal counts for more.

    >>> round(float(agreement(torch.tensor([[3.0, 0], [0, 2]]), torch.zeros(2), torch.tensor([[1.0, 0], [1, 0]]))), 3)
    0.5
    """
    return _Agreement.apply(rows, centre, goals)


def _inverse_lengths(parts: Sequence[Tensor]) -> Tensor:
    squares = [(torch.linalg.vector_norm(x, dim=1) / x.shape[1]).square() for x in parts]
    return (torch.stack(squares).sum(0) + _TINY).rsqrt()


class _StackedCosine(torch.autograd.Function):
    """The layers are never joined: at a megapixel, each copy of them all is 700 MB."""

    @staticmethod
    def forward(ctx: Any, goals: Sequence[Tensor], theirs: Tensor, *parts: Tensor) -> Tensor:
        ours = _inverse_lengths(parts)
        dots = [
            torch.mul(x, goal, out=blank(x, *x.shape)).sum(1) / x.shape[1] ** 2
            for x, goal in zip(parts, goals, strict=True)
        ]
        cosines = torch.stack(dots).sum(0) * ours * theirs
        ctx.goals = goals
        ctx.save_for_backward(ours * theirs, -cosines * ours.square(), *parts)
        return cosines.mean()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        towards, along, *parts = ctx.saved_tensors
        found = []
        for x, goal in zip(parts, ctx.goals, strict=True):
            scale = gradient / (len(x) * x.shape[1] ** 2)
            out = torch.mul(goal, (scale * towards)[:, None], out=blank(x, *x.shape))
            found.append(out.addcmul_(x, (scale * along)[:, None]))
        return None, None, *found


def stacked_cosine(goals: Sequence[Tensor]) -> Callable[[Sequence[Tensor]], Tensor]:
    """Return the function that gives hypercolumns' mean cosine with these, each `(N, C)` layer over its width."""
    inverse = _inverse_lengths(goals)
    return lambda parts: _StackedCosine.apply(goals, inverse, *parts)
