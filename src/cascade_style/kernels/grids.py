"""Apply grids of 3×4 affine colour maps to a picture of any size, and carry a gradient back to the grids.

Grids are `(regions, rows, columns, bins, 3, 4)`, read trilinearly at a pixel's place and brightness. Regions are
blended by `(h, w, regions, 4)` coefficients, read bilinearly, that give each one's weight as an affine function of the
colour.
"""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from .buffers import empty
from .launch import Floats, helper, kernel, share

Shape = tuple[int, int, int, int, int, int, int, int]
_PARTIAL_SUMS = 4


@helper
def _between(at: float, count: int) -> tuple[int, int, np.float32]:
    at = min(max(at, 0.0), count - 1.0)
    return int(at), min(int(at) + 1, count - 1), np.float32(at - int(at))


@helper
def _dot(values: Floats, at: int, r: np.float32, g: np.float32, b: np.float32) -> np.float32:
    i, one = np.uintp(at), np.uintp(1)  # Unsigned indices spare numba the test for negative ones.
    return (values[i] * r + values[i + one] * g) + (values[i + one + one] * b + values[i + one + one + one])


@helper
def _rows(
    start: int,
    stop: int,
    pixels: Floats,
    grids: Floats,
    blend: Floats,
    out: Floats,
    weights: Floats,
    shape: Shape,
    back: bool,
) -> None:
    """Going `back`, `out` holds the picture's gradient and `grids` gathers theirs."""
    height, width, regions, rows, columns, bins, blend_rows, blend_columns = shape
    zero, one = np.float32(0), np.float32(1)
    for y in range(start, stop):
        y0, y1, fy = _between((y + 0.5) * rows / height - 0.5, rows)
        v0, v1, fv = _between((y + 0.5) * blend_rows / height - 0.5, blend_rows)
        for x in range(width):
            at = 3 * (y * width + x)
            r, g, b = pixels[at], pixels[at + 1], pixels[at + 2]
            x0, x1, fx = _between((x + 0.5) * (columns / width) - 0.5, columns)
            u0, u1, fu = _between((x + 0.5) * (blend_columns / width) - 0.5, blend_columns)
            z0, z1, fz = _between((0.299 * r + 0.587 * g + 0.114 * b) * (bins - 1), bins)
            total = weights[0] = one
            if regions > 1:
                total = zero
                for k in range(regions):
                    a, c = 4 * (v0 * blend_columns * regions + k), 4 * (v1 * blend_columns * regions + k)
                    left, right = 4 * regions * u0, 4 * regions * u1
                    upper = _dot(blend, a + left, r, g, b) * (one - fu) + _dot(blend, a + right, r, g, b) * fu
                    lower = _dot(blend, c + left, r, g, b) * (one - fu) + _dot(blend, c + right, r, g, b) * fu
                    weights[k] = max(zero, upper * (one - fv) + lower * fv - np.float32(0.01))
                    total += weights[k]
            red, green, blue = (out[at], out[at + 1], out[at + 2]) if back else (zero, zero, zero)
            for k in range(regions):
                if weights[k] <= 0:
                    continue
                for corner in range(8 if bins > 1 else 4):
                    row, wy = (y1, fy) if corner & 1 else (y0, one - fy)
                    column, wx = (x1, fx) if corner & 2 else (x0, one - fx)
                    level, wz = (z1, fz) if corner & 4 else (z0, one - fz)
                    cell = 12 * (((k * rows + row) * columns + column) * bins + level)
                    w = wy * wx * wz * weights[k] / total
                    if back:
                        for channel, push in enumerate((w * red, w * green, w * blue)):
                            for i, value in enumerate((r, g, b, one)):
                                grids[np.uintp(cell + 4 * channel + i)] += push * value
                    else:
                        red += w * _dot(grids, cell, r, g, b)
                        green += w * _dot(grids, cell + 4, r, g, b)
                        blue += w * _dot(grids, cell + 8, r, g, b)
            if not back:
                out[at], out[at + 1], out[at + 2] = r + red, g + green, b + blue


@kernel
def _slice(
    workers: int,
    pixels: Floats,
    grids: Floats,
    blend: Floats,
    out: Floats,
    weights: Floats,
    shape: Shape,
    parts: int,
    back: bool,
) -> None:
    for part in prange(parts):
        start, stop = share(shape[0], part, parts)
        mine = grids[part * (len(grids) // parts) if back else 0 :]
        _rows(start, stop, pixels, mine, blend, out, weights[part * (len(weights) // parts) :], shape, back)


def _run(pixels: Tensor, grids: Tensor, blend: Tensor, out: Tensor, parts: int, back: bool) -> None:
    shape = (*pixels.shape[:2], *grids.shape[-6:-2], *blend.shape[:2])
    _slice(pixels, grids, blend, out, torch.empty(parts, shape[2] + 32), shape, parts, back)


def apply_grids(pixels: Tensor, grids: Tensor, blend: Tensor) -> Tensor:
    """Return `(H, W, 3)` pixels plus what the grids make of them, so that grids of zeros change nothing."""
    out = empty(*pixels.shape)
    _run(pixels, grids, blend, out, torch.get_num_threads(), False)
    return out


def grids_gradient(gradient: Tensor, pixels: Tensor, shape: torch.Size, blend: Tensor) -> Tensor:
    sums = torch.zeros(_PARTIAL_SUMS, *shape)
    _run(pixels, sums, blend, gradient, _PARTIAL_SUMS, True)
    return sums.sum(0)
