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
def _mix(out: Floats, a: Floats, b: Floats, along: np.float32) -> None:
    for i in range(len(out)):
        out[i] = a[i] + along * (b[i] - a[i])


@helper
def _add(out: Floats, values: Floats, factor: np.float32) -> None:
    for i in range(len(values)):
        out[i] += factor * values[i]


@helper
def _row(pixels: Floats, maps: Floats, blend: Floats, out: Floats, weights: Floats, shape: Shape, back: bool) -> None:
    """Serve one row of pixels, from the maps and the blend at its height. `out` may be `pixels`, going forwards."""
    _, width, regions, _, columns, bins, _, blend_columns = shape
    zero, one = np.float32(0), np.float32(1)
    for x in range(width):
        at, second, third = np.uintp(3 * x), np.uintp(3 * x + 1), np.uintp(3 * x + 2)
        r, g, b = pixels[at], pixels[second], pixels[third]
        x0, x1, fx = _between((x + 0.5) * (columns / width) - 0.5, columns)
        z0, z1, fz = _between((0.299 * r + 0.587 * g + 0.114 * b) * (bins - 1), bins)
        total = weights[0] = one
        if regions > 1:
            (u0, u1, fu), total = _between((x + 0.5) * (blend_columns / width) - 0.5, blend_columns), zero
            for k in range(regions):
                left, right = _dot(blend, 4 * (u0 * regions + k), r, g, b), _dot(blend, 4 * (u1 * regions + k), r, g, b)
                weights[np.uintp(k)] = weight = max(zero, left + fu * (right - left) - np.float32(0.01))
                total += weight
        red, green, blue = (out[at], out[second], out[third]) if back else (zero, zero, zero)
        for k in range(regions):
            if weights[np.uintp(k)] <= 0:
                continue
            weight = weights[np.uintp(k)] / total
            for corner in range(4 if bins > 1 else 2):
                column, wx = (x1, fx) if corner & 1 else (x0, one - fx)
                level, wz = (z1, fz) if corner & 2 else (z0, one - fz)
                cell, w = 12 * ((k * columns + column) * bins + level), wx * wz * weight
                if back:
                    for channel, push in enumerate((w * red, w * green, w * blue)):
                        for i, value in enumerate((r, g, b, one)):
                            maps[np.uintp(cell + 4 * channel + i)] += push * value
                else:
                    red += w * _dot(maps, cell, r, g, b)
                    green += w * _dot(maps, cell + 4, r, g, b)
                    blue += w * _dot(maps, cell + 8, r, g, b)
        if not back:
            out[at], out[second], out[third] = r + red, g + green, b + blue


@helper
def _rows(
    start: int,
    stop: int,
    pixels: Floats,
    grids: Floats,
    blend: Floats,
    out: Floats,
    room: Floats,
    shape: Shape,
    back: bool,
) -> None:
    """Going `back`, `out` holds the picture's gradient and `grids` gathers theirs."""
    height, width, regions, rows, columns, bins, blend_rows, blend_columns = shape
    span, blend_span = 12 * columns * bins, 4 * blend_columns * regions
    maps, line, weights = (
        room[: regions * span],
        room[regions * span :][:blend_span],
        room[regions * span + blend_span :],
    )
    for y in range(start, stop):
        y0, y1, fy = _between((y + 0.5) * rows / height - 0.5, rows)
        if regions > 1:
            v0, v1, fv = _between((y + 0.5) * blend_rows / height - 0.5, blend_rows)
            _mix(line, blend[v0 * blend_span :], blend[v1 * blend_span :], fv)
        if back:
            maps[:] = 0
        for k in range(0 if back else regions):
            _mix(maps[k * span :][:span], grids[(k * rows + y0) * span :], grids[(k * rows + y1) * span :], fy)
        _row(pixels[3 * y * width :], maps, line, out[3 * y * width :], weights, shape, back)
        for k in range(regions if back else 0):
            _add(grids[(k * rows + y0) * span :], maps[k * span :][:span], np.float32(1) - fy)
            _add(grids[(k * rows + y1) * span :], maps[k * span :][:span], fy)


@kernel
def _slice(
    workers: int,
    pixels: Floats,
    grids: Floats,
    blend: Floats,
    out: Floats,
    room: Floats,
    shape: Shape,
    parts: int,
    back: bool,
) -> None:
    for part in prange(parts):
        start, stop = share(shape[0], part, parts)
        mine = grids[part * (len(grids) // parts) if back else 0 :]
        _rows(start, stop, pixels, mine, blend, out, room[part * (len(room) // parts) :], shape, back)


def _run(pixels: Tensor, grids: Tensor, blend: Tensor, out: Tensor, parts: int, back: bool) -> None:
    shape = (*pixels.shape[:2], *grids.shape[-6:-2], *blend.shape[:2])
    regions, _, columns, bins = grids.shape[-6:-2]
    room = torch.empty(parts, regions * (12 * columns * bins + 4 * blend.shape[1] + 1) + 32)
    _slice(pixels, grids, blend, out, room, shape, parts, back)


def apply_grids(pixels: Tensor, grids: Tensor, blend: Tensor, in_place: bool = False) -> Tensor:
    """Return `(H, W, 3)` pixels plus what the grids make of them, so that grids of zeros change nothing."""
    out = pixels if in_place else empty(*pixels.shape)
    _run(pixels, grids, blend, out, torch.get_num_threads(), False)
    return out


def grids_gradient(gradient: Tensor, pixels: Tensor, shape: torch.Size, blend: Tensor) -> Tensor:
    sums = torch.zeros(_PARTIAL_SUMS, *shape)
    _run(pixels, sums, blend, gradient, _PARTIAL_SUMS, True)
    return sums.sum(0)
