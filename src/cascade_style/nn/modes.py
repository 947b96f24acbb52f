"""Set aside, for a block, what the caller may have turned on."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


def full_precision(device: torch.device) -> AbstractContextManager[Any]:
    """Turn autocast off. In 16 bits, sums over a picture overflow or lose their small terms."""
    active = torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type)
    return torch.autocast(device.type, enabled=False) if active else nullcontext()


@contextmanager
def constant() -> Iterator[None]:
    """Make tensors that are kept. Made under `inference_mode`, they could never take part in a later gradient."""
    with torch.inference_mode(False), torch.no_grad():
        yield


class Uninitialised(TorchFunctionMode):
    """Build modules without drawing their first weights, which would move the global generator."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "").endswith(("uniform_", "normal_")):
            return args[0] if args else kwargs["tensor"]
        return func(*args, **(kwargs or {}))
