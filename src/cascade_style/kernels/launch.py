"""Compile a kernel, and run it on tensors with as many threads as torch uses."""

import hashlib
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Floats = NDArray[np.float32]

if sys.platform == "darwin" and numba.config.THREADING_LAYER == "default":
    numba.config.THREADING_LAYER = "workqueue"  # A second copy of OpenMP beside torch's can crash.

_ONE_AT_A_TIME = threading.Lock()  # numba's fallback thread pool aborts if two threads enter it.

helper = numba.njit(error_model="numpy", _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
"""Compile a function that kernels call. It allocates nothing, so it counts no references, and Python cannot call it."""


@cache
def _sources() -> str:
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))).hexdigest()[:12]


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compile `function(workers, ...)`. Callers omit `workers`, and pass contiguous tensors for its flat arrays."""
    function.__qualname__ += (
        "_" + _sources()
    )  # numba names its cache by this, and watches only the function's own file.
    compiled = numba.njit(parallel=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError):  # Neither the package's folder nor the user's cache can be written.
        compiled.enable_caching()

    def launch(*arguments: Any) -> None:
        flat = [a.detach().view(-1).numpy() if isinstance(a, Tensor) else a for a in arguments]
        workers = torch.get_num_threads()
        with _ONE_AT_A_TIME:
            numba.set_num_threads(min(workers, numba.config.NUMBA_NUM_THREADS))  # Its pool knows of no quota.
            try:
                compiled(workers, *flat)
            except OSError:  # It was compiled, but the disk had no room to keep it.
                compiled(workers, *flat)
        if torch.get_num_threads() != workers:  # Starting numba's pool resets the OpenMP setting that both share.
            torch.set_num_threads(workers)

    return launch


@helper
def share(count: int, worker: int, workers: int) -> tuple[int, int]:
    """Return the range of `count` items that falls to one worker."""
    index = int(np.intp(worker))  # prange counts in unsigned integers, which mix with signed ones into floats.
    return count * index // workers, count * (index + 1) // workers
