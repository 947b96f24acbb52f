"""Feature maps as rows of vectors, and products of those. On the CPU they are compiled, with gradients of their own."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import torch
from torch import Tensor

from ..kernels import products
from ..kernels.buffers import empty
from ..kernels.dispatch import compiled
from ..kernels.simd import WIDTH

_CHUNK = 2**20
"""Floats that stay in the cache between one operation and the next."""


def as_rows(features: Tensor) -> Tensor:
    """View `(C, H, W)` as `(H·W, C)`. Features stored channels last are not copied."""
    return features.permute(1, 2, 0).flatten(0, 1)


def as_map(rows: Tensor, like: Tensor) -> Tensor:
    """Undo `as_rows`, with the height and width of `like`."""
    return rows.unflatten(0, like.shape[-2:]).permute(2, 0, 1)


def blank(like: Tensor, *shape: int) -> Tensor:
    """Return an uninitialised tensor on the same device. On the CPU its memory is recycled between steps."""
    return empty(*shape) if compiled(like) else like.new_empty(shape)


def _compiled(rows: Tensor, width: int) -> bool:
    return compiled(rows) and width % WIDTH == 0 and len(rows) > 0


def affine(rows: Tensor, matrix: Tensor, bias: Tensor) -> Tensor:
    """Return `rows @ matrix + bias`."""
    learning = torch.is_grad_enabled() and any(x.requires_grad for x in (rows, matrix, bias))
    if _compiled(rows, matrix.shape[1]) and not learning:
        return products.affine(rows, matrix, bias)
    return torch.addmm(bias, rows, matrix)


class _Sums(torch.autograd.Function):
    """One product in each direction, where autograd would take two on the way back."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> tuple[Tensor, Tensor]:
        ctx.save_for_backward(rows)
        return products.moment_sums(rows) if _compiled(rows, rows.shape[1]) else (rows.sum(0), rows.T @ rows)

    @staticmethod
    def backward(ctx: Any, first: Tensor, second: Tensor) -> Tensor:
        return affine(ctx.saved_tensors[0], second + second.T, first)


def moment_sums(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Return `rows.sum(0)` and `rows.T @ rows`."""
    return _Sums.apply(rows)


class _GroupSums(torch.autograd.Function):
    """Rows are picked out a few at a time, so that no copy of them all is held."""

    @staticmethod
    def _chunks(rows: Tensor, group: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        for chunk in group.split(_CHUNK // rows.shape[1] if compiled(rows) else len(rows)):
            yield chunk, torch.index_select(rows, 0, chunk, out=blank(rows, len(chunk), rows.shape[1]))

    @staticmethod
    def forward(ctx: Any, rows: Tensor, rest: Tensor, *groups: Tensor) -> tuple[Tensor, ...]:
        ctx.save_for_backward(rows, rest, *groups)
        parts = (zip(*(moment_sums(x) for _, x in _GroupSums._chunks(rows, group)), strict=True) for group in groups)
        return tuple(reduce(torch.add, each) for part in parts for each in part)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        rows, rest, *groups = ctx.saved_tensors
        out = blank(rows, *rows.shape).index_fill_(0, rest, 0)
        for group, first, second in zip(groups, gradients[::2], gradients[1::2], strict=True):
            for chunk, x in _GroupSums._chunks(rows, group):
                out.index_copy_(0, chunk, affine(x, second + second.T, first))
        return out, None, *[None] * len(groups)


def group_sums(rows: Tensor, groups: list[Tensor], rest: Tensor) -> tuple[Tensor, ...]:
    """Return the two `moment_sums` of each group of indices in turn. They and the rest hold every row once."""
    return _GroupSums.apply(rows, rest, *groups)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a, b)
        return products.affine(a, b, b.new_zeros(b.shape[1]))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (a, b), (for_a, for_b) = ctx.saved_tensors, ctx.needs_input_grad
        return product(gradient, b.T) if for_a else None, product(gradient.T, a).T if for_b else None


def product(a: Tensor, b: Tensor) -> Tensor:
    """Return `a @ b`."""
    return _Product.apply(a, b) if _compiled(a, WIDTH) else a @ b


def cosines(a: Tensor, b: Tensor) -> Tensor:
    """Return the cosine between each row of `a` and each of `b`."""
    ours = (a.square().sum(1) + 1e-12).rsqrt()
    theirs = ours if b is a else (b.square().sum(1) + 1e-12).rsqrt()
    return (_Pairs.apply(a) if b is a else product(a, b.T)) * ours[:, None] * theirs


class _Pairs(torch.autograd.Function):
    """`rows @ rows.T`, with one product on the way back."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> Tensor:
        ctx.save_for_backward(rows)
        return product(rows, rows.T)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return product(gradient + gradient.T, ctx.saved_tensors[0])


class _GramDeviation(torch.autograd.Function):
    """The matrix may be millions of numbers, so it is worked on in place."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, goal: Tensor) -> Tensor:
        difference = product(rows.T, rows).sub_(goal)
        total = difference.abs().mean()
        ctx.save_for_backward(rows, difference.sign_())
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        rows, signs = ctx.saved_tensors
        return product(rows, signs) * (2 * gradient / signs.numel()), None


def gram_deviation(rows: Tensor, goal: Tensor) -> Tensor:
    """Return the mean absolute difference between `rows.T @ rows` and a constant, symmetric goal."""
    return _GramDeviation.apply(rows, goal)


class _SquaredDistance(torch.autograd.Function):
    """Fewer passes over memory than autograd would take."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, goal: Tensor) -> Tensor:
        difference = x - goal
        ctx.save_for_backward(difference)
        return difference.square().sum()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.saved_tensors[0] * (2 * gradient), None


def squared_distance(x: Tensor, goal: Tensor) -> Tensor:
    """Return the sum of squared differences from a constant goal."""
    return _SquaredDistance.apply(x, goal)


def lengths(x: Tensor) -> Tensor:
    """Return the `(1, H, W)` length of each position of a map."""
    return x.square().sum(0, keepdim=True).sqrt()


def with_lengths(x: Tensor, wanted: Tensor) -> Tensor:
    return x * (wanted / (lengths(x) + 1e-6))
