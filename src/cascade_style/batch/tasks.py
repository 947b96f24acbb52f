"""Turn an item into all that a worker needs to make it."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..api.plan import resolve, start_of
from ..io.files import open_input
from ..io.source import Source
from .items import Item
from .worker import File, Task


def _read(path: Path) -> File:
    with open_input(path) as file:
        return File(file.read(), str(path))


class Tasks:
    """Makes each item's task. The recipe and the options are checked once, here."""

    def __init__(self, given: dict[str, Any]) -> None:
        from ..api.engine import method_of

        options, document = resolve(given)
        start = start_of(options.init)
        self.method, self.device = method_of(options, document, start), options.device
        self.options = {name: value for name, value in options.given.items() if name not in ("set", "init")}
        self.options["recipe"] = self.method
        self.files = {"content_mask": options.content_mask, "style_mask": next(iter(options.style_mask), None)}
        self.files["init"] = start.path if isinstance(start, Source) else None
        self._settings = repr(
            (self.method.table(), options.stored(), options.weights and options.weights.stat().st_size)
        )
        self._read_shared = lru_cache(maxsize=4)(_read)

    def __call__(self, item: Item) -> Task:
        own = {"content_mask": item.content_mask, "style_mask": item.style_mask}
        files = {
            name: self._read_shared(Path(path))
            for name, shared in self.files.items()
            if (path := own.get(name) or shared)
        }
        content, style = _read(item.content), self._read_shared(item.style)
        origin = hashlib.sha256((self._settings + repr(list(files))).encode())
        for file in (content, style, *files.values()):
            origin.update(hashlib.sha256(file.data).digest())
        return Task(content, style, self.options | files, item.output, origin.hexdigest())
