"""Tell a picture's format from its first bytes."""

import re
from pathlib import PurePath

HEAD = 64
"""The bytes to give."""
READ = "JPEG", "PNG", "TIFF", "WebP", "AVIF", "HEIC", "GIF", "BMP"
RAW, VIDEO = "camera raw", "video"
_SIGNATURES = {
    RAW: rb"II\*\0....CR|IIR[OS]|MMOR|IIU\0|FUJIFILMCCD-RAW|....ftypcrx |II....HEAPCCDR|FOVb|\0MRM|........IIII.waR",
    "JPEG": rb"\xff\xd8",
    "PNG": rb"\x89PNG",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "WebP": rb"RIFF....WEBP",
    "AVIF": rb"....ftyp(....){0,9}avi[fs]",
    "HEIC": rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1)",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}[\x0c-\x7c]\0\0\0",
    VIDEO: rb"....(ftyp|moov|mdat|wide)|(....)?G@[\0\x11]|"
    rb"\x1aE\xdf\xa3|RIFF....AVI |FLV\x01|OggS|\0\0\x01\xba|0&\xb2u|YUV4MPEG",
    "Photoshop": rb"8BPS",
    "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "JPEG 2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "OpenEXR": rb"v/1\x01",
    "Radiance": rb"#\?(RADIANCE|RGBE)",
    "GIMP": rb"gimp xcf",
    "QOI": rb"qoif",
    "Netpbm": rb"P[1-7fF]\s+[\d#W]",
}
_RAW_SUFFIXES = (
    "3fr arw cr2 cr3 crw dcr dng erf fff iiq kdc mef mos mrw nef nrw orf pef raf raw rw2 rwl sr2 srf srw x3f"
)
_OTHER_SUFFIXES = (
    "jpg jpeg jfif jpe png apng tif tiff webp avif heic heif hif gif bmp psd jxl exr svg tga dds ico kra ora"
)


def format_of(head: bytes) -> str | None:
    return next((name for name, signature in _SIGNATURES.items() if re.match(signature, head, re.DOTALL)), None)


def named_as_raw(name: str) -> bool:
    return PurePath(name).suffix[1:].lower() in _RAW_SUFFIXES.split()


def named_as_picture(name: str) -> bool:
    return named_as_raw(name) or PurePath(name).suffix[1:].lower() in _OTHER_SUFFIXES.split()


def refusal(kind: str | None) -> str:
    """Say why a file of this kind, which is not one of `READ`, cannot be used."""
    if kind == RAW:
        return "this is camera raw, which is not read; develop it, and export a 16-bit TIFF"
    if kind == VIDEO:
        return "this is a video; style it with `cascade-style video`"
    if kind:
        return f"this is a {kind} picture, which is not read; export it as PNG or TIFF"
    return f"not a picture in a known format ({', '.join(READ[:-1])} or {READ[-1]})"
