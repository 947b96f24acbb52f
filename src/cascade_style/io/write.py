"""Encode a picture, keeping as much of its depth and alpha as the format can."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyvips
from numpy.typing import NDArray

from ..errors import StyleError
from . import profiles
from .metadata import Metadata, with_metadata, xmp_packet
from .sizes import Size


class Format(NamedTuple):
    saver: str
    options: dict[str, Any]
    depth: int = 8
    alpha: bool = True
    """`(H, W)`, from 0 to 1, if the content had transparency."""
    longest_side: int = 10_000_000
    largest_xmp: int = 2**24


_JPEG = Format(
    "jpegsave_buffer", {"Q": 95, "subsample_mode": "off"}, alpha=False, longest_side=65500, largest_xmp=60000
)
_TIFF = Format("tiffsave_buffer", {"compression": "deflate", "level": 3, "resunit": "inch"}, depth=16)
FORMATS = {
    ".png": Format("pngsave_buffer", {"compression": 2, "filter": "up"}, depth=16, longest_side=1_000_000),
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".tif": _TIFF,
    ".tiff": _TIFF,
    ".webp": Format("webpsave_buffer", {"Q": 95, "smart_subsample": True}, longest_side=16383),
    ".avif": Format("heifsave_buffer", {"Q": 90, "compression": "av1", "effort": 2}, longest_side=16384),
}


def format_for(path: Path, size: Size = (1, 1), metadata: Metadata | None = None) -> Format:
    """Return the format that a name asks for, if it can hold such a picture."""
    kind = FORMATS.get(path.suffix.lower())
    if kind is None:
        raise StyleError(f"{path}: cannot write this format; end the name with one of {', '.join(FORMATS)}")
    if max(size) > kind.longest_side:
        raise StyleError(f"{path}: this format holds at most {kind.longest_side} pixels a side; use .tif")
    if metadata and len(xmp_packet(metadata)) > kind.largest_xmp:
        raise StyleError(f"{path}: the recipe is too long to be stored in this format; use .png or .tif")
    return kind


@dataclass(frozen=True, eq=False)
class Output:
    """A picture ready to be written."""

    pixels: NDArray[np.float32] = field(repr=False)
    """`(H, W, 3)`, from 0 to 1."""
    alpha: NDArray[np.float32] | None = field(default=None, repr=False)
    depth: int = 8
    profile: bytes | None = field(default=None, repr=False)
    """The ICC profile that the pixels are in; None is sRGB."""
    metadata: Metadata = field(default=Metadata(), repr=False)

    def quantised(self, depth: int = 8, alpha: bool = True) -> pyvips.Image:
        """Return integer pixels. Without `alpha`, transparent parts are laid on white."""
        height, width, _ = self.pixels.shape
        image = pyvips.Image.new_from_memory(np.ascontiguousarray(self.pixels).data, width, height, 3, "float")
        if self.alpha is not None:
            cover = pyvips.Image.new_from_memory(np.ascontiguousarray(self.alpha).data, width, height, 1, "float")
            image = image.bandjoin(cover) if alpha else (image - 1) * cover + 1
        image = image.linear(2**depth - 1, 0.5).cast("uchar" if depth == 8 else "ushort")
        return image.copy(interpretation="srgb" if depth == 8 else "rgb16")

    def losses_in(self, kind: Format) -> list[str]:
        """Say what a format cannot keep."""
        notices = []
        if self.alpha is not None and not kind.alpha:
            notices.append("This format has no transparency, so the picture was laid on white.")
        if self.depth > kind.depth:
            notices.append("This format holds 8 bits; .png and .tif keep all 16.")
        return notices

    def encode(self, kind: str | Format = "png") -> bytes:
        """Return the bytes of a "png", "jpg", "tif", "webp" or "avif" file."""
        if isinstance(kind, str):
            kind = format_for(Path("result." + kind.lstrip(".")), self.pixels.shape[:2], self.metadata)
        image = profiles.tagged(self.quantised(min(self.depth, kind.depth), kind.alpha), self.profile)
        return getattr(with_metadata(image, self.metadata), kind.saver)(**kind.options)
