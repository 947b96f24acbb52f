"""The pictures that the page has been given. They are known by their digests, never by a path from a request."""

import re
import shutil
import threading
from functools import cache
from pathlib import Path
from typing import Literal

from PIL import Image

from ..api.stylize import stylize
from ..caching import Cache, digest
from ..errors import StyleError
from ..io.cube import Cube, is_cube, open_cube, parse_cube, refuse_cube
from ..io.files import write_bytes
from ..io.read import open_bytes, open_file, open_picture
from ..io.sizes import fitted
from ..io.source import Source
from ..io.write import FORMATS, Output
from ..styles import built_in
from .folder import Folder, read, write
from .order import Stored

MAX_UPLOAD = 200_000_000
THUMBNAIL_SIDE, SMALL_SIDE = 320, 1280
_MOST_OPEN, _MOST_SMALL = 3, 24
Kind = Literal["picture", "cube", "mask"]


def display(source: Source, side: int, lossless: bool = False) -> bytes:
    """Return a picture as a browser can show it: in sRGB, and no larger than this."""
    picture = Output(*source.pixels(fitted(source.size, min(side, max(source.size))), None))
    return picture.encode(FORMATS[".png" if lossless or picture.alpha is not None else ".jpg"])


def plain(text: str) -> str:
    """Return a short name that no browser would change in a download, and no shell would act on.

    >>> plain("-it's $(me) 2")
    'it-s-me-2'
    """
    return re.sub(r"\W+", "-", text)[:20].strip("-") or "picture"


def _face(cube: Cube) -> Source:
    """A .cube file is shown by what it makes of an example."""
    return stylize(Path(__file__).with_name("examples") / "palace.jpg", cube, size=640).as_source()


class Entry(Stored):
    id: str
    name: str
    """Only ever shown."""
    height: int
    width: int
    kind: Kind = "picture"

    @property
    def stem(self) -> str:
        return plain(Path(self.name).stem)

    @property
    def download(self) -> str:
        """Two entries never share this name."""
        return f"{self.stem}-{self.id[:6]}.{plain(Path(self.name).suffix or 'picture')}"


@cache
def _built_in(name: str) -> tuple[Entry, bytes]:
    """Return a built-in style's entry and thumbnail."""
    path = built_in()[name].path
    with Image.open(path) as image:
        entry = Entry(id=name, name=name, height=image.height, width=image.width)
        image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE), reducing_gap=1)
        return entry, display(open_picture(image), THUMBNAIL_SIDE)


class Shelf:
    """Each picture has a folder, with its file as it came. A built-in style's id is its name."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._open, self._small = Cache[Source](_MOST_OPEN), Cache[Source](_MOST_SMALL)
        files = sorted(folder.path.glob("pictures/*/picture.json"), key=lambda path: path.stat().st_mtime)
        self.entries = {path.parent.name: read(Entry, path) for path in files}
        self.styles = {name: _built_in(name)[0] for name in built_in()}

    def _place(self, key: str) -> Path:
        return self._folder.path / "pictures" / key

    def add(self, data: bytes, name: str, mask: bool = False) -> Entry:
        name = re.split(r"[/\\]", name)[-1][-255:] or "picture"
        if (key := digest(repr((name, mask)), data)[:16]) in self.entries:
            return self.entries[key]
        source = _face(parse_cube(data, name)) if is_cube(name) else open_bytes(data, name)
        small = source.shrunk(SMALL_SIDE)
        kind: Kind = "cube" if is_cube(name) else "mask" if mask else "picture"
        entry = Entry(id=key, name=name, height=source.size[0], width=source.size[1], kind=kind)
        with self._lock:
            self._folder.check_room(len(data))
            write_bytes(self._place(key) / "file", data)
            write_bytes(self._place(key) / "thumbnail", display(small, THUMBNAIL_SIDE))
            write(entry, self._place(key) / "picture.json")
            self._small.put(key, small)
            self.entries = self.entries | {key: entry}
        return entry

    def delete(self, key: str) -> None:
        with self._lock:
            if key in self.entries:
                self.entries = {other: entry for other, entry in self.entries.items() if other != key}
                (self._place(key) / "picture.json").unlink()
                shutil.rmtree(self._place(key))

    def entry(self, key: str, name: str = "") -> Entry:
        if not (found := self.styles.get(key) or self.entries.get(key)):
            raise StyleError(f"{name or 'that picture'} was deleted; add it again, or choose another")
        return found

    def path(self, key: str) -> Path:
        return built_in()[key].path if key in self.styles else self._place(self.entry(key).id) / "file"

    def whole(self, key: str) -> Source:
        """Return the picture, or what stands for a .cube file."""
        path, name = self.path(key), self.entry(key).name
        return self._open.fetch(key, lambda: _face(open_cube(path, name)) if is_cube(name) else open_file(path, name))

    def small(self, key: str) -> Source:
        return self._small.fetch(self.entry(key).id, lambda: self.whole(key).shrunk(SMALL_SIDE))

    def thumbnail(self, key: str) -> bytes:
        return _built_in(key)[1] if key in self.styles else self.path(key).with_name("thumbnail").read_bytes()

    def photo(self, key: str, small: bool) -> Source:
        refuse_cube(self.entry(key).name)
        return self.small(key) if small else self.whole(key)

    def style(self, key: str, small: bool) -> Source | Cube:
        entry = self.entry(key)
        return open_cube(self.path(key), entry.name) if entry.kind == "cube" else self.photo(key, small)
