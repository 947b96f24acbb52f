"""The one place that chooses between a compiled kernel and torch's own operations."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor

_enabled = ContextVar("kernels", default=True)


def compiled(*tensors: Tensor) -> bool:
    """Tell whether a kernel is to do the work. Kernels take float32 on the CPU, and torch.compile cannot trace them."""
    usable = all(x.device.type == "cpu" and x.dtype == torch.float32 for x in tensors)
    return usable and not torch.compiler.is_compiling() and _enabled.get()


@contextmanager
def without_kernels() -> Iterator[None]:
    """Inside this block, and in this thread, the networks and losses use only torch's own operations."""
    token = _enabled.set(False)
    try:
        yield
    finally:
        _enabled.reset(token)
