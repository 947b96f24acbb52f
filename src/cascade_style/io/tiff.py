"""Decode a TIFF. tifffile says what it holds, and libvips turns its many kinds of pixel into colours."""

import io
import logging
from typing import IO, Any

import pyvips

from ..errors import StyleError
from .decoders import Decoded, load
from .formats import RAW, named_as_raw, refusal
from .sizes import check_size

_DNG_VERSION, _ORIENTATION, _XMP = 50706, 274, 700
_SENSORS = 32803, 34892
"""The photometric interpretations of a colour filter array, and of linear raw."""
_RGB, _YCBCR, _JPEG = 2, 6, 7
_MOST_SAMPLES = 56
"""As many channels as Photoshop saves."""

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # It would print each irregularity that it passes over.


def _rewritten(page: Any) -> IO[bytes]:
    """Return a page as a plain TIFF, if it is whole."""
    from tifffile import imwrite

    plain, pixels = io.BytesIO(), page.asarray()
    imwrite(
        plain,
        pixels,
        photometric=_RGB if (page.photometric, page.compression) == (_YCBCR, _JPEG) else page.photometric,
        planarconfig=page.planarconfig if page.samplesperpixel > 1 else None,
        extrasamples=page.extrasamples or None,
        colormap=page.colormap,
        iccprofile=page.iccprofile,
        resolution=page.resolution,
        resolutionunit=page.resolutionunit,
        extratags=[(t.code, t.dtype, t.count, t.value, True) for t in page.tags if t.code in (_ORIENTATION, _XMP)],
    )
    return plain


def _without_data_channels(image: pyvips.Image, extras: tuple[int, ...]) -> pyvips.Image:
    """An extra sample of the kind 0 is not alpha but data, such as a saved selection."""
    colors = image.bands - len(extras)
    alphas = [image[colors + index] for index, kind in enumerate(extras) if kind]
    return (image[:colors].bandjoin(alphas[0]) if alphas else image[:colors]) if extras else image


def decode_tiff(file: IO[bytes], name: str) -> Decoded:
    from tifffile import TiffFile

    with TiffFile(file, name="") as tiff:
        first, pages = tiff.pages.first, [p for p in tiff.pages if not (p.keyframe.is_reduced or p.keyframe.is_mask)]
        inner = [page.keyframe for page in (first, *(first.pages or ()))]
        if _DNG_VERSION in first.tags or any(page.photometric in _SENSORS for page in inner) or named_as_raw(name):
            raise StyleError(f"{name}: {refusal(RAW)}")
        if not pages and len(inner) > 1:
            raise StyleError(f"{name}: only its thumbnail can be read; export it as a plain TIFF")
        page = (pages[0] if pages else first).aspage()
        check_size(name, page.imagewidth, page.imagelength)
        if page.samplesperpixel > _MOST_SAMPLES:
            raise StyleError(f"{name}: it has {page.samplesperpixel} channels, and so is not a picture")
        if any(
            at + count > tiff.filehandle.size for at, count in zip(page.dataoffsets, page.databytecounts, strict=False)
        ):
            raise EOFError
        try:  # libvips only warns of damaged pixels, but also of a harmless tag. And it lacks ZSTD and LZMA.
            image = load(file, name, "warning", page=page.index)
        except pyvips.Error:
            if page.bitspersample not in (1, 8, 16, 32, 64):
                raise StyleError(f"{name}: its samples have {page.bitspersample} bits; save it with 8 or 16") from None
            image = load(_rewritten(page), name, "warning")
        return Decoded(_without_data_channels(image, page.extrasamples), count=len(pages), tiff=file)
