"""2×2 pooling of `(H, W, C)`, by maximum or mean. An odd last row or column is dropped, as torch does."""

from numba import prange
from torch import Tensor

from .buffers import empty
from .launch import Floats, helper, kernel, share
from .simd import WIDTH, load, splat, store, where_greater


@helper
def _pool_rows(
    start: int, stop: int, x: Floats, gradient: Floats, out: Floats, width: int, channels: int, largest: bool
) -> None:
    line, zero = width * channels, splat(0)
    for row in range(start, stop):
        for column in range(width // 2):
            for channel in range(0, channels, WIDTH):
                at = 2 * (row * line + column * channels) + channel
                pooled = (row * (width // 2) + column) * channels + channel
                a, b, c, d = load(x, at), load(x, at + channels), load(x, at + line), load(x, at + line + channels)
                upper, lower = where_greater(b, a, b, a), where_greater(d, c, d, c)
                if not len(gradient):
                    mean = (a + b + c + d) * splat(0.25)
                    store(out, pooled, where_greater(lower, upper, lower, upper) if largest else mean)
                    continue
                g = load(gradient, pooled)
                if largest:  # The first of equal values takes it all.
                    up, down = where_greater(lower, upper, zero, g), where_greater(lower, upper, g, zero)
                    a, b = where_greater(b, a, zero, up), where_greater(b, a, up, zero)
                    c, d = where_greater(d, c, zero, down), where_greater(d, c, down, zero)
                else:
                    a = b = c = d = g * splat(0.25)
                store(out, at, a)
                store(out, at + channels, b)
                store(out, at + line, c)
                store(out, at + line + channels, d)


@kernel
def _pool(
    workers: int, x: Floats, gradient: Floats, out: Floats, height: int, width: int, channels: int, largest: bool
) -> None:
    for worker in prange(workers):
        start, stop = share(height // 2, worker, workers)
        _pool_rows(start, stop, x, gradient, out, width, channels, largest)


def pool(x: Tensor, largest: bool) -> Tensor:
    height, width, channels = x.shape
    out = empty(height // 2, width // 2, channels)
    _pool(x, x.new_empty(0), out, *x.shape, largest)
    return out


def pool_gradient(gradient: Tensor, x: Tensor, largest: bool) -> Tensor:
    """Carry a gradient back through `pool(x, largest)`."""
    height, width, _ = x.shape
    out = empty(*x.shape)
    out[height - height % 2 :] = out[:, width - width % 2 :] = 0
    _pool(x, gradient, out, *x.shape, largest)
    return out
