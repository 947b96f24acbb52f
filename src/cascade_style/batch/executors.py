"""Where a batch's items run."""

import multiprocessing
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from ..api.quota import cores
from ..errors import StyleError, printable
from .items import Item
from .worker import Made, Task, claim_device, make, make_in_pool

_WATCH_SECONDS = 1


@dataclass(frozen=True)
class Workers:
    submit: Callable[[Task], Future[Made]]
    window: int
    """How many tasks to keep in flight, so that memory does not grow with the batch."""
    check: Callable[[], object] = lambda: None
    """Raises `StyleError` if waiting longer would be in vain."""


def on_executor(executor: Executor) -> Workers:
    return Workers(lambda task: executor.submit(make_in_pool, task), 2 * cores())


@contextmanager
def on_devices(devices: list[str]) -> Iterator[Workers | None]:
    """Yield a process for each device, or with only one, nothing."""
    if len(devices) < 2:
        yield None
        return
    spawn = multiprocessing.get_context("spawn")  # CUDA does not survive a fork.
    free = spawn.Queue()
    for device in devices:
        free.put(device)
    with ProcessPoolExecutor(len(devices), spawn, claim_device, (free, len(devices))) as pool:
        yield Workers(lambda task: pool.submit(make, task), 2 * len(devices))


def _outcome(result: Callable[[], Made]) -> Made:
    try:
        return result()
    except Exception as error:  # A lost worker, or a fault on one picture, must not cost the others.
        return Made(b"", printable(f"{type(error).__name__}: {error}"))


def _collect(running: dict[Future[Made], Item], workers: Workers, leave: int) -> Iterator[tuple[Item, Made]]:
    while len(running) > leave:
        done = wait(running, _WATCH_SECONDS, FIRST_COMPLETED).done
        lost = {future for future in done if future.cancelled() or isinstance(future.exception(), BrokenExecutor)}
        for future in done - lost:
            yield running.pop(future), _outcome(future.result)
        if lost or not done:
            workers.check()
        if lost:
            raise BrokenExecutor


def finished(tasks: Iterator[tuple[Item, Task]], workers: Workers | None) -> Generator[tuple[Item, Made]]:
    if workers is None:
        yield from ((item, _outcome(partial(make, task))) for item, task in tasks)
        return
    running: dict[Future[Made], Item] = {}
    try:
        for item, task in tasks:
            try:
                running[workers.submit(task)] = item
            except Exception:
                workers.check()
                raise
            yield from _collect(running, workers, workers.window - 1)
        yield from _collect(running, workers, 0)
    except BrokenExecutor as error:
        raise StyleError("the workers were lost, perhaps for lack of memory; run it again for what is left") from error
    finally:
        for future in running:
            future.cancel()
