"""Reuse large buffers between steps: on fresh memory, page faults cost as much as the arithmetic."""

import math
import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_CACHE_LINE = 16  # In floats.
_free: ContextVar[defaultdict[int, list[NDArray[np.float32]]] | None] = ContextVar("free", default=None)


@contextmanager
def recycling() -> Iterator[None]:
    """Inside this block, the memory of a dead `empty` tensor serves the next one of its size."""
    token = _free.set(defaultdict(list))
    try:
        yield
    finally:
        _free.reset(token)


def empty(*shape: int) -> Tensor:
    """Return an uninitialised float32 CPU tensor. It comes from numpy, which asks the system for huge pages."""
    size, free = math.prod(shape), _free.get()
    block = free[size].pop() if free and free[size] else np.empty(size + _CACHE_LINE, np.float32)
    start = -block.ctypes.data // 4 % _CACHE_LINE
    view = block[start : start + size].reshape(shape)
    if free is not None:
        weakref.finalize(view, free[size].append, block)
    return torch.from_numpy(view)
