"""Read a folder of pictures as a clip."""

import re
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache, partial
from pathlib import Path

from ..errors import StyleError
from ..io.folders import pictures_in
from ..io.read import open_file
from ..io.source import Blank
from .clip import Clip, Span, Timed, still_pixels


def _numbered(path: Path) -> list[int | str]:
    """Put frame-9 before frame-10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", path.name))]


def open_folder(folder: Path, span: Span, rate: Fraction) -> Clip:
    """Every frame is read once now, so that a bad one stops the run before any work is done."""
    every = sorted(pictures_in(folder), key=_numbered)
    paths = [path for index, path in enumerate(every) if span.start <= index / rate < span.end]
    size, transparent, notices = None, False, dict[str, None]()
    for path in paths:
        try:
            source = open_file(path)
        except Blank:
            transparent = True
            continue
        if source.size != (size := size or source.size):
            (height, width), (usual_height, usual_width) = source.size, size
            raise StyleError(
                f"{path}: this frame is {width} × {height}, and those before it {usual_width} × {usual_height}"
            )
        transparent, notices = transparent or source.alpha is not None, notices or dict.fromkeys(source.notices)
    if size is None:
        raise span.refusal(folder)

    def read() -> Iterator[Timed]:
        recent = lru_cache(2)(open_file)
        return (Timed(index, 1, partial(still_pixels, partial(recent, path))) for index, path in enumerate(paths))

    return Clip(read, paths, size, 1 / rate, rate, len(paths), transparent, notices=tuple(notices))
