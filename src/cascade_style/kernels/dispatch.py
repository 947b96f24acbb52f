"""The one place that chooses between a compiled kernel and torch's own operations."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor

from .simd import PAIRS

_enabled, _rounding = ContextVar("kernels", default=True), ContextVar("rounding", default=False)


def compiled(*tensors: Tensor) -> bool:
    """Tell whether a kernel is to do the work. Kernels take float32 on the CPU, and torch.compile cannot trace them."""
    usable = all(x.device.type == "cpu" and x.dtype == torch.float32 for x in tensors)
    return usable and not torch.compiler.is_compiling() and _enabled.get()


def rounds() -> bool:
    """Tell whether the wide convolutions multiply 16-bit integers, which is up to half as fast again."""
    return PAIRS and _rounding.get()


@contextmanager
def _set(switch: ContextVar[bool], value: bool) -> Iterator[None]:
    token = switch.set(value)
    try:
        yield
    finally:
        switch.reset(token)


def without_kernels() -> AbstractContextManager[None]:
    """Inside this block, and in this thread, the networks and losses use only torch's own operations."""
    return _set(_enabled, False)


def rounding(allowed: bool = True) -> AbstractContextManager[None]:
    """Inside this block, a convolution may be wrong by about 1 part in 300, as it is in bfloat16 on a GPU."""
    return _set(_rounding, allowed)
