"""Bring pictures that are already in memory into libvips."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyvips
from PIL import Image

from ..errors import StyleError
from .sizes import check_size

FLOATS = -0.25, 1.25
"""Floats that stray further from 0 to 1 are on some other scale."""


def with_info(image: pyvips.Image, info: Mapping[Any, Any]) -> pyvips.Image:
    """Attach the profile and the metadata in an `info` such as Pillow's."""
    image = image.copy()
    for ours, theirs in {"icc-profile-data": "icc_profile", "exif-data": "exif", "xmp-data": "xmp"}.items():
        if isinstance(data := info.get(theirs), bytes) and data:
            image.set_type(pyvips.GValue.blob_type, ours, data)
    return image


def from_pillow(picture: Image.Image, name: str) -> pyvips.Image:
    check_size(name, *picture.size)
    plain = picture
    if picture.mode not in ("L", "RGB", "CMYK", "F", "I", "I;16", "I;16B") or picture.has_transparency_data:
        plain = picture.convert("RGBA")
    array = np.asarray(plain)
    image = from_array(array.astype(np.uint16) if plain.mode.startswith("I") else array, name)
    image = image.copy(interpretation="cmyk" if plain.mode == "CMYK" else image.interpretation)
    image = with_info(image, picture.info)
    with suppress(TypeError, ValueError, OverflowError):
        image.set_type(pyvips.GValue.gint_type, "orientation", int(picture.getexif().get(0x0112, 1)))
    return image


def from_array(array: Any, name: str) -> pyvips.Image:
    if hasattr(array, "detach"):
        array = array.detach().cpu()
        array = (array.float() if array.is_floating_point() else array).numpy()
        array = array[0] if array.ndim == 4 and len(array) == 1 else array
        array = np.moveaxis(array, 0, -1) if array.ndim == 3 and len(array) <= 4 else array
    if not isinstance(array, np.ndarray):
        raise StyleError(
            f"{name}: expected a path, bytes, file, PIL image, array or tensor, not {type(array).__name__}"
        )
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)):
        raise StyleError(f"{name}: shape {array.shape} is not a picture's: arrays are (H, W, C) and tensors (C, H, W)")
    check_size(name, array.shape[1], array.shape[0])
    if array.dtype not in (np.uint8, np.uint16):
        low, high = FLOATS if array.dtype.kind == "f" else (0, 255)
        if array.dtype.kind not in "fiub" or not low <= array.min() <= array.max() <= high:
            raise StyleError(f"{name}: floats must be finite and run from 0 to 1, and integers from 0 to 255")
        array = array.astype(np.float32 if array.dtype.kind in "fb" else np.uint8)
    return pyvips.Image.new_from_array(np.array(array, order="C"))
