"""Turn an item into all that a worker needs to make it."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..api.borrowed import check_download
from ..api.plan import part_of, resolve
from ..caching import Cache, digest
from ..errors import StyleError
from ..io.cube import Cube
from ..io.files import open_input
from ..io.read import open_picture
from ..io.source import Source
from .items import Item
from .worker import File, Task


def _read(path: Path) -> File:
    with open_input(path) as file:
        return File(file.read(), str(path))


def _shared(picture: Any, name: str) -> File | Source:
    return _read(Path(picture)) if isinstance(picture, str | os.PathLike) else open_picture(picture, name)


def _digest(picture: File | Source) -> bytes:
    if isinstance(picture, File):
        return bytes.fromhex(digest("", picture.data))
    planes = (plane.write_to_memory() for plane in (picture.rgb, picture.alpha) if plane is not None)
    return bytes.fromhex(digest(repr((picture.size, picture.profile, picture.palette)), *planes))


class Tasks:
    """Makes each item's task. The recipe and the options are checked once, here."""

    def __init__(self, given: dict[str, Any]) -> None:
        from ..api.engine import method_of
        from ..core.environment import Environment
        from ..core.method import weights_of
        from ..nn.hub import is_cached

        options, document, start = resolve(given)
        self.method, self.device = method_of(options, document, start), options.device
        self.options = {name: value for name, value in options.given.items() if name not in ("set", "init")}
        self.options["recipe"] = self.method
        if len(options.style_mask) > 1:
            raise StyleError("--style-mask: each item of a batch has one style, so give one")
        pictures = {"content_mask": options.content_mask, "style_mask": next(iter(options.style_mask), None)}
        pictures["init"] = options.init if isinstance(start, Source) else None
        pictures["only"] = options.only if isinstance(part_of(options), Source) else None
        self.files = {name: None if each is None else _shared(each, name) for name, each in pictures.items()}
        if options.weights and not options.weights.is_file():
            raise StyleError(f"{options.weights}: no such weights file")
        check_download(options, is_cached)
        weights = weights_of(self.method, Environment(backbone_name=options.backbone, weights=options.weights))
        self._settings = repr((self.method.table(), options.stored(), weights or None))
        self._read_shared = lru_cache(maxsize=4)(_read)

    def __call__(self, item: Item) -> Task:
        own = {"content_mask": item.content_mask, "style_mask": item.style_mask}
        chosen = self.files | {name: self._read_shared(path) for name, path in own.items() if path}
        files = {name: file for name, file in chosen.items() if file}
        content, style = _read(item.content), self._read_shared(item.style)
        origin = digest(self._settings + repr(list(files)), *map(_digest, (content, style, *files.values())))
        return Task(content, style, self.options | files, item.output, origin)


class OneLookTasks(Tasks):
    """Gives all the items of a style one table, which is fitted when the first of them asks for it."""

    def __init__(self, given: dict[str, Any], items: list[Item]) -> None:
        from ..core.method import is_photographic, label

        super().__init__({"recipe": "look"} | given)
        if not is_photographic(self.method):
            raise StyleError(f"--one-look: {label(self.method)} paints, which a table of colours cannot do; try look")
        if (
            self.options.get("auto_masks")
            or any(file for name, file in self.files.items() if name != "only")
            or any(item.content_mask for item in items)
        ):
            raise StyleError("--one-look treats every place alike, so it takes no masks")
        self._items, self._looks = [item for item in items if not item.problem], Cache[tuple[Cube, bytes, str]](1)

    def look(self, style: Path) -> tuple[Cube, bytes, str]:
        """Return a style's table, its file, and a digest of the pictures that it was fitted to."""
        from .shoot import one_look, sample_of

        def fit() -> tuple[Cube, bytes, str]:
            contents, digests = sample_of(sorted({item.content for item in self._items if item.style == style})), []
            for path in contents:
                with suppress(StyleError):
                    digests.append(_digest(_read(path)).hex())
            return *one_look(contents, style, self.options), "".join(digests)

        return self._looks.fetch(style, fit)

    def __call__(self, item: Item) -> Task:
        from .shoot import APPLYING

        task = super().__call__(item)
        cube, _, frames = self.look(item.style)
        return replace(task, style=cube, options=task.options | APPLYING, origin=digest(task.origin + frames))
