"""The first convolution, from RGB, with its ReLU. Three channels are too few for Winograd to pay."""

from numba import prange
from torch import Tensor

from .buffers import empty
from .launch import Floats, helper, kernel, share
from .simd import WIDTH, load, splat, spread, store, total, where_greater


@helper
def _forward_rows(start: int, stop: int, x: Floats, weight: Floats, bias: Floats, y: Floats, width: int) -> None:
    channels, line, zero = len(bias), 3 * (width + 2), splat(0)
    for row in range(start, stop):
        for column in range(width):
            at = row * line + 3 * column
            for c in range(0, channels, WIDTH):
                above, level, below = load(bias, c), zero, zero
                for k in range(9):
                    above = above + spread(x, at + k) * load(weight, k * channels + c)
                    level = level + spread(x, at + line + k) * load(weight, (9 + k) * channels + c)
                    below = below + spread(x, at + 2 * line + k) * load(weight, (18 + k) * channels + c)
                value = above + level + below
                store(y, (row * width + column) * channels + c, where_greater(zero, value, zero, value))


@kernel
def _forward(workers: int, x: Floats, weight: Floats, bias: Floats, y: Floats, height: int, width: int) -> None:
    for worker in prange(workers):
        start, stop = share(height, worker, workers)
        _forward_rows(start, stop, x, weight, bias, y, width)


def stem(padded: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Convolve `(H + 2, W + 2, 3)` with `(3, 3, 3, C)` weights (row, column, input, output), giving `(H, W, C)`."""
    height, width = padded.shape[0] - 2, padded.shape[1] - 2
    y = empty(height, width, len(bias))
    _forward(padded, weight, bias, y, height, width)
    return y


@helper
def _backward_rows(
    start: int, stop: int, gradient: Floats, y: Floats, weight: Floats, out: Floats, height: int, width: int
) -> None:
    channels, zero = len(weight) // 27, splat(0)
    for row in range(start, stop):
        for column in range(width + 2):
            red = green = blue = zero
            for c in range(0, channels, WIDTH):
                for tap in range(9):
                    i, j = row - tap // 3, column - tap % 3
                    if 0 <= i < height and 0 <= j < width:
                        at = (i * width + j) * channels + c
                        passed = where_greater(load(y, at), zero, load(gradient, at), zero)
                        red = red + passed * load(weight, 3 * tap * channels + c)
                        green = green + passed * load(weight, (3 * tap + 1) * channels + c)
                        blue = blue + passed * load(weight, (3 * tap + 2) * channels + c)
            to = 3 * (row * (width + 2) + column)
            out[to], out[to + 1], out[to + 2] = total(red), total(green), total(blue)


@kernel
def _backward(workers: int, gradient: Floats, y: Floats, weight: Floats, out: Floats, height: int, width: int) -> None:
    for worker in prange(workers):
        start, stop = share(height + 2, worker, workers)
        _backward_rows(start, stop, gradient, y, weight, out, height, width)


def stem_gradient(gradient: Tensor, output: Tensor, weight: Tensor) -> Tensor:
    """Carry a gradient back through `stem`, to its padded input."""
    height, width, _ = output.shape
    out = empty(height + 2, width + 2, 3)
    _backward(gradient, output, weight, out, height, width)
    return out
