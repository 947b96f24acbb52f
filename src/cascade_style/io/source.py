"""A decoded picture, with its rotation, colour space, depth and alpha settled."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyvips
from numpy.typing import NDArray

from ..caching import Cache
from ..errors import StyleError
from . import profiles
from .arrays import FLOATS
from .color import ADOBE_RGB, Color, UnknownColor, stated_color
from .decoders import Decoded
from .hdr import to_standard
from .metadata import Metadata, blob, read_metadata, read_tags, says_adobe_rgb
from .sizes import Size, fitted

_MOST_SIZES = 4


class Blank(StyleError):
    """A picture is wholly transparent."""


@dataclass(frozen=True, eq=False)
class Source:
    """A decoded picture. Pass it to several runs, and what they work out from it as a style is worked out once."""

    name: str
    rgb: pyvips.Image
    """Upright, three bands of 8 or 16 bits."""
    alpha: pyvips.Image | None
    """From 0 to 1."""
    profile: bytes | None
    workspace: bytes | None
    """The profile in which a photographic recipe works and writes."""
    depth: int
    metadata: Metadata
    path: Path | None = None
    palette: bytes = b""
    """For a palette picture, the RGB of each index: a mask's ids."""
    notices: tuple[str, ...] = ()
    """What the file has that was dropped."""
    prepared: Cache[Any] = field(default_factory=lambda: Cache(_MOST_SIZES), init=False, repr=False)
    """What it has been turned into as a style."""

    @property
    def size(self) -> Size:
        return self.rgb.height, self.rgb.width

    def __getstate__(self) -> dict[str, Any]:
        """Let it travel to a worker."""
        arrays = {"rgb": self.rgb.numpy(), "alpha": None if self.alpha is None else self.alpha.numpy()}
        return vars(self) | arrays

    def __setstate__(self, state: dict[str, Any]) -> None:
        rgb, alpha = state["rgb"], state["alpha"]
        vars(self).update(
            state,
            rgb=pyvips.Image.new_from_array(rgb, interpretation="srgb" if rgb.dtype == np.uint8 else "rgb16"),
            alpha=None if alpha is None else pyvips.Image.new_from_array(alpha),
        )

    def shrunk(self, long_side: int) -> "Source":
        """Return a copy that holds none of this one's memory, and is no larger than this."""
        height, width = fitted(self.size, min(long_side, max(self.size)))

        def small(image: pyvips.Image) -> pyvips.Image:
            return image.resize(width / image.width, vscale=height / image.height, kernel="linear").copy_memory()

        return replace(self, rgb=small(self.rgb), alpha=None if self.alpha is None else small(self.alpha))

    def pixels(self, size: Size, profile: bytes | None) -> tuple[NDArray[np.float32], NDArray[np.float32] | None]:
        """Return `(H, W, 3)` colours in a profile, and `(H, W)` alpha, both from 0 to 1."""
        rgb = profiles.convert(self.rgb, self.profile, profile)
        rgb = rgb.cast("float") / _white(rgb)
        if self.alpha is not None:  # Hidden pixels take the nearest visible colour, so that theirs count nowhere.
            visible = self.alpha > 0
            nearest = visible.ifthenelse(rgb + 1, 0).fill_nearest() - 1
            rgb = visible.ifthenelse(rgb, nearest.gaussblur(3, precision="float"))
        return _array(rgb, size), None if self.alpha is None else _array(self.alpha, size)[..., 0]


def _white(image: pyvips.Image) -> int:
    return 255 if image.format == "uchar" else 65535


def _array(image: pyvips.Image, size: Size) -> NDArray[np.float32]:
    if (image.height, image.width) != size:
        image = image.resize(size[1] / image.width, vscale=size[0] / image.height).clamp(min=0, max=1)
        image = image.embed(0, 0, size[1], size[0], extend="copy")
    return np.frombuffer(image.cast("float").write_to_memory(), np.float32).reshape(*size, image.bands)


def _integers(name: str, image: pyvips.Image) -> pyvips.Image:
    if image.interpretation in ("lab", "labs", "labq"):
        return image.colorspace("rgb16")
    if image.format in ("uchar", "ushort"):
        return image
    if image.format not in ("float", "double"):
        raise StyleError(f"{name}: its samples are signed or 32-bit integers; save it with 8 or 16 bits")
    if not np.isfinite(image.avg()):
        raise StyleError(f"{name}: some of its pixels are not finite numbers")
    if not FLOATS[0] <= (low := image.min()) <= (high := image.max()) <= FLOATS[1]:
        raise StyleError(f"{name}: its floats run from {low:.3g} to {high:.3g}, not from 0 to 1; save it with 16 bits")
    return (image * 65535 + 0.5).cast("ushort")


def _alpha(name: str, band: pyvips.Image) -> pyvips.Image | None:
    if band.max() == 0:
        raise Blank(f"{name}: the picture is wholly transparent")
    return None if band.min() == _white(band) else band.cast("float") / _white(band)


def _rgb(color: pyvips.Image, profile: bytes | None) -> tuple[pyvips.Image, bytes | None]:
    """Return grey, RGB or inks as RGB, with the profile that it is then in."""
    white = _white(color)
    if profile and color.bands != 3:
        color, profile = profiles.convert(color, profile, None), None
    elif color.bands == 4:  # With no profile, the inks are taken as ideal.
        color = ((white - color[:3]) * (white - color[3]) / white + 0.5).cast(color.format)
    elif color.bands == 1:
        color = color.bandjoin([color, color])
    return color.copy(interpretation="srgb" if color.format == "uchar" else "rgb16"), profile


def _in_color(source: Source, color: Color) -> Source:
    rgb = source.rgb
    if color.narrow:
        black, span = (level * (_white(rgb) + 1) / 256 for level in (16, 219))
        rgb = ((rgb - black) * (65535 / span) + 0.5).cast("ushort").copy(interpretation="rgb16")
    if not color.hdr:
        return replace(source, rgb=rgb, profile=color.profile, workspace=color.workspace)
    codes = np.array((rgb * (65535 // _white(rgb))).cast("ushort").numpy())
    for rows in np.array_split(codes, 1 + codes.size // 2**20):
        rows[:] = 65535 * to_standard(rows, color.hdr, color.primaries).clip(0, 1) + 0.5
    rgb = pyvips.Image.new_from_array(codes, interpretation="rgb16")
    notice = f"{source.name} is HDR; it was tone-mapped to the standard range."
    return replace(source, rgb=rgb, profile=None, workspace=None, notices=(*source.notices, notice))


def settle(name: str, decoded: Decoded, path: Path | None = None) -> Source:
    image, profile = decoded.image, blob(decoded.image, "icc-profile-data")
    tags = read_tags(decoded.tiff or blob(image, "exif-data"))
    metadata = read_metadata(image, tags)
    if image.get_typeof("orientation") and image.get("orientation") != 1:
        image = image.autorot().copy_memory()
    image = _integers(name, image)
    bands = 4 if image.interpretation == "cmyk" else 3 if image.bands >= 3 else 1
    usable = profile if profiles.usable(profile, {1: b"GRAY", 3: b"RGB ", 4: b"CMYK"}[bands]) else None
    try:
        stated = stated_color(decoded.info, usable) or (ADOBE_RGB if not usable and says_adobe_rgb(tags) else None)
    except UnknownColor as error:
        raise StyleError(f"{name}: its colour space is not known ({error}); export it with an ICC profile") from None
    stated = None if bands == 4 else stated
    rgb, own = _rgb(image[:bands], None if stated else usable)
    source = Source(
        name,
        rgb,
        _alpha(name, image[bands]) if image.bands > bands else None,
        own,
        own,
        8 if image.format == "uchar" else 16,
        metadata,
        path,
        decoded.palette,
        (f"{name} has {decoded.count} frames or pages; only one is used.",) * (decoded.count > 1),
    )
    return _in_color(source, stated) if stated else source
