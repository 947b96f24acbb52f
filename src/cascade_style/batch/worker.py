"""One item's work. It takes and gives bytes, so a worker needs no share of the caller's disk."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ..api.plan import plan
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
    """Pictures among them are `File`s."""
    output: str
    origin: str


class Made(NamedTuple):
    data: bytes
    """The encoded picture, or nothing if it failed."""
    message: str


_own_device: str | None = None


def claim_device(free: Any) -> None:
    """Start a worker process on the next device from a queue."""
    global _own_device
    _own_device = free.get()


@lru_cache(maxsize=2)
def _style(file: File | Cube) -> Source | Cube:
    return file if isinstance(file, Cube) else (parse_cube if is_cube(file.name) else open_bytes)(*file)


def make(task: Task) -> Made:
    from ..api.engine import Run

    try:
        options = {
            name: open_bytes(*value) if isinstance(value, File) else value for name, value in task.options.items()
        }
        options |= {"device": _own_device} if _own_device else {}
        run = Run(plan(open_bytes(*task.content), _style(task.style), options), lambda text: None)
        kind, result = format_for(Path(task.output), run.size, run.metadata), run.execute()
        data = replace(result, metadata=replace(result.metadata, origin=task.origin)).encode(kind)
        return Made(data, " ".join(result.notices + result.losses_in(kind)))
    except StyleError as error:
        return Made(b"", str(error))
