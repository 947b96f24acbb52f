"""3×3 convolution as Winograd's F(4×4, 3×3) (Lavin and Gray 2016): a quarter of the multiplications.

Each 6×6 tile d becomes BᵀdB, each of its 36 points is multiplied by its own channel matrix GgGᵀ, and AᵀmA gives 4×4
outputs. A block of tiles goes through all three steps while it is in the cache. Padding, bias, ReLU and the ReLU's
gradient are part of the transforms.

With rounded weights, each tile's points are rounded to 16-bit integers too, in units of its own largest value.
"""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from .buffers import empty, lasting
from .launch import Floats, helper, kernel, share
from .products import multiply_pairs, multiply_panel
from .simd import WIDTH, larger, largest, load, splat, store, store_short, where_greater

_G = torch.tensor([[6.0, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_SKEW = 16  # Strides that are powers of two would fight over the same cache sets.
_NOTHING = torch.empty(0)
_RANGE = 2**14
_STEPS = (_RANGE / np.kron(*[[10, 10, 10, 6, 6, 10]] * 2)).astype(np.float32)
"""Integers to a unit at each point. The rows of Bᵀ magnify by at most those factors."""


def transform(weight: Tensor, reverse: bool = False) -> Tensor:
    """Turn `(out, in, 3, 3)` weights into `(out / WIDTH, 36, in, WIDTH)`. Reversed, they give the gradient."""
    weight, g = (weight.transpose(0, 1), _G.flip(1)) if reverse else (weight, _G)
    outputs, inputs = weight.shape[:2]
    taps = weight.flatten(2).unflatten(0, (-1, WIDTH)).permute(0, 3, 2, 1).contiguous().flatten(2)
    with lasting():
        return torch.matmul(torch.kron(g, g), taps, out=empty(outputs // WIDTH, 36, inputs * WIDTH))


def rounded(points: Tensor) -> Tensor:
    """Return transformed weights as pairs of 16-bit integers, small enough for no sum of products to pass 2³¹."""
    points = points.unflatten(2, (-1, WIDTH))
    sizes = points.abs()
    units = (sizes.sum(2, keepdim=True) / (2**31 / _RANGE - sizes.shape[2])).maximum(
        sizes.amax(2, keepdim=True) / 32767
    )
    shorts = torch.div(points, units.clamp_(min=1e-30), out=sizes).round_().short()
    pairs = torch.stack([shorts[:, :, 0::2], shorts[:, :, 1::2]], 4).view(torch.float32).squeeze(4)
    return torch.cat([pairs, units / torch.from_numpy(_STEPS)[:, None, None]], 2).flatten(2)


@helper
def _peak(x: Floats, shape: tuple[int, int, int], top: int, left: int) -> np.float32:
    """Return the largest magnitude that a tile reads."""
    height, width, channels = shape
    peak = splat(1e-30)
    for row in range(max(0, top - 1), min(height, top + 5)):
        first, last = row * width + max(0, left - 1), row * width + min(width, left + 5)
        for at in range(first * channels, last * channels, WIDTH):
            peak = larger(peak, load(x, at))
    return largest(peak)


@helper
def _spread_six(d: Floats, at: int, step: int, out: Floats, to: int, stride: int) -> None:
    """Apply Bᵀ to six vectors."""
    d0, d1, d2 = load(d, at), load(d, at + step), load(d, at + 2 * step)
    d3, d4, d5 = load(d, at + 3 * step), load(d, at + 4 * step), load(d, at + 5 * step)
    even, odd = d4 - splat(4) * d2, d3 - splat(4) * d1
    store(out, to, splat(4) * d0 + (even - d2))
    store(out, to + stride, even + odd)
    store(out, to + 2 * stride, even - odd)
    store(out, to + 3 * stride, d4 - d2 + splat(2) * (d3 - d1))
    store(out, to + 4 * stride, d4 - d2 - splat(2) * (d3 - d1))
    store(out, to + 5 * stride, d5 - splat(4) * d3 - odd)


@helper
def _gather_four(m: Floats, at: int, step: int) -> tuple[Any, Any, Any, Any]:
    """Apply Aᵀ to six vectors."""
    m1, m2, m3, m4 = load(m, at + step), load(m, at + 2 * step), load(m, at + 3 * step), load(m, at + 4 * step)
    return (
        load(m, at) + (m1 + m2) + (m3 + m4),
        (m1 - m2) + splat(2) * (m3 - m4),
        (m1 + m2) + splat(4) * (m3 + m4),
        (m1 - m2) + splat(8) * (m3 - m4) + load(m, at + 5 * step),
    )


@helper
def _read_tile(
    x: Floats,
    gate: Floats,
    shape: tuple[int, int, int],
    top: int,
    left: int,
    v: Floats,
    plane: int,
    tile: Floats,
    rounds: bool,
) -> np.float32:
    """Return the unit of the points that it writes."""
    height, width, channels = shape
    zero, unit = splat(0), _peak(x, shape, top, left) if rounds else np.float32(1)
    inverse = splat(np.float32(1) / unit)
    for channel in range(0, channels, WIDTH):
        for i in range(6):
            for j in range(6):
                row, column, value = top + i - 1, left + j - 1, zero
                if 0 <= row < height and 0 <= column < width:
                    at = (row * width + column) * channels + channel
                    value = where_greater(load(gate, at), zero, load(x, at), zero) if len(gate) else load(x, at)
                store(tile, (6 * i + j) * WIDTH, value)
            _spread_six(tile, 6 * i * WIDTH, WIDTH, tile, 6 * i * WIDTH, WIDTH)
        if rounds:
            for j in range(6):
                _spread_six(tile, j * WIDTH, 6 * WIDTH, tile, j * WIDTH, 6 * WIDTH)
            for point in range(36):
                store_short(v, point * plane + channel // 2, load(tile, point * WIDTH) * inverse * splat(_STEPS[point]))
        else:
            for j in range(6):
                _spread_six(tile, j * WIDTH, 6 * WIDTH, v, j * plane + channel, 6 * plane)
    return unit


@helper
def _write_tile(
    m: Floats,
    plane: int,
    bias: Floats,
    y: Floats,
    shape: tuple[int, int, int],
    top: int,
    left: int,
    tile: Floats,
    unit: np.float32,
) -> None:
    height, width, channels = shape
    zero = splat(0)
    for j in range(6):
        for i, value in enumerate(_gather_four(m, j * plane, 6 * plane)):
            store(tile, (6 * i + j) * WIDTH, value)
    for i in range(min(4, height - top)):
        for j, value in enumerate(_gather_four(tile, 6 * i * WIDTH, WIDTH)):
            value = value * splat(unit)
            if len(bias):
                value = value + load(bias, 0)
                value = where_greater(zero, value, zero, value)  # This way round, a NaN is passed on.
            if left + j < width:
                store(y, ((top + i) * width + left + j) * channels, value)


@helper
def _work(
    worker: int,
    workers: int,
    x: Floats,
    gate: Floats,
    u: Floats,
    bias: Floats,
    y: Floats,
    scratch: Floats,
    height: int,
    width: int,
    inputs: int,
    outputs: int,
    block: int,
) -> None:
    across = (width + 3) // 4
    panel_size = len(u) // (36 * outputs // WIDTH)
    rounds = panel_size < inputs * WIDTH
    tiles, row = across * ((height + 3) // 4), (inputs // 2 if rounds else inputs) + _SKEW
    v_plane, m_plane = block * row + _SKEW, block * WIDTH + _SKEW
    tile, m, v = scratch, scratch[36 * WIDTH :], scratch[36 * (WIDTH + m_plane) :]
    # With few tiles the time goes on reading the weights, so the workers share those out instead.
    by_tiles = tiles > block or outputs < workers * WIDTH
    start, stop = share(tiles, worker, workers) if by_tiles else (0, tiles)
    first_panel, last_panel = (0, outputs // WIDTH) if by_tiles else share(outputs // WIDTH, worker, workers)
    for first in range(start, stop, block):
        count = min(block, stop - first)
        for t in range(count):
            top, left = divmod(first + t, across)
            unit = _read_tile(x, gate, (height, width, inputs), 4 * top, 4 * left, v[t * row :], v_plane, tile, rounds)
            v[(t + 1) * row - 1] = unit
        for panel in range(first_panel, last_panel):
            for point in range(36):
                a, b, c = v[point * v_plane :], u[(panel * 36 + point) * panel_size :], m[point * m_plane :]
                if rounds:
                    multiply_pairs(a, row, 1, b, WIDTH, c, WIDTH, count, inputs // 2, False)
                else:
                    multiply_panel(a, row, 1, b, WIDTH, c, WIDTH, count, inputs, False)
            shift, out = bias[panel * WIDTH :], y[panel * WIDTH :]
            for t in range(count):
                top, left = divmod(first + t, across)
                _write_tile(
                    m[t * WIDTH :],
                    m_plane,
                    shift,
                    out,
                    (height, width, outputs),
                    4 * top,
                    4 * left,
                    tile,
                    v[(t + 1) * row - 1],
                )


@kernel
def _convolve(
    workers: int,
    x: Floats,
    gate: Floats,
    u: Floats,
    bias: Floats,
    y: Floats,
    scratch: Floats,
    height: int,
    width: int,
    inputs: int,
    outputs: int,
    block: int,
) -> None:
    for worker in prange(workers):
        mine = scratch[worker * (len(scratch) // workers) :]
        _work(np.intp(worker), workers, x, gate, u, bias, y, mine, height, width, inputs, outputs, block)


def _run(x: Tensor, gate: Tensor, points: Tensor, bias: Tensor) -> Tensor:
    (height, width, inputs), outputs = x.shape, len(points) * WIDTH
    # Small weights stay in the cache beside a small block; large ones are streamed, and want many tiles each time.
    block = 12 if inputs * outputs <= 64 * 64 else 48 if inputs * outputs <= 256 * 256 else 96
    scratch = empty(torch.get_num_threads(), 36 * (WIDTH + block * (WIDTH + inputs + _SKEW) + 2 * _SKEW))
    y = empty(height, width, outputs)
    _convolve(x, gate, points, bias, y, scratch, height, width, inputs, outputs, block)
    return y


def convolve_relu(x: Tensor, points: Tensor, bias: Tensor) -> Tensor:
    """Return ReLU(convolution + bias) of `(H, W, C)`, padded with zeros."""
    return _run(x, _NOTHING, points, bias)


def convolve_relu_gradient(gradient: Tensor, output: Tensor, reversed_points: Tensor) -> Tensor:
    """Carry a gradient back through `convolve_relu`, given the reversed transform of its weights."""
    return _run(gradient, output, reversed_points, _NOTHING)
