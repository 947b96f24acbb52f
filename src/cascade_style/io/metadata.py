"""What an output keeps of its content's metadata, and the recipe that it carries in XMP."""

import html
import re
import struct
import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pyvips
from PIL import ExifTags, Image

from ..errors import printable

_TAG = ExifTags.Base


@dataclass(frozen=True)
class Metadata:
    """An allow-list: everything else, such as a position or a thumbnail, is left behind."""

    author: str = ""
    copyright: str = ""
    date: str = ""
    """As EXIF spells it: 2020:12:31 23:59:59."""
    resolution: tuple[float, float] = (72 / 25.4, 72 / 25.4)
    """Pixels a millimetre, across and down."""
    recipe: str = ""
    origin: str = ""
    """In a batch, a digest of the inputs and settings, by which a later run knows that the output is up to date."""


def blob(image: pyvips.Image, name: str) -> bytes:
    return bytes(image.get(name)) if image.get_typeof(name) else b""


def _property(xmp: str, name: str) -> str:
    """Read an XMP property, written as an element or as an attribute."""
    found = re.search(rf'<{name}>(.*?)</{name}>|{name}="(.*?)"', xmp, re.DOTALL)
    text = found[1] or found[2] or "" if found else ""
    return html.unescape("; ".join(re.findall(r"<rdf:li[^>]*>([^<]*)<", text)) or text)


def read_tags(data: bytes | IO[bytes]) -> dict[int, Any]:
    """Return the tags of an EXIF block or an open TIFF file. Damaged tags do not spoil the picture."""
    exif, tags = Image.Exif(), dict[int, Any]()
    with suppress(SyntaxError, OSError, ValueError, KeyError, struct.error), warnings.catch_warnings(action="ignore"):
        exif.load(data) if isinstance(data, bytes) else exif.load_from_fp(data, data.seek(0) or None)
        tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
        tags |= exif.get_ifd(ExifTags.IFD.Interop)
    return {
        k: v.encode("latin-1", "replace").decode(errors="replace") if isinstance(v, str) else v for k, v in tags.items()
    }


def says_adobe_rgb(tags: dict[int, Any]) -> bool:
    """Cameras embed no profile for it. They name DCF's option file, and the colour space as other than sRGB's 1."""
    space = tags.get(_TAG.ColorSpace)
    return space == 2 or (space != 1 and str(tags.get(_TAG.InteropIndex)).startswith("R03"))


def read_metadata(image: pyvips.Image, tags: dict[int, Any]) -> Metadata:
    """Gather it from XMP, EXIF's tags and PNG's text chunks."""
    xmp = blob(image, "xmp-data").decode(errors="replace")
    tags = {tag: value for tag, value in tags.items() if isinstance(value, str)}

    def first(in_xmp: str, tag: int, in_png: str) -> str:
        chunks = (image.get(name) for name in image.get_fields() if re.fullmatch(rf"png-comment-\d+-{in_png}", name))
        with suppress(UnicodeDecodeError):
            return printable(
                " ".join((_property(xmp, in_xmp) or tags.get(tag, "").strip("\0") or next(chunks, "")).split())
            )[:1000]
        return ""

    date = re.findall(r"\d+", first("exif:DateTimeOriginal", _TAG.DateTimeOriginal, "Creation Time"))[:6]
    return Metadata(
        first("dc:creator", _TAG.Artist, "Author"),
        first("dc:rights", _TAG.Copyright, "Copyright"),
        "{}:{}:{} {}:{}:{}".format(*date) if len(date) == 6 and len(date[0]) == 4 else "",
        (image.xres, image.yres) if image.xres != 1 else Metadata.resolution,
        _property(xmp, "cascade:Recipe"),
        _property(xmp, "cascade:Origin"),
    )


def origin_of(path: Path) -> str:
    """Return the `origin` that a file carries, without decoding its pixels."""
    with suppress(OSError, pyvips.Error), path.open("rb") as file:
        image = pyvips.Image.new_from_source(pyvips.Source.new_from_descriptor(file.fileno()), "")
        return read_metadata(image, {}).origin
    return ""


def xmp_packet(metadata: Metadata) -> bytes:
    fields = {
        "<dc:creator><rdf:Seq><rdf:li>{}</rdf:li></rdf:Seq></dc:creator>": metadata.author,
        '<dc:rights><rdf:Alt><rdf:li xml:lang="x-default">{}</rdf:li></rdf:Alt></dc:rights>': metadata.copyright,
        "<exif:DateTimeOriginal>{}</exif:DateTimeOriginal>": metadata.date.replace(":", "-", 2).replace(" ", "T"),
        "<cascade:Recipe>{}</cascade:Recipe>": metadata.recipe,
        "<cascade:Origin>{}</cascade:Origin>": metadata.origin,
    }
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/" '
        'xmlns:exif="http://ns.adobe.com/exif/1.0/" xmlns:cascade="urn:cascade-style:1">'
        + "".join(form.format(html.escape(text, quote=False)) for form, text in fields.items() if text)
        + "</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()


def with_metadata(image: pyvips.Image, metadata: Metadata) -> pyvips.Image:
    image = image.copy(xres=metadata.resolution[0], yres=metadata.resolution[1])
    image.set_type(pyvips.GValue.blob_type, "xmp-data", xmp_packet(metadata))
    tags = {
        "ifd0-Artist": metadata.author,
        "ifd0-Copyright": metadata.copyright,
        "ifd2-DateTimeOriginal": metadata.date,
    }
    for name, text in tags.items():
        if text:  # libvips drops a last bracketed part, where it keeps a tag's type.
            image.set_type(pyvips.GValue.gstr_type, f"exif-{name}", f"{text} (ASCII, 0 components, 0 bytes)")
    return image
