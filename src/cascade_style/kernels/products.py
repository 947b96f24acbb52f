"""Matrix products at the processor's peak, which torch's BLAS does not reach on every make of processor."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from numba import prange
from torch import Tensor

from .buffers import empty
from .launch import Floats, helper, kernel, share
from .simd import PAIRS, WIDTH, add_pairs, from_integers, load, splat, spread, store, where_greater

BLOCK = 96
"""Rows that are multiplied by one panel of columns while it is in the cache."""
_PARTIAL_SUMS = 16  # Fixed, so that the order of a sum does not depend on the number of threads.


def _multiplier(add_product: Callable[..., Any], finish: Callable[..., Any]) -> Callable[..., None]:
    @helper
    def multiply(
        a: Floats,
        a_row: int,
        a_step: int,
        b: Floats,
        b_step: int,
        c: Floats,
        c_row: int,
        rows: int,
        depth: int,
        add: bool,
    ) -> None:
        """Six rows are summed in registers. Past the end, the last row is computed again, which does no harm."""
        last = rows - 1
        for r0 in range(0, rows, 6):
            r1 = min(r0 + 1, last)
            r2 = min(r0 + 2, last)
            r3 = min(r0 + 3, last)
            r4 = min(r0 + 4, last)
            r5 = min(r0 + 5, last)
            c0 = c1 = c2 = c3 = c4 = c5 = splat(0)
            if add:
                c0, c1, c2 = load(c, r0 * c_row), load(c, r1 * c_row), load(c, r2 * c_row)
                c3, c4, c5 = load(c, r3 * c_row), load(c, r4 * c_row), load(c, r5 * c_row)
            for k in range(depth):
                column, at = load(b, k * b_step), k * a_step
                c0 = add_product(c0, spread(a, r0 * a_row + at), column)
                c1 = add_product(c1, spread(a, r1 * a_row + at), column)
                c2 = add_product(c2, spread(a, r2 * a_row + at), column)
                c3 = add_product(c3, spread(a, r3 * a_row + at), column)
                c4 = add_product(c4, spread(a, r4 * a_row + at), column)
                c5 = add_product(c5, spread(a, r5 * a_row + at), column)
            store(c, r0 * c_row, finish(c0, b, depth * b_step))
            store(c, r1 * c_row, finish(c1, b, depth * b_step))
            store(c, r2 * c_row, finish(c2, b, depth * b_step))
            store(c, r3 * c_row, finish(c3, b, depth * b_step))
            store(c, r4 * c_row, finish(c4, b, depth * b_step))
            store(c, r5 * c_row, finish(c5, b, depth * b_step))

    return multiply


multiply_panel = _multiplier(helper(lambda c, a, b: c + a * b), helper(lambda c, b, end: c))
"""Set or add to `c`, `(rows, WIDTH)`, the product of `a`, `(rows, depth)`, and `b`, `(depth, WIDTH)`."""
_in_units = helper(lambda c, b, end: from_integers(c) * load(b, end))
multiply_pairs = _multiplier(add_pairs, _in_units) if PAIRS else multiply_panel
"""Set `c` likewise, from pairs of 16-bit integers. One more row of `b` holds each column's unit, as a float."""


def panels(matrix: Tensor) -> Tensor:
    """Cut `(K, N)` into `(N / WIDTH, K, WIDTH)`, padded with zeros, so that each panel is read in order."""
    return F.pad(matrix, (0, -matrix.shape[1] % WIDTH)).unflatten(1, (-1, WIDTH)).transpose(0, 1).contiguous()


@helper
def _affine_rows(start: int, stop: int, a: Floats, b: Floats, bias: Floats, out: Floats, depth: int) -> None:
    width = len(bias)
    for first in range(start, stop, BLOCK):
        rows = min(BLOCK, stop - first)
        for column in range(0, width, WIDTH):
            c = out[first * width + column :]
            for row in range(rows):
                store(c, row * width, load(bias, column))
            multiply_panel(a[first * depth :], depth, 1, b[column * depth :], WIDTH, c, width, rows, depth, True)


@kernel
def _affine(workers: int, a: Floats, b: Floats, bias: Floats, out: Floats, depth: int) -> None:
    for worker in prange(workers):
        start, stop = share(len(a) // depth, worker, workers)
        _affine_rows(start, stop, a, b, bias, out, depth)


def affine(rows: Tensor, matrix: Tensor, bias: Tensor) -> Tensor:
    """Return `rows @ matrix + bias`."""
    width = matrix.shape[1]
    out = empty(len(rows), width + -width % WIDTH)
    _affine(rows.contiguous(), panels(matrix), F.pad(bias, (0, -width % WIDTH)), out, len(matrix))
    return out[:, :width]


@helper
def _add_moments(start: int, stop: int, rows: Floats, out: Floats, width: int) -> None:
    for first in range(start, stop, BLOCK):
        depth, block = min(BLOCK, stop - first), rows[first * width :]
        for column in range(0, width, WIDTH):
            # Only the blocks on and above the diagonal: the matrix is symmetric.
            multiply_panel(block, 1, width, block[column:], width, out[column:], width, column + WIDTH, depth, True)
            summed = splat(0)
            for row in range(depth):
                summed = summed + load(block, row * width + column)
            store(out, width * width + column, load(out, width * width + column) + summed)


@kernel
def _moments(workers: int, rows: Floats, out: Floats, width: int, parts: int) -> None:
    for part in prange(parts):
        start, stop = share(len(rows) // width, part, parts)
        _add_moments(start, stop, rows, out[part * (width + 1) * width :], width)


def moment_sums(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Return `rows.sum(0)` and `rows.T @ rows`, for a number of columns that `WIDTH` divides."""
    count, width = rows.shape
    parts = min(_PARTIAL_SUMS, 2 * (1 + count // (8 * width)))
    out = empty(parts, width + 1, width).zero_()
    _moments(rows.contiguous(), out, width, parts)
    sums = out.sum(0)
    return sums[-1], sums[:-1].triu() + sums[:-1].triu(1).T


@helper
def _best_rows(
    start: int, stop: int, queries: Floats, keys: Floats, bias: Floats, found: Floats, scratch: Floats, depth: int
) -> None:
    scores, best, where = scratch, scratch[BLOCK * WIDTH :], scratch[2 * BLOCK * WIDTH :]
    for first in range(start, stop, BLOCK):
        rows = min(BLOCK, stop - first)
        for at in range(0, rows * WIDTH, WIDTH):
            store(best, at, splat(-3e38))
            store(where, at, splat(0))
        for column in range(0, len(bias), WIDTH):
            a, b = queries[first * depth :], keys[column * depth :]
            multiply_panel(a, depth, 1, b, WIDTH, scores, WIDTH, rows, depth, False)
            for at in range(0, rows * WIDTH, WIDTH):
                new, old = load(scores, at) + load(bias, column), load(best, at)
                store(best, at, where_greater(new, old, new, old))
                store(where, at, where_greater(new, old, splat(column), load(where, at)))
        for row in range(rows):
            winner = row * WIDTH
            for at in range(winner, winner + WIDTH):
                winner = at if best[at] > best[winner] else winner
            found[2 * (first + row)] = best[winner]
            found[2 * (first + row) + 1] = where[winner] + winner % WIDTH


@kernel
def _best(
    workers: int, queries: Floats, keys: Floats, bias: Floats, found: Floats, scratch: Floats, depth: int
) -> None:
    for worker in prange(workers):
        start, stop = share(len(queries) // depth, worker, workers)
        _best_rows(start, stop, queries, keys, bias, found, scratch[worker * 3 * BLOCK * WIDTH :], depth)


def best_products(queries: Tensor, keys: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """Return `(queries @ keys.T + bias).max(1)` without storing the scores, for fewer than 2²⁴ keys."""
    found, scratch = torch.empty(len(queries), 2), empty(torch.get_num_threads(), 3, BLOCK, WIDTH)
    bias = F.pad(bias, (0, -len(keys) % WIDTH), value=-torch.inf)
    _best(queries.contiguous(), panels(keys.T), bias, found, scratch, keys.shape[1])
    return found[:, 0], found[:, 1].long()
