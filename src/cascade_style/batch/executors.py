"""Where a batch's items run."""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial

from ..errors import StyleError, missing_extra, printable
from .items import Item
from .worker import Made, Task, claim_device, make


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


def finished(tasks: Iterator[tuple[Item, Task]], executor: Executor | None, window: int) -> Iterator[tuple[Item, Made]]:
    """Keep only a few tasks in flight, so that memory does not grow with the batch."""
    running: dict[Future[Made], Item] = {}

    def outcome(result: Callable[[], Made]) -> Made:
        try:
            return result()
        except Exception as error:  # A lost worker, or a fault on one picture, must not cost the others.
            return Made(b"", printable(f"{type(error).__name__}: {error}"))

    def collect(leave: int) -> Iterator[tuple[Item, Made]]:
        while len(running) > leave:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), outcome(future.result)

    try:
        for item, task in tasks:
            if executor is None:
                yield item, outcome(partial(make, task))
            else:
                running[executor.submit(make, task)] = item
                yield from collect(window - 1)
        yield from collect(0)
    finally:
        for future in running:
            future.cancel()


def workers(
    executor: Executor | None, cluster: str | None, device: str
) -> AbstractContextManager[tuple[Executor | None, int]]:
    from ..api.machine import choose_device, local_devices

    if executor or cluster:
        return on_cluster(cluster) if cluster else nullcontext((executor, 2 * (os.cpu_count() or 4)))
    choose_device(device)
    return on_devices([name for name in local_devices() if name.startswith("cuda") and device in ("auto", "cuda")])
