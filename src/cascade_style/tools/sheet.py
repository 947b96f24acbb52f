"""Lay pictures out on a labelled contact sheet."""

import math
from collections.abc import Sequence
from typing import Any

from PIL import Image, ImageDraw, ImageFont, ImageOps

from ..io.read import open_picture
from ..io.sizes import fitted
from ..io.write import Output

_GAP, _LINE = 8, 17


def contact_sheet(cells: Sequence[tuple[Any, str]], columns: int | None = None, side: int = 512) -> Image.Image:
    """Return a sheet of (picture, caption) cells, each in a box of the first picture's shape.

    A caption may have two lines.
    """
    sources = [open_picture(picture) for picture, _ in cells]
    height, width = (max(least, length) for least, length in zip((96, 240), fitted(sources[0].size, side), strict=True))
    columns = columns or (len(cells) if len(cells) <= 4 else math.ceil(len(cells) / math.ceil(len(cells) / 4)))
    pitch = width + _GAP, height + _LINE * max(caption.count("\n") + 1 for _, caption in cells) + 2 * _GAP
    sheet = Image.new("RGB", (columns * pitch[0] + _GAP, math.ceil(len(cells) / columns) * pitch[1] + _GAP), "white")
    font = ImageFont.load_default(13 if width >= 340 else 11)
    for index, (source, (_, caption)) in enumerate(zip(sources, cells, strict=True)):
        picture = Image.fromarray(
            Output(*source.pixels(fitted(source.size, max(height, width)), None)).quantised(alpha=False).numpy()
        )
        cell = Image.new("RGB", (width, pitch[1] - _GAP), "white")
        cell.paste(ImageOps.pad(picture, (width, height), Image.Resampling.LANCZOS, color="#f2f2f2"))
        ImageDraw.Draw(cell).text((0, height + 4), caption, "#222222", font)
        sheet.paste(cell, (_GAP + index % columns * pitch[0], _GAP + index // columns * pitch[1]))
    return sheet
