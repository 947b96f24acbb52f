"""Turn an item into all that a worker needs to make it."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..api.plan import resolve, start_of
from ..errors import StyleError
from ..io.cube import Cube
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


class OneLookTasks(Tasks):
    """Gives all the items of a style one table, which is fitted when the first of them asks for it."""

    def __init__(self, given: dict[str, Any], items: list[Item]) -> None:
        super().__init__({"recipe": "look"} | given)
        if not self.method.photographic:
            raise StyleError(f"--one-look: {self.method.label} paints, which a table of colours cannot do; try look")
        if self.options.get("auto_masks") or any(self.files.values()) or any(item.content_mask for item in items):
            raise StyleError("--one-look treats every place alike, so it takes no masks")
        self._items, self._looks = [item for item in items if not item.problem], dict[Path, tuple[Cube, bytes, str]]()

    def look(self, style: Path) -> tuple[Cube, bytes, str]:
        """Return a style's table, its file, and a digest of the pictures that it was fitted to."""
        from .shoot import one_look, sample_of

        if style not in self._looks:
            contents, digests = sample_of(sorted({item.content for item in self._items if item.style == style})), []
            for path in contents:
                with suppress(StyleError):
                    digests.append(hashlib.sha256(_read(path).data).hexdigest())
            self._looks = {style: (*one_look(contents, style, self.options), "".join(digests))}
        return self._looks[style]

    def __call__(self, item: Item) -> Task:
        task = super().__call__(item)
        cube, _, digest = self.look(item.style)
        options = task.options | {"strength": 1.0, "keep_colors": False}  # They are in the table.
        return replace(
            task, style=cube, options=options, origin=hashlib.sha256((task.origin + digest).encode()).hexdigest()
        )
