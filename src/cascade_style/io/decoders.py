"""Decode each format, with the library that reads it best. All give libvips images, whose last band may be alpha."""

import io
import struct
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np
import pyvips
from PIL import Image

from .arrays import from_array, from_pillow, with_info
from .sizes import check_size

pyvips.cache_set_max(0)  # The cache would return the old pixels of a file that has changed.


@dataclass(frozen=True)
class Decoded:
    image: pyvips.Image
    info: Mapping[Any, Any] = field(default_factory=dict)
    """What libvips does not pass on about its colours, under Pillow's names."""
    count: int = 1
    """The frames or pages in the file."""
    palette: bytes = b""
    tiff: IO[bytes] | None = None
    """A file whose tags hold the metadata."""


def load(file: IO[bytes], name: str, fail_on: str = "error", **options: Any) -> pyvips.Image:
    file.seek(0)
    in_memory = isinstance(file, io.BytesIO)
    source = (
        pyvips.Source.new_from_memory(file.read()) if in_memory else pyvips.Source.new_from_descriptor(file.fileno())
    )
    image = pyvips.Image.new_from_source(source, "", access="sequential", fail_on=fail_on, **options)
    check_size(name, image.width, image.height)
    return image.copy_memory()


def palette_of(picture: Image.Image) -> bytes:
    palette = picture.palette if picture.mode == "P" else None
    return bytes(palette.palette) if palette and palette.mode == "RGB" else b""


def _animation(file: IO[bytes], name: str) -> Decoded:
    image = load(file, name)
    return Decoded(image, count=image.get_n_pages())


def _jpeg(file: IO[bytes], name: str) -> Decoded:
    try:
        return Decoded(load(file, name))
    except pyvips.Error:  # If only its end marker is missing, then with one it decodes without even a warning.
        file.seek(0)
        return Decoded(load(io.BytesIO(file.read() + b"\xff\xd9"), name, "warning"))


def _png_chunks(file: IO[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Yield the kind and the start of each chunk before the pixels. Neither libvips nor Pillow gives cICP."""
    at = 8
    while file.seek(at) and (head := file.read(8 + 768))[4:8] not in (b"IDAT", b""):
        length = int.from_bytes(head[:4])
        yield head[4:8], head[8 : 8 + length]
        at += length + 12


def _png(file: IO[bytes], name: str) -> Decoded:
    image, chunks = load(file, name), dict(_png_chunks(file))
    info = {ours: chunks[kind] for ours, kind in (("cicp", b"cICP"), ("srgb", b"sRGB")) if kind in chunks}
    gamma, chromaticity = int.from_bytes(chunks.get(b"gAMA", b"")) / 1e5, chunks.get(b"cHRM", b"")
    primaries = tuple(x / 1e5 for x in struct.unpack(">8I", chromaticity)) if len(chromaticity) == 32 else None
    return Decoded(
        image,
        {**info, "gamma": gamma, "chromaticity": primaries},
        int.from_bytes(chunks.get(b"acTL", b"\1")[:4]),
        chunks.get(b"PLTE", b"") if image.get_typeof("palette") else b"",
    )


def _bmp(file: IO[bytes], name: str) -> Decoded:
    from PIL.BmpImagePlugin import BmpImageFile  # `Image.open` would add a pixel limit of its own.

    return Decoded(from_pillow(BmpImageFile(file), name))


def _full_scale(image: pyvips.Image, bits: int) -> pyvips.Image:
    """libheif's 10 and 12 bits come shifted up, so that white and opaque fall short of 65535."""
    if image.format == "uchar":
        return image
    return image.linear(65535 / (65536 - 2 ** (16 - bits)), 0.5).cast("ushort").copy_memory()


def _heic(file: IO[bytes], name: str) -> Decoded:
    from pillow_heif import open_heif

    heif = open_heif(file, convert_hdr_to_8bit=False)
    check_size(name, *heif.size)
    image = _full_scale(from_array(np.asarray(heif), name), heif.info["bit_depth"])
    if heif.premultiplied_alpha:
        image = (image.unpremultiply(max_alpha=np.iinfo(np.asarray(heif).dtype).max) + 0.5).cast(image.format)
    image = with_info(image, heif.info)
    image.remove("orientation")  # libheif has turned it upright.
    return Decoded(image, heif.info, len(heif))


def _avif(file: IO[bytes], name: str) -> Decoded:
    if file.read(12).endswith(b"avis"):  # libvips reads no sequences.
        from PIL.AvifImagePlugin import AvifImageFile

        file.seek(0)
        first = AvifImageFile(file)
        return Decoded(from_pillow(first, name), _heif_info(file), first.n_frames)
    image = load(file, name)
    return Decoded(_full_scale(image, image.get("bits-per-sample")), _heif_info(file), image.get_n_pages())


def _heif_info(file: IO[bytes]) -> Mapping[str, Any]:
    """Return what the header says of the main picture. A sequence need not have one."""
    from pillow_heif import open_heif

    try:
        return open_heif(file).info
    except (ValueError, IndexError, EOFError):
        return {}


DECODERS: dict[str, Callable[[IO[bytes], str], Decoded]] = {
    "JPEG": _jpeg,
    "PNG": _png,
    "WebP": _animation,
    "GIF": _animation,
    "BMP": _bmp,
    "HEIC": _heic,
    "AVIF": _avif,
}
