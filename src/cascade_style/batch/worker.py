"""One item's work. It takes and gives bytes, so a worker needs no share of the caller's disk."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from .. import IMPORTED_BY
from ..api.plan import plan
from ..api.quota import cores
from ..errors import StyleError
from ..io.cube import Cube, is_cube, parse_cube
from ..io.read import open_bytes
from ..io.source import Source
from ..io.write import format_for


class File(NamedTuple):
    data: bytes
    name: str


@dataclass(frozen=True)
class Task:
    content: File
    style: File | Cube
    options: dict[str, Any]
    """Pictures among them are `File`s or `Source`s."""
    output: str
    origin: str


class Made(NamedTuple):
    data: bytes
    """The encoded picture, or nothing if it failed."""
    message: str
    dropped: tuple[str, ...] = ()
    """The notices in the message that say what the inputs had and the output lacks."""


_own_device: str | None = None


def claim_device(free: Any, count: int) -> None:
    """Start one of `count` worker processes on the next device from a queue."""
    import torch

    global _own_device
    _own_device = free.get()
    torch.set_num_threads(max(1, min(torch.get_num_threads(), cores() // count)))


@lru_cache(maxsize=2)
def _style(file: File | Cube) -> Source | Cube:
    return file if isinstance(file, Cube) else (parse_cube if is_cube(file.name) else open_bytes)(*file)


def make(task: Task) -> Made:
    from ..api.engine import Run

    try:
        options = {
            name: open_bytes(*value) if isinstance(value, File) else value for name, value in task.options.items()
        }
        run = Run(plan(open_bytes(*task.content), _style(task.style), options), lambda text: None, _own_device)
        kind, result = format_for(Path(task.output), run.size, run.metadata), run.execute()
        data = replace(result, metadata=replace(result.metadata, origin=task.origin)).encode(kind)
        lost = result.losses_in(kind)
        return Made(data, " ".join(result.notices + lost), (*run.plan.notices, *run.fallbacks, *lost))
    except StyleError as error:
        return Made(b"", str(error))


def make_in_pool(task: Task) -> Made:
    """The threads of libvips and OpenMP do not survive a fork, so a forked worker hands over to a fresh process."""
    if os.getpid() == IMPORTED_BY:
        return make(task)
    from loky import get_reusable_executor

    sharing = {"GOMP_SPINCOUNT": os.environ.get("GOMP_SPINCOUNT", "1000")}
    return get_reusable_executor(1, env=sharing).submit(make, task).result()


def make_on_cluster(slots: Mapping[str | None, int], task: Task) -> Made:
    """Take a share of the host's cores, given how many tasks each host runs at once. dask would allow only one."""
    from distributed import get_worker

    from ..api.devices import threads

    worker = get_worker()
    with threads(max(1, cores() // slots.get(urlsplit(worker.address).hostname, worker.state.nthreads))):
        return make(task)
