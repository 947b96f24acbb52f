"""One sweep of PatchMatch (Barnes et al. 2009).

It reads the last sweep's field, so threads cannot change the result.
"""

import torch
from numba import prange
from torch import Tensor

from .launch import Floats, helper, kernel, share
from .simd import WIDTH, load, splat, total

Shape = tuple[int, int, int, int, int, int]


@helper
def _likeness(a: Floats, b: Floats, y: int, x: int, v: int, u: int, shape: Shape) -> float:
    """Return the mean product over the part of the two patches that lies inside both maps."""
    height, width, b_height, b_width, channels, half = shape
    up = min(half, y, v)
    down = min(half, height - 1 - y, b_height - 1 - v)
    left = min(half, x, u)
    right = min(half, width - 1 - x, b_width - 1 - u)
    summed = splat(0)
    for row in range(-up, down + 1):
        ours, theirs = ((y + row) * width + x - left) * channels, ((v + row) * b_width + u - left) * channels
        for at in range(0, (left + right + 1) * channels, WIDTH):
            summed = summed + load(a, ours + at) * load(b, theirs + at)
    return total(summed) / ((up + down + 1) * (left + right + 1))


@helper
def _rows(
    start: int,
    stop: int,
    a: Floats,
    b: Floats,
    bias: Floats,
    field: Floats,
    jumps: Floats,
    out: Floats,
    shape: Shape,
    distance: int,
) -> None:
    height, width, b_height, b_width, _, _ = shape
    tries = len(jumps) // (2 * height * width)
    for y in range(start, stop):
        for x in range(width):
            here = y * width + x
            best_v, best_u = int(field[2 * here]), int(field[2 * here + 1])
            best = _likeness(a, b, y, x, best_v, best_u, shape) + bias[best_v * b_width + best_u]
            for candidate in range(8 + tries):
                if candidate < 8:  # What a neighbour, far or adjacent, has found.
                    step = (distance if candidate < 4 else 1) * (1 - 2 * (candidate & 1))
                    j, i = (
                        (min(max(y + step, 0), height - 1), x)
                        if candidate & 2
                        else (y, min(max(x + step, 0), width - 1))
                    )
                    v, u = int(field[2 * (j * width + i)]) + y - j, int(field[2 * (j * width + i) + 1]) + x - i
                else:
                    at = 2 * (here * tries + candidate - 8)
                    v, u = best_v + int(jumps[at]), best_u + int(jumps[at + 1])
                if 0 <= v < b_height and 0 <= u < b_width and (v != best_v or u != best_u):
                    score = _likeness(a, b, y, x, v, u, shape) + bias[v * b_width + u]
                    if score > best:
                        best, best_v, best_u = score, v, u
            out[2 * here], out[2 * here + 1] = best_v, best_u


@kernel
def _sweep(
    workers: int,
    a: Floats,
    b: Floats,
    bias: Floats,
    field: Floats,
    jumps: Floats,
    out: Floats,
    shape: Shape,
    distance: int,
) -> None:
    for worker in prange(workers):
        start, stop = share(shape[0], worker, workers)
        _rows(start, stop, a, b, bias, field, jumps, out, shape, distance)


def sweep(a: Tensor, b: Tensor, bias: Tensor, field: Tensor, jumps: Tensor, side: int, distance: int) -> Tensor:
    """Improve an `(H, W, 2)` field from `a` into `b`, both `(H, W, C)`, trying neighbours and `(H, W, K, 2)` jumps."""
    assert a.shape[2] == b.shape[2] and a.shape[2] % WIDTH == 0
    out = torch.empty(field.shape)
    _sweep(a, b, bias, field.float().contiguous(), jumps, out, (*a.shape[:2], *b.shape, side // 2), distance)
    return out.long()
