"""ICC profiles. None stands for sRGB."""

import io
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pyvips
from numpy.typing import NDArray


@cache
def srgb() -> bytes:
    return bytes(pyvips.Image.profile_load("srgb"))


def describe(profile: bytes | None) -> str:
    if profile is None:
        return "sRGB"
    from PIL import ImageCms

    return ImageCms.getProfileDescription(ImageCms.ImageCmsProfile(io.BytesIO(profile))).strip()


def usable(profile: bytes, space: bytes) -> bool:
    """Tell whether a profile is whole and describes this kind of data: b"RGB ", b"GRAY" or b"CMYK"."""
    if profile[16:20] != space:
        return False
    from PIL import ImageCms

    try:
        ImageCms.ImageCmsProfile(io.BytesIO(profile))
    except OSError:
        return False
    return True


def tagged(image: pyvips.Image, profile: bytes | None) -> pyvips.Image:
    image = image.copy()
    image.set_type(pyvips.GValue.blob_type, "icc-profile-data", profile or srgb())
    return image


def convert(image: pyvips.Image, source: bytes | None, target: bytes | None) -> pyvips.Image:
    """Convert 8 or 16-bit pixels from one profile to another, giving 16-bit RGB."""
    if source == target:
        return image
    with tempfile.TemporaryDirectory() as folder:  # libvips takes a target profile only as a file.
        path = Path(folder, "target.icc")
        path.write_bytes(target or srgb())
        return tagged(image, source).icc_transform(str(path), embedded=True, intent="relative", depth=16)


def convert_colors(colors: NDArray[np.float32], source: bytes | None, target: bytes | None) -> NDArray[np.float32]:
    """Convert `(N, 3)` colours from 0 to 1."""
    image = pyvips.Image.new_from_array(
        (colors.clip(0, 1)[None] * 65535 + 0.5).astype(np.uint16), interpretation="rgb16"
    )
    return (convert(image, source, target).numpy().reshape(-1, 3) / 65535).astype(np.float32)
