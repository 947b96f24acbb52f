"""The pictures that the page has been given. They are known by random ids, never by a path from a request."""

import re
import secrets
import threading
from dataclasses import dataclass
from pathlib import Path

from ..api.stylize import stylize
from ..errors import StyleError
from ..io.cube import Cube, is_cube, open_cube, refuse_cube
from ..io.files import write_bytes
from ..io.read import open_file
from ..io.sizes import Size, fitted
from ..io.source import Source
from ..io.write import FORMATS, Output
from .catalogue import EXAMPLES

MAX_UPLOAD = 200_000_000
_MOST_BYTES, _MOST_PICTURES, _MOST_OPEN = 2_000_000_000, 200, 4


def display(source: Source, side: int, lossless: bool = False) -> bytes:
    """Return a picture as a browser can show it: in sRGB, and no larger than this."""
    picture = Output(*source.pixels(fitted(source.size, min(side, max(source.size))), None))
    return picture.encode(FORMATS[".png" if lossless or picture.alpha is not None else ".jpg"])


def _opened(path: Path, name: str) -> Source:
    """A .cube file is shown by what it makes of an example."""
    return stylize(EXAMPLES["palace"], open_cube(path, name)).as_source() if is_cube(name) else open_file(path, name)


@dataclass(frozen=True)
class Upload:
    id: str
    name: str
    """Only ever shown, or quoted in a command."""
    size: Size
    path: Path


class Shelf:
    """When it is full, the pictures unused for longest go."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._uploads: dict[str, Upload] = {}
        self._open: dict[str, Source] = {}

    def add(self, data: bytes, name: str) -> Upload:
        key, name = secrets.token_hex(8), re.split(r"[/\\]", name)[-1][:255] or "picture"
        path = self._folder / key
        write_bytes(path, data)
        try:
            source = _opened(path, name)
        except StyleError:
            path.unlink()
            raise
        with self._lock:
            self._uploads[key], self._open[key] = Upload(key, name, source.size, path), source
            while (
                len(self._uploads) > _MOST_PICTURES
                or sum(u.path.stat().st_size for u in self._uploads.values()) > _MOST_BYTES
            ):
                self._uploads.pop(next(iter(self._uploads))).path.unlink()
            self._open = dict(list(self._open.items())[-_MOST_OPEN:])
            return self._uploads[key]

    def __getitem__(self, key: str) -> Upload:
        with self._lock:
            if key not in self._uploads:
                raise StyleError("that picture is no longer here; add it again")
            self._uploads[key] = self._uploads.pop(key)
            return self._uploads[key]

    def style(self, key: str) -> Source | Cube:
        upload = self[key]
        return open_cube(upload.path, upload.name) if is_cube(upload.name) else self.shown(key)

    def source(self, key: str) -> Source:
        refuse_cube(self[key].name)
        return self.shown(key)

    def shown(self, key: str) -> Source:
        upload = self[key]
        source = self._open.get(key) or _opened(upload.path, upload.name)
        with self._lock:
            self._open = dict([*((k, s) for k, s in self._open.items() if k != key), (key, source)][-_MOST_OPEN:])
        return source
