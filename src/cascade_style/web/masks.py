"""Turn the page's strokes into masks, and masks from elsewhere into ones that can be painted over."""

import io
import itertools
from threading import Lock

import numpy as np
from cachetools import LRUCache, cached
from PIL import Image, ImageColor, ImageDraw

from ..core.regions import COLORS
from ..io.masks import read_mask
from ..io.read import open_bytes
from ..io.sizes import fitted
from .order import BOARD_SIDE, Slot
from .shelf import Entry, Shelf

BARE = "#004080"
"""What is left unpainted is one more region, in a colour that no brush has."""
BRUSHES = dict(
    zip(COLORS, ["blue", "green", "red", "yellow", "white", "black", "magenta", "cyan", "grey"], strict=True)
)
_LATTICE = ("#" + "".join(parts) for parts in itertools.product(("00", "80", "ff"), repeat=3))
_FOR_IDS = np.array([ImageColor.getrgb(color) for color in dict.fromkeys([*COLORS, *_LATTICE])])


def _png(image: Image.Image) -> bytes:
    image.save(file := io.BytesIO(), "png", compress_level=1)
    return file.getvalue()


def _board(picture: Entry) -> tuple[int, int]:
    return fitted((picture.height, picture.width), BOARD_SIDE)[::-1]


def adopt(data: bytes, name: str, picture: Entry, shelf: Shelf) -> Entry:
    """Shelve a picture's mask in flat colours. Ids get colours that can be told apart."""
    mask = read_mask(open_bytes(data, name), (picture.height, picture.width))
    colors = _FOR_IDS[np.array(mask.ids) % len(_FOR_IDS)] if mask.numbered else mask.colors
    colors = np.where(colors < 0, ImageColor.getrgb(BARE), colors).astype(np.uint8)
    flat = Image.fromarray(colors[mask.labels]).resize(_board(picture), Image.Resampling.NEAREST)
    return shelf.add(_png(flat), f"regions of {picture.stem}.png", mask=True)


def _drawn(slot: Slot, shelf: Shelf) -> Image.Image:
    image = Image.new("RGBA", _board(shelf.entry(slot.id)), BARE)
    if slot.mask:
        shelf.entry(slot.mask, f"the mask of {slot.name}")
        with Image.open(shelf.path(slot.mask)) as mask:
            image.paste(mask)
    pen = ImageDraw.Draw(image)
    for stroke in slot.strokes:
        pen.line(stroke.points, stroke.color, stroke.width)
        for point in stroke.points:
            pen.circle(point, stroke.width / 2, stroke.color)
    return image


def _paint_on(photo: Slot, styles: list[Slot], shelf: Shelf) -> tuple[object, ...]:
    return shelf, *(slot.model_dump_json(exclude={"name", "weight"}) for slot in (photo, *styles))


@cached(LRUCache(2), _paint_on, Lock())  # A check, a preview and a run all ask for the same.
def masks_of(photo: Slot, styles: list[Slot], shelf: Shelf) -> list[bytes]:
    """Return the files of the photograph's mask and each style's, or none if the photograph is unpainted.

    If some styles are wholly unpainted, the photograph's unpainted part takes those alone.
    """
    if not photo.painted:
        return []
    images = [np.array(_drawn(slot, shelf)) for slot in (photo, *styles)]
    bare = [(pixels[..., :3] == ImageColor.getrgb(BARE)).all(2) for pixels in images]
    if any(where.all() for where in bare[1:]):
        for pixels, where in zip(images[1:], bare[1:], strict=True):
            pixels[where & ~where.all(), 3] = 0
    return [] if bare[0].all() else [_png(Image.fromarray(pixels)) for pixels in images]
