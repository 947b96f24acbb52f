"""Open a picture by its content, whatever its name, and settle its rotation, colour space, depth and alpha."""

import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyvips
from numpy.typing import NDArray
from PIL import Image

from ..errors import StyleError
from . import profiles
from .metadata import Metadata, blob, read_metadata

pyvips.cache_set_max(0)  # The cache would return the old pixels of a file that has changed.

MAX_PIXELS = 200_000_000
Size = tuple[int, int]
"""Height and width."""

_LOADERS = ("jpeg", "uhdr", "png", "tiff", "webp", "gif", "heif")
_HEIC_BRANDS = (b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1")
_SIGNATURES = (b"\xff\xd8", b"\x89PNG", b"GIF8", b"BM")
_NOT_A_PICTURE = "not a picture in a known format (JPEG, PNG, TIFF, WebP, AVIF, HEIC, GIF or BMP)"


@dataclass(frozen=True, eq=False)
class Source:
    """A decoded picture. Pass it to several runs, and what they work out from it as a style is worked out once."""

    name: str
    rgb: pyvips.Image
    """Upright, three bands of 8 or 16 bits."""
    alpha: pyvips.Image | None
    """From 0 to 1."""
    profile: bytes | None
    depth: int
    metadata: Metadata
    path: Path | None = None
    palette: bytes = b""
    """For a palette picture, the RGB of each index: a mask's ids."""
    prepared: dict[Any, Any] = field(default_factory=dict, repr=False)

    @property
    def size(self) -> Size:
        return self.rgb.height, self.rgb.width

    def pixels(self, size: Size, profile: bytes | None) -> tuple[NDArray[np.float32], NDArray[np.float32] | None]:
        """Return `(H, W, 3)` colours in a profile, and `(H, W)` alpha, both from 0 to 1."""
        rgb = profiles.convert(self.rgb, self.profile, profile)
        rgb = rgb.cast("float") / _white(rgb)
        if self.alpha is not None:  # Hidden pixels take the nearest visible colour, so that theirs count nowhere.
            rgb = (self.alpha > 0).ifthenelse(
                rgb, ((self.alpha > 0).ifthenelse(rgb + 1, 0).fill_nearest() - 1).gaussblur(3, precision="float")
            )
        return _array(rgb, size), None if self.alpha is None else _array(self.alpha, size)[..., 0]


def _white(image: pyvips.Image) -> int:
    return 255 if image.format == "uchar" else 65535


def _array(image: pyvips.Image, size: Size) -> NDArray[np.float32]:
    if (image.height, image.width) != size:
        image = image.resize(size[1] / image.width, vscale=size[0] / image.height).clamp(min=0, max=1)
        image = image.embed(0, 0, size[1], size[0], extend="copy")
    return np.frombuffer(image.cast("float").write_to_memory(), np.float32).reshape(*size, image.bands)


def fitted(size: Size, long_side: float) -> Size:
    """Return a size scaled to this long side.

    >>> fitted((683, 1024), 512)
    (342, 512)
    """
    return max(1, round(size[0] * long_side / max(size))), max(1, round(size[1] * long_side / max(size)))


def check_size(name: str, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise StyleError(f"{name}: too large: {width} × {height} pixels is past the limit of 200 megapixels")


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
        return replace(_settle(name, _from_pillow(picture, name), path), palette=_palette(picture))
    return _settle(name, _from_array(picture, name))


def open_input(path: Path) -> IO[bytes]:
    try:
        return path.open("rb", buffering=0)  # libvips moves the descriptor, which a buffer would not notice.
    except FileNotFoundError:
        raise StyleError(f"{path}: no such file") from None
    except OSError as error:
        raise StyleError(f"{path}: cannot be read: {error.strerror}") from error


def open_file(path: Path, name: str | None = None) -> Source:
    """Open a file. Messages call it `name`, or by its path."""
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
        image = (
            _from_pillow(_open_with_pillow(file, heic), name)
            if heic or head.startswith(b"BM")
            else _open_with_vips(file, name, tiff)
        )
        file.seek(0)
        source = _settle(name, image, path, read_metadata(image, file if tiff else None))
        if head.startswith(b"\x89PNG") and image.get_typeof("palette"):
            from PIL.PngImagePlugin import PngImageFile

            source = replace(source, palette=_palette(PngImageFile(file)))
        return source
    except (pyvips.Error, OSError, ValueError, EOFError, SyntaxError, RuntimeError) as error:
        known = tiff or heic or head.startswith(_SIGNATURES) or head[8:12] in (b"WEBP", b"avif")
        raise StyleError(f"{name}: {'the file is truncated or damaged' if known else _NOT_A_PICTURE}") from error


def _palette(picture: Image.Image) -> bytes:
    return (
        bytes(picture.palette.palette)
        if picture.mode == "P" and picture.palette and picture.palette.mode == "RGB"
        else b""
    )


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


def _from_pillow(picture: Image.Image, name: str) -> pyvips.Image:
    check_size(name, *picture.size)
    plain = picture
    if picture.mode not in ("L", "RGB", "CMYK", "F", "I", "I;16", "I;16B") or picture.has_transparency_data:
        plain = picture.convert("RGBA")
    array = np.asarray(plain)
    image = _from_array(array.astype(np.uint16) if plain.mode.startswith("I") else array, name)
    image = image.copy(interpretation="cmyk" if plain.mode == "CMYK" else image.interpretation)
    for ours, theirs in {"icc-profile-data": "icc_profile", "exif-data": "exif", "xmp-data": "xmp"}.items():
        if isinstance(data := picture.info.get(theirs), bytes) and data:
            image.set_type(pyvips.GValue.blob_type, ours, data)
    with suppress(TypeError, ValueError, OverflowError):
        image.set_type(pyvips.GValue.gint_type, "orientation", int(picture.getexif().get(0x0112, 1)))
    return image


def _from_array(array: Any, name: str) -> pyvips.Image:
    if hasattr(array, "detach"):
        array = array.detach().cpu()
        array = (array.float() if array.is_floating_point() else array).numpy()
        array = array[0] if array.ndim == 4 and len(array) == 1 else array
        array = np.moveaxis(array, 0, -1) if array.ndim == 3 and len(array) <= 4 else array
    if not isinstance(array, np.ndarray):
        raise StyleError(f"{name}: expected a path, PIL image, array or tensor, not {type(array).__name__}")
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)):
        raise StyleError(f"{name}: shape {array.shape} is not a picture's: arrays are (H, W, C) and tensors (C, H, W)")
    check_size(name, array.shape[1], array.shape[0])
    if array.dtype not in (np.uint8, np.uint16):
        low, high = (-0.25, 1.25) if array.dtype.kind == "f" else (0, 255)
        if array.dtype.kind not in "fiub" or not low <= array.min() <= array.max() <= high:
            raise StyleError(f"{name}: floats must be finite and run from 0 to 1, and integers from 0 to 255")
        array = array.astype(np.float32 if array.dtype.kind in "fb" else np.uint8)
    return pyvips.Image.new_from_array(np.array(array, order="C"))


def _settle(name: str, image: pyvips.Image, path: Path | None = None, metadata: Metadata | None = None) -> Source:
    metadata, profile = metadata or read_metadata(image), blob(image, "icc-profile-data")
    if image.get_typeof("orientation") and image.get("orientation") != 1:
        image = image.autorot().copy_memory()
    if image.interpretation in ("lab", "labs", "labq"):
        image = image.colourspace("rgb16")
    inks = image.interpretation == "cmyk"
    if image.format in ("float", "double"):
        if not np.isfinite(image.avg()):
            raise StyleError(f"{name}: some of its pixels are not finite numbers")
        image = (image * 65535 + 0.5).cast("ushort")
    elif image.format not in ("uchar", "ushort"):
        raise StyleError(f"{name}: its samples are signed or 32-bit integers; save it with 8 or 16 bits")
    white, bands = _white(image), 4 if inks else 3 if image.bands >= 3 else 1
    colour, alpha = image[:bands], image[bands].cast("float") / white if image.bands > bands else None
    if alpha is not None and alpha.min() == 1:
        alpha = None
    if alpha is not None and alpha.max() == 0:
        raise StyleError(f"{name}: the picture is wholly transparent")
    own = profile if profiles.usable(profile, {1: b"GRAY", 3: b"RGB ", 4: b"CMYK"}[bands]) else None
    if own and bands != 3:
        colour, own = profiles.convert(colour, own, None), None
    elif inks:  # With no profile, the inks are taken as ideal.
        colour = ((white - colour[:3]) * (white - colour[3]) / white + 0.5).cast(image.format)
    elif bands == 1:
        colour = colour.bandjoin([colour, colour])
    colour = colour.copy(interpretation="srgb" if colour.format == "uchar" else "rgb16")
    return Source(name, colour, alpha, own, 8 if white == 255 else 16, metadata, path)
