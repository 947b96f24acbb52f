"""Reuse large buffers between steps: on fresh memory, page faults cost as much as the arithmetic."""

import ctypes
import math
import sys
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_CACHE_LINE = 16  # In floats.
_SMALLEST_SLAB, _MOST_SPARE = 2**23, 2**25
_trim = getattr(ctypes.CDLL(None), "malloc_trim", int) if sys.platform == "linux" else int


def give_back() -> None:
    """Return to the system all that the process has freed. glibc keeps what lies in the middle of its heap."""
    _spare.clear()
    _trim(0)


class _Slab:
    """A block that is handed out in pieces. It comes from numpy, which asks the system for huge pages."""

    def __init__(self, size: int) -> None:
        block = np.empty(size + _CACHE_LINE, np.float32)
        self.size = size
        self._floats, self._taken = block[-block.ctypes.data // 4 % _CACHE_LINE :], dict[int, int]()

    def take(self, shape: tuple[int, ...]) -> NDArray[np.float32] | None:
        """Return the first gap that is large enough. It is free again once nothing views it."""
        size, at = math.prod(shape), 0
        for start, stop in sorted(self._taken.copy().items()):
            if start - at > size:
                break
            at = stop + -stop % _CACHE_LINE
        if at + size >= len(self._floats):
            return None
        piece, self._taken[at] = self._floats[at : at + size].reshape(shape), at + size + 1
        weakref.finalize(piece, self._taken.pop, at)
        return piece


_slabs: ContextVar[list[_Slab] | None] = ContextVar("slabs", default=None)
_spare = dict[None, list[_Slab]]()
"""The slabs of the last small job, for the next. Only one thread can pop them."""


@contextmanager
def recycling() -> Iterator[None]:
    """Inside this block, the memory of dead `empty` tensors serves later ones."""
    slabs = _spare.pop(None, [])
    token = _slabs.set(slabs)
    try:
        yield
    finally:
        _slabs.reset(token)
        if sum(slab.size for slab in slabs) <= _MOST_SPARE:
            _spare[None] = slabs


def empty(*shape: int) -> Tensor:
    """Return an uninitialised float32 CPU tensor."""
    size, slabs = math.prod(shape) + _CACHE_LINE, _slabs.get()
    piece = next((piece for slab in slabs or () if (piece := slab.take(shape)) is not None), None)
    if piece is None:  # The part of a slab that is never used is never given pages.
        slab = _Slab(size if slabs is None else max(_SMALLEST_SLAB, size + min(3 * size, 2**26)))
        piece = slab.take(shape)
        if slabs is not None:
            slabs.append(slab)
    return torch.from_numpy(piece)


@contextmanager
def lasting() -> Iterator[None]:
    """Inside this block nothing is recycled. A small tensor that outlives a run would keep its whole slab alive."""
    token = _slabs.set(None)
    try:
        yield
    finally:
        _slabs.reset(token)
