"""A decoded picture, with its rotation, colour space, depth and alpha settled."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyvips
from numpy.typing import NDArray

from ..errors import StyleError
from . import profiles
from .metadata import Metadata, blob, read_metadata
from .sizes import Size, fitted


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

    def shrunk(self, long_side: int) -> "Source":
        """Return a copy that holds none of this one's memory, and is no larger than this."""
        height, width = fitted(self.size, min(long_side, max(self.size)))

        def small(image: pyvips.Image) -> pyvips.Image:
            return image.resize(width / image.width, vscale=height / image.height, kernel="linear").copy_memory()

        return replace(self, rgb=small(self.rgb), alpha=None if self.alpha is None else small(self.alpha), prepared={})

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


def settle(name: str, image: pyvips.Image, path: Path | None = None, metadata: Metadata | None = None) -> Source:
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
