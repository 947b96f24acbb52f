"""PatchMatch on pixels, for patches on a sparse grid, and the vote that pastes them (Wexler et al. 2007).

Pictures are flat `(H, W, 8)` arrays, and a patch is named by the index of its top left pixel.
"""

from typing import NamedTuple

import numpy as np
import torch
from numba import prange
from numpy.typing import NDArray
from torch import Tensor

from .launch import Floats, helper, kernel
from .simd import WIDTH, load, splat, total

SIDE, CHANNELS = 8, 8
BARRED = 1e9
Integers = NDArray[np.int32]
_BANDS = 8  # Fixed, so that the result does not depend on the number of threads.
_JUMPS = (1, 1, 2, 4, 12)
_COHERENCE = 0.9
"""The factor on the cost of carrying on a neighbour's patch, so that whole strokes are copied."""
_NOISE = 1e-4
"""The least error. Among patches that all fit, the penalties then decide."""


class Places(NamedTuple):
    """Where the patches go, and the widths of the picture and of the source."""

    rows: Tensor
    columns: Tensor
    width: int
    source_width: int


@helper
def _error(picture: Floats, source: Floats, here: int, there: int, width: int, source_width: int) -> float:
    summed = splat(0)
    for row in range(SIDE):
        ours, theirs = (here + row * width) * CHANNELS, (there + row * source_width) * CHANNELS
        for at in range(0, SIDE * CHANNELS, WIDTH):
            difference = load(picture, ours + at) - load(source, theirs + at)
            summed = summed + difference * difference
    return total(summed) / SIDE**2 + _NOISE


@helper
def _misfit(queries: Floats, keys: Floats, query: int, key: int, depth: int) -> float:
    summed = splat(0)
    for at in range(0, depth, WIDTH):
        summed = summed + load(queries, query * depth + at) * load(keys, key * depth + at)
    return max(0.0, total(summed))


@kernel
def _sweep(
    workers: int,
    picture: Floats,
    source: Floats,
    penalties: Floats,
    rows: Integers,
    columns: Integers,
    width: int,
    source_width: int,
    queries: Floats,
    keys: Floats,
    our_cells: Integers,
    their_cells: Integers,
    depth: int,
    before: Integers,
    field: Integers,
    turn: int,
) -> None:
    across = len(columns)
    for band in prange(_BANDS):
        low, high = len(rows) * np.int64(band) // _BANDS, len(rows) * (np.int64(band) + 1) // _BANDS
        state = np.int64(band) * 7919 + turn * 104729 + 1
        for count in range((high - low) * across):
            at = high * across - 1 - count if turn & 1 else low * across + count
            y, x = at // across, at % across
            best, least = np.int64(field[at]), np.inf
            for candidate in range(6 + len(_JUMPS)):
                there, factor = best, 1.0
                if 1 <= candidate <= 4:
                    v, u = y + (candidate == 1) - (candidate == 2), x + (candidate == 3) - (candidate == 4)
                    if not (0 <= v < len(rows) and 0 <= u < across):
                        continue
                    theirs = field[v * across + u] if low <= v < high else before[v * across + u]
                    there, factor = theirs + (rows[y] - rows[v]) * source_width + columns[x] - columns[u], _COHERENCE
                elif candidate:
                    state = state * 48271 % 2147483647  # Park and Miller's generator.
                    there = state % len(penalties)
                    if candidate > 5:
                        reach = _JUMPS[candidate - 6]
                        down, right = state % (2 * reach + 1) - reach, (state >> 12) % (2 * reach + 1) - reach
                        there = best + down * source_width + right
                if 0 <= there < len(penalties) and penalties[there] < BARRED / 2:
                    factor *= 1 + penalties[there] + _misfit(queries, keys, our_cells[at], their_cells[there], depth)
                    cost = factor * _error(picture, source, rows[y] * width + columns[x], there, width, source_width)
                    if cost < least:
                        best, least = there, cost
            field[at] = best


@kernel
def _vote(
    workers: int,
    colors: Floats,
    rows: Integers,
    columns: Integers,
    width: int,
    source_width: int,
    field: Integers,
    window: Floats,
    out: Floats,
    uses: Floats,
) -> None:
    for plane in prange(2):  # One thread pastes while another counts.
        for at in range(len(field)):
            corner = rows[at // len(columns)] * width + columns[at % len(columns)]
            for row in range(SIDE):
                for column in range(SIDE):
                    here, there = 4 * (corner + row * width + column), field[at] + row * source_width + column
                    if plane:
                        uses[there] += 1
                        continue
                    weight = window[row] * window[column]
                    for channel in range(3):
                        out[here + channel] += weight * colors[3 * there + channel]
                    out[here + 3] += weight


def sweep(
    picture: Tensor,
    source: Tensor,
    penalties: Tensor,
    places: Places,
    guides: tuple[Tensor, Tensor, Tensor, Tensor],
    field: Tensor,
    turn: int,
) -> None:
    """Improve a field in place. A patch costs its squared error, times 1 + its penalty + its misfit.

    `guides` are two tables of vectors, and the row of each for every place and patch. Their product is the misfit.
    A patch that does not lie whole in the source must be `BARRED`.
    """
    queries, keys = (torch.nn.functional.pad(x, (0, -x.shape[1] % WIDTH)).contiguous() for x in guides[:2])
    _sweep(picture, source, penalties, *places, queries, keys, *guides[2:], keys.shape[1], field.clone(), field, turn)


def vote(colors: Tensor, places: Places, field: Tensor) -> tuple[Tensor, Tensor]:
    """Return `(H, W, 3)`, the patches of `(N, 3)` colours blended under a window, and how often each pixel served."""
    out, uses = torch.zeros(int(places.rows[-1]) + SIDE, places.width, 4), torch.zeros(len(colors))
    window = torch.sin((torch.arange(SIDE) + 0.5) * torch.pi / SIDE).square()
    _vote(colors, *places, field, window, out, uses)
    return out[..., :3] / out[..., 3:], uses
