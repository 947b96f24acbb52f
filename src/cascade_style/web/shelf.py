"""The pictures that the page has been given. They are known by random ids, never by a path from a request."""

import re
import secrets
from dataclasses import dataclass
from pathlib import Path

from ..api.stylize import stylize
from ..caching import Cache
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


def _room(upload: Upload) -> float:
    return max(upload.path.stat().st_size, _MOST_BYTES / _MOST_PICTURES)


class Shelf:
    """When it is full, the pictures unused for longest go."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._open = folder, Cache[Source](_MOST_OPEN)
        self._uploads = Cache[Upload](_MOST_BYTES, _room, lambda upload: upload.path.unlink())

    def add(self, data: bytes, name: str) -> Upload:
        key, name = secrets.token_hex(8), re.split(r"[/\\]", name)[-1][:255] or "picture"
        path = self._folder / key
        write_bytes(path, data)
        try:
            source = _opened(path, name)
        except StyleError:
            path.unlink()
            raise
        self._open.put(key, source)
        return self._uploads.put(key, Upload(key, name, source.size, path))

    def __getitem__(self, key: str) -> Upload:
        if not (upload := self._uploads.get(key)):
            raise StyleError("that picture is no longer here; add it again")
        return upload

    def style(self, key: str) -> Source | Cube:
        upload = self[key]
        return open_cube(upload.path, upload.name) if is_cube(upload.name) else self.shown(key)

    def source(self, key: str) -> Source:
        refuse_cube(self[key].name)
        return self.shown(key)

    def shown(self, key: str) -> Source:
        upload = self[key]
        return self._open.fetch(key, lambda: _opened(upload.path, upload.name))
