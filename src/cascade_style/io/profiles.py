"""ICC profiles. None stands for sRGB."""

import io
import tempfile
from functools import cache
from pathlib import Path

import pyvips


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
