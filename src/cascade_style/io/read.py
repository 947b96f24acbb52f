"""Open a picture by its content, whatever its name."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import pyvips
from PIL import Image

from ..errors import StyleError
from .arrays import from_array, from_pillow
from .cube import Cube, is_cube, open_cube, refuse_cube
from .files import open_input
from .metadata import read_metadata
from .sizes import check_size
from .source import Source, settle

pyvips.cache_set_max(0)  # The cache would return the old pixels of a file that has changed.


_LOADERS = ("jpeg", "uhdr", "png", "tiff", "webp", "gif", "heif")
_HEIC_BRANDS = (b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1")
_SIGNATURES = (b"\xff\xd8", b"\x89PNG", b"GIF8", b"BM")
_NOT_A_PICTURE = "not a picture in a known format (JPEG, PNG, TIFF, WebP, AVIF, HEIC, GIF or BMP)"


def open_picture(picture: Any, name: str = "picture") -> Source:
    """Open a path, PIL image, `(H, W, C)` array or `(C, H, W)` tensor. Floats run from 0 to 1."""
    if isinstance(picture, Source):
        return picture
    if isinstance(picture, str | os.PathLike):
        return open_file(Path(picture))
    if hasattr(picture, "as_source"):
        return picture.as_source()
    if isinstance(picture, Image.Image):
        path = Path(picture.filename) if getattr(picture, "filename", "") else None  # type: ignore[attr-defined]
        return replace(settle(name, from_pillow(picture, name), path), palette=_palette(picture))
    return settle(name, from_array(picture, name))


def open_style(style: Any) -> Source | Cube:
    """Open a picture, or a .cube file."""
    if isinstance(style, str | os.PathLike) and is_cube(Path(style)):
        return open_cube(Path(style))
    return style if isinstance(style, Cube) else open_picture(style, "style")


def open_file(path: Path, name: str | None = None) -> Source:
    """Open a file. Messages call it `name`, or by its path."""
    refuse_cube(name or path)
    with open_input(path) as file:
        return _decode(file, name or str(path), path)


def open_bytes(data: bytes, name: str) -> Source:
    with tempfile.TemporaryFile(buffering=0) as file:
        with open(file.fileno(), "wb", closefd=False) as whole:
            whole.write(data)
        file.seek(0)
        return _decode(file, name, None)


def _decode(file: IO[bytes], name: str, path: Path | None) -> Source:
    head = file.read(16)
    if not head:
        raise StyleError(f"{name}: the file is empty")
    tiff, heic = head.startswith((b"II*", b"II+", b"MM\0")), head[4:8] == b"ftyp" and head[8:12] in _HEIC_BRANDS
    try:
        if heic or head.startswith(b"BM"):
            image = from_pillow(_open_with_pillow(file, heic), name)
        else:
            image = _open_with_vips(file, name, tiff)
        file.seek(0)
        source = settle(name, image, path, read_metadata(image, file if tiff else None))
        if head.startswith(b"\x89PNG") and image.get_typeof("palette"):
            from PIL.PngImagePlugin import PngImageFile

            source = replace(source, palette=_palette(PngImageFile(file)))
        return source
    except (pyvips.Error, OSError, ValueError, EOFError, SyntaxError, RuntimeError) as error:
        known = tiff or heic or head.startswith(_SIGNATURES) or head[8:12] in (b"WEBP", b"avif")
        raise StyleError(f"{name}: {'the file is truncated or damaged' if known else _NOT_A_PICTURE}") from error


def _palette(picture: Image.Image) -> bytes:
    palette = picture.palette if picture.mode == "P" else None
    return bytes(palette.palette) if palette and palette.mode == "RGB" else b""


def _open_with_vips(file: IO[bytes], name: str, tiff: bool) -> pyvips.Image:
    file.seek(0)
    source = pyvips.Source.new_from_descriptor(file.fileno())
    # A TIFF that is cut short only warns.
    image = pyvips.Image.new_from_source(source, "", access="sequential", fail_on="warning" if tiff else "error")
    if not image.get("vips-loader").startswith(_LOADERS):
        raise StyleError(f"{name}: {_NOT_A_PICTURE}")
    check_size(name, image.width, image.height)
    return image.copy_memory()


def _open_with_pillow(file: IO[bytes], heic: bool) -> Image.Image:
    """Open BMP and HEIC, which libvips's wheel cannot. `Image.open` would add a pixel limit of its own."""
    file.seek(0)
    if not heic:
        from PIL.BmpImagePlugin import BmpImageFile

        return BmpImageFile(file)
    from pillow_heif import HeifImageFile

    return HeifImageFile(file)
