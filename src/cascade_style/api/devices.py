"""Choose the device, and work on it: within the cores that there are, and with one line for what it cannot do."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TypeVar

import torch

from ..errors import StyleError
from ..nn.modes import full_precision
from . import quota

T = TypeVar("T")
_NO_MEMORY = r"allocate memory|not enough memory|out of memory|bad.alloc|Invalid buffer size|ALLOC_FAILED"
"""As Linux and macOS, Windows, MPS and CUDA, C++, Metal, and cuBLAS put it."""
_DEVICE_FAULT = r"MPS|Metal|CUDA|cuDNN|CUBLAS|CUSOLVER|not (currently )?implemented for|unable to find an engine"


def local_devices() -> list[str]:
    """Return the devices that work here, best first."""
    gpus = [f"cuda:{i}" for i in range(torch.cuda.device_count())] if torch.cuda.is_available() else []
    return [*gpus, *["mps"] * torch.backends.mps.is_available(), "cpu"]


def choose_device(name: str) -> torch.device:
    present = [name] if name == "cpu" else local_devices()
    wanted = {"auto": present[0], "cuda": "cuda:0"}.get(name.lower(), name.lower())
    if wanted not in present:
        raise StyleError(f"--device {name}: not available here; choose from {', '.join(present)}")
    return torch.device(wanted)


@contextmanager
def threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    if count != before:
        torch.set_num_threads(count)
    try:
        yield
    finally:
        if count != before:
            torch.set_num_threads(before)


@contextmanager
def _own_modes(device: torch.device) -> Iterator[None]:
    """Set aside what the calling thread has turned on. Optimisers need gradients, and statistics need float32."""
    default = torch.device("cpu") if torch.get_default_device().type != "cpu" else nullcontext()
    with (
        torch.inference_mode(False),
        torch.no_grad(),
        full_precision(torch.device("cpu")),
        full_precision(device),
        default,
    ):
        yield


def on_device(work: Callable[[torch.device], T], device: torch.device, asked: str, notify: Callable[[str], None]) -> T:
    """Return what the work gives. If it fails on a device that nobody asked for, it is done on the CPU."""
    try:
        with threads(min(torch.get_num_threads(), quota.cores())), _own_modes(device):
            return work(device)
    except (MemoryError, RuntimeError, TypeError) as error:
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or re.search(_NO_MEMORY, str(error)):
            raise StyleError("the run ran out of memory; try a smaller --size") from error
        if device.type == "cpu" or not (isinstance(error, NotImplementedError) or re.search(_DEVICE_FAULT, str(error))):
            raise
        fault = f"{device} cannot do this ({re.split(r'[.] |[.]?$|[.]?$', str(error), flags=re.M)[0]:.150})"
        if asked.lower() != "auto":
            raise StyleError(f"--device {fault}; try --device cpu") from error
    notify(f"{fault}, so the work goes on on the CPU.")
    return on_device(work, torch.device("cpu"), asked, notify)
