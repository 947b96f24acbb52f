"""Open a picture by its content, whatever its name."""

import io
import os
import struct
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Union

import pyvips
from PIL import Image

from ..errors import StyleError
from ..styles import located
from . import formats
from .arrays import from_array, from_pillow
from .cube import Cube, is_cube, open_cube, refuse_cube
from .decoders import DECODERS, Decoded, palette_of
from .files import open_input
from .source import Source, settle
from .tiff import decode_tiff
from .write import Output

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from torch import Tensor

_DAMAGE = pyvips.Error, OSError, ValueError, LookupError, TypeError, EOFError, SyntaxError, RuntimeError, struct.error
"""What the decoding libraries raise."""


PictureLike = Union[str, os.PathLike[str], bytes, IO[bytes], Image.Image, "NDArray[Any]", "Tensor", Source, Output]


def open_picture(picture: PictureLike, name: str = "picture") -> Source:
    """Open a path, the bytes of a file, a binary file object, a result, a PIL image, an
    `(H, W, C)` array or `(C, H, W)` tensor. Floats run from 0 to 1."""
    if isinstance(picture, Source):
        return picture
    if isinstance(picture, str | os.PathLike):
        return open_file(Path(picture))
    if isinstance(picture, bytes | bytearray | memoryview):
        return open_bytes(bytes(picture), name)
    if isinstance(picture, io.TextIOBase):
        raise StyleError(f'{name}: the file was opened as text; open it with "rb"')
    if hasattr(picture, "read"):
        path = Path(picture.name) if isinstance(getattr(picture, "name", None), str) else None  # type: ignore[union-attr]
        return _decode(io.BytesIO(picture.read()), name, path)
    if hasattr(picture, "as_source"):
        return picture.as_source()
    if isinstance(picture, Image.Image):
        path = Path(picture.filename) if getattr(picture, "filename", "") else None  # type: ignore[attr-defined]
        return settle(name, Decoded(from_pillow(picture, name), picture.info, palette=palette_of(picture)), path)
    return settle(name, Decoded(from_array(picture, name)))


def open_style(style: Any) -> Source | Cube:
    """Open a picture, a built-in style or a .cube file."""
    style = located(style)
    if isinstance(style, str | os.PathLike) and is_cube(Path(style)):
        return open_cube(Path(style))
    return style if isinstance(style, Cube) else open_picture(style, "style")


def open_file(path: Path, name: str | None = None) -> Source:
    """Open a file. Messages call it `name`, or by its path."""
    refuse_cube(name or path)
    with open_input(path) as file:
        return _decode(file, name or str(path), path)


def open_bytes(data: bytes, name: str) -> Source:
    return _decode(io.BytesIO(data), name, None)


def _decode(file: IO[bytes], name: str, path: Path | None) -> Source:
    if not (head := file.read(formats.HEAD)):
        raise StyleError(f"{name}: the file is empty")
    kind = formats.format_of(head) or (formats.RAW if formats.named_as_raw(name) else None)
    if kind not in formats.READ:
        raise StyleError(f"{name}: {formats.refusal(kind)}")
    try:
        file.seek(0)
        return settle(name, (decode_tiff if kind == "TIFF" else DECODERS[kind])(file, name), path)
    except _DAMAGE as error:
        raise StyleError(f"{name}: the file is truncated or damaged") from error
