"""Where a batch's items run."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager

from ..errors import StyleError, missing_extra
from .worker import claim_device


@contextmanager
def on_cluster(address: str) -> Iterator[tuple[Executor, int]]:
    """Yield a dask.distributed executor, and how many items to keep in flight."""
    with missing_extra("cluster"):
        from distributed import Client
    try:
        client = Client(address, timeout=10, set_as_default=False)
        client.wait_for_workers(1, timeout=60)
    except (OSError, ValueError) as error:
        raise StyleError(f"--cluster {address}: no scheduler with a worker answers there") from error
    with client:
        yield client.get_executor(pure=False), 2 * sum(client.nthreads().values()) + 2


@contextmanager
def on_devices(devices: list[str]) -> Iterator[tuple[Executor | None, int]]:
    """Yield a process for each device, or with only one, no executor at all."""
    if len(devices) < 2:
        yield None, 1
        return
    spawn = multiprocessing.get_context("spawn")  # CUDA does not survive a fork.
    free = spawn.Queue()
    for device in devices:
        free.put(device)
    with ProcessPoolExecutor(len(devices), spawn, claim_device, (free,)) as pool:
        yield pool, 2 * len(devices)
