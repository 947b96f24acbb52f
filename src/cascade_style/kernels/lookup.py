"""Pass colours through a curve for each channel, and then through a 3D table by tetrahedral interpolation."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from .buffers import empty
from .launch import Floats, helper, kernel, share


@helper
def _cell(value: np.float32, count: int) -> tuple[np.uintp, np.float32]:
    """Return the step of `count` points that a value from 0 to 1 lies in, and how far along it."""
    value = value if value > np.float32(0) else np.float32(0)  # This also takes NaN to 0.
    at = (value if value < np.float32(1) else np.float32(1)) * np.float32(count - 1)
    low = min(np.int32(at), np.int32(count - 2))
    return np.uintp(low), at - np.float32(low)


@helper
def _curved(value: np.float32, curves: Floats, channel: int, points: int) -> np.float32:
    low, along = _cell(value, points)
    at = np.uintp(channel * points) + low
    return curves[at] + along * (curves[at + np.uintp(1)] - curves[at])


@helper
def _colors(start: int, stop: int, colors: Floats, table: Floats, side: int, curves: Floats, out: Floats) -> None:
    points, one, two = len(curves) // 3, np.uintp(1), np.uintp(2)
    red, green, blue = np.uintp(3), np.uintp(3 * side), np.uintp(3 * side * side)
    for index in range(start, stop):
        at = np.uintp(3 * index)
        r, g, b = colors[at], colors[at + one], colors[at + two]
        if points:
            r, g, b = _curved(r, curves, 0, points), _curved(g, curves, 1, points), _curved(b, curves, 2, points)
        (i, r), (j, g), (k, b) = _cell(r, side), _cell(g, side), _cell(b, side)
        # The path from the cell's darkest corner to its lightest goes along the axes in the order of the fractions.
        # That order is worked out by arithmetic, as grain would make every branch a guess.
        rg, gb, rb = np.uintp(r >= g), np.uintp(g >= b), np.uintp(r >= b)
        high, low = (r if r > g else g), (r if r < g else g)
        most, least = (high if high > b else b), (low if low < b else b)
        middle = r + g + b - most - least
        first = i * red + j * green + k * blue
        last = first + red + green + blue
        second = first + rg * rb * red + (one - rg) * gb * green + (one - rb) * (one - gb) * blue
        third = last - (one - rg) * (one - rb) * red - rg * (one - gb) * green - rb * gb * blue
        w0, w1, w2 = np.float32(1) - most, most - middle, middle - least
        for c in (np.uintp(0), one, two):
            out[at + c] = (
                w0 * table[first + c] + w1 * table[second + c] + w2 * table[third + c] + least * table[last + c]
            )


@kernel
def _look_up(workers: int, colors: Floats, table: Floats, side: int, curves: Floats, out: Floats) -> None:
    for worker in prange(workers):
        start, stop = share(len(colors) // 3, worker, workers)
        _colors(start, stop, colors, table, side, curves, out)


def look_up(colors: Tensor, table: Tensor, curves: Tensor | None) -> Tensor:
    """Return `(N, 3)` colours, given a `(blue, green, red, 3)` table and `(3, points)` curves."""
    out = empty(*colors.shape)
    _look_up(colors, table, len(table), torch.empty(0) if curves is None else curves, out)
    return out
