"""However a file states its colours and channels, it is read as the same picture, or refused by its cause."""

import io
import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import pyvips
import tifffile
from PIL import ExifTags, Image

import cascade_style as cs

RGB = np.tile(np.repeat(np.uint8([[200, 40, 40], [128, 128, 128], [30, 160, 90], [20, 30, 60]]), 32, 0), (64, 1, 1))
LIGHT = ((RGB / 255 + 0.055) / 1.055) ** 2.4
P3 = LIGHT @ np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]]).T
WIDE = LIGHT @ np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]).T
ADOBE = (LIGHT @ np.array([[0.7152, 0.2848, 0], [0, 1, 0], [0, 0.0412, 0.9588]]).T) ** (256 / 563)
ADOBE_CHRM = struct.pack(">8I", 31270, 32900, 64000, 33000, 21000, 71000, 15000, 6000)


def curved(light):
    return 1.055 * light ** (1 / 2.4) - 0.055


def pq(light):
    power = (light * 0.0203) ** (2610 / 16384)
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def hlg(light):
    scene = 0.203 * light / (0.203 * light @ [0.2627, 0.678, 0.0593])[..., None] ** (1 / 6)
    return np.where(scene <= 1 / 12, (3 * scene) ** 0.5, 0.17883 * np.log(np.abs(12 * scene - 0.28467)) + 0.55991)


def deep(pixels):
    return (65535 * pixels).round().astype(np.uint16)


def png(pixels, **chunks):
    data = pyvips.Image.new_from_array(deep(pixels), interpretation="rgb16").pngsave_buffer(keep="none")
    named = [kind.encode() + body for kind, body in chunks.items()]
    return data[:33] + b"".join(struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in named) + data[33:]


def heic(pixels, primaries, transfer):
    file, codes = io.BytesIO(), {"color_primaries": primaries, "transfer_characteristics": transfer}
    pillow_heif.from_bytes("RGBA;16"[: pixels.shape[2]] + ";16", (128, 64), deep(pixels).tobytes()).save(
        file, quality=95, chroma=444, save_nclx_profile=True, matrix_coefficients=6, full_range_flag=1, **codes
    )
    return file.getvalue()


def avif(pixels, primaries, transfer):
    return imagecodecs.avif_encode(
        deep(pixels) >> 6, 95, speed=10, bitspersample=10, pixelformat="yuv444", primaries=primaries, transfer=transfer
    )


def saved(pixels, kind, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, **options)
    return file.getvalue()


def camera(space, index):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.ColorSpace: space, ExifTags.IFD.Interop: {1: index}}
    pixels = (255 * ADOBE).round().astype(np.uint8) if space != 1 else RGB
    return saved(pixels, "JPEG", quality=98, subsampling=0, exif=exif)


def tiff(*pages, **options):
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        for pixels, own in (page if isinstance(page, tuple) else (page, {}) for page in pages):
            writer.write(pixels, **{"photometric": "rgb", "metadata": None} | options | own)
    return file.getvalue()


def hdr_profile():
    """An ICC profile whose first tag is swapped for a cicp tag."""
    profile = bytes(pyvips.Image.profile_load("p3"))
    tag, data = struct.pack(">4sII", b"cicp", len(profile), 12), b"cicp" + bytes([0, 0, 0, 0, 9, 16, 0, 1])
    return (len(profile) + 12).to_bytes(4) + profile[4:132] + tag + profile[144:] + data


def animated(kind):
    return saved(RGB, kind, save_all=True, append_images=[Image.fromarray(255 - RGB)] * 2, quality=98, lossless=True)


def read(data, recipe="fast"):
    Path("in.png").write_bytes(data)
    return cs.stylize("in.png", RGB, recipe, strength=0)


def assert_the_picture(result, levels):
    assert np.abs(255 * result.pixels[8:56, 16::32] - RGB[8:56, 16::32]).max() <= levels and result.alpha is None


HALF = np.zeros((64, 128), np.uint8) + 255 * (np.arange(128) < 64).astype(np.uint8)
SAME = {
    "P3 by cICP": lambda: png(curved(P3), cICP=bytes([12, 13, 0, 1]), gAMA=struct.pack(">I", 100000)),
    "narrow Rec. 2020": lambda: png((16 + 219 * curved(WIDE)) / 256, cICP=bytes([9, 13, 0, 0])),
    "linear by gAMA": lambda: png(LIGHT, gAMA=struct.pack(">I", 100000)),
    "gamma 1.8": lambda: png(LIGHT ** (1 / 1.8), gAMA=struct.pack(">I", 55556)),
    "the usual gAMA": lambda: png(RGB / 255, gAMA=struct.pack(">I", 45455)),
    "sRGB before gAMA": lambda: png(RGB / 255, sRGB=b"\0", gAMA=struct.pack(">I", 100000)),
    "Adobe RGB by cHRM": lambda: png(ADOBE, gAMA=struct.pack(">I", 45471), cHRM=ADOBE_CHRM),
    "P3 HEIC": lambda: heic(curved(P3), 12, 13),
    "opaque deep HEIC": lambda: heic(np.dstack([RGB / 255, np.ones((64, 128))]), 1, 13),
    "P3 AVIF": lambda: avif(curved(P3), 12, 13),
    "opaque deep AVIF": lambda: (
        pyvips.Image.new_from_array(deep(RGB / 255), interpretation="rgb16")
        .bandjoin(65535)
        .heifsave_buffer(compression="av1", bitdepth=10, Q=95, effort=0)
    ),
    "AVIF branded mif1": lambda: saved(RGB, "AVIF", quality=98).replace(b"ftypavif", b"ftypmif1"),
    "a camera's Adobe RGB": lambda: camera(65535, "R03"),
    "the same, since converted": lambda: camera(1, "R03"),
    "a saved selection": lambda: tiff(np.dstack([RGB, HALF]), extrasamples=[0]),
    "two of them": lambda: tiff(np.dstack([RGB, HALF, HALF]), extrasamples=[0, 0], compression="zstd"),
    "a thumbnail first": lambda: tiff((RGB[::4, ::4], {"subfiletype": 1}), RGB),
    "ZSTD": lambda: tiff(deep(RGB / 255), compression="zstd", predictor=True),
    "LZMA in planes": lambda: tiff(RGB.transpose(2, 0, 1), compression="lzma", planarconfig="separate"),
    "ZSTD, turned, with a profile": lambda: tiff(
        deep(curved(P3))[::-1, ::-1],
        compression="zstd",
        iccprofile=bytes(pyvips.Image.profile_load("p3")),
        extratags=[(274, "H", 1, 3, True)],
    ),
    "unterminated text": lambda: tiff(RGB, software="scanner1").replace(b"scanner1\0", b"scanner12"),
    "a JPEG with no end": lambda: saved(RGB, "JPEG", quality=98)[:-2],
    "a progressive one": lambda: saved(RGB, "JPEG", quality=98, progressive=True)[:-2],
    "a PNG with no end": lambda: saved(RGB, "PNG")[:-12],
    "a PNG with a bad note": lambda: png(RGB / 255, tEXt=b"a\0note").replace(b"note", b"nose"),
    "a GIF with no end": lambda: saved(RGB, "GIF")[:-1],
}


@pytest.mark.parametrize("kind", SAME)
def test_it_is_the_same_picture(kind, folder):
    result = read(SAME[kind]())
    assert_the_picture(result, 6)  # Little CMS is a few levels off in the darkest channel of a vivid colour.
    assert not result.notices


HDR = {
    "PQ PNG": lambda: png(pq(WIDE), cICP=bytes([9, 16, 0, 1])),
    "PQ in P3": lambda: avif(pq(P3), 12, 16),
    "HLG HEIC": lambda: heic(hlg(WIDE), 9, 18),
    "PQ by ICC": lambda: tiff(deep(pq(WIDE)), iccprofile=hdr_profile()),
}


@pytest.mark.parametrize("kind", HDR)
def test_hdr_is_tone_mapped_and_that_is_said(kind, folder):
    result = read(HDR[kind]())
    assert_the_picture(result, 5)
    assert "HDR" in result.notices[0]


def test_a_stated_gamut_is_kept_and_a_linear_curve_is_not(folder):
    green = read(png(np.zeros((8, 8, 3)) + np.array([0, 1, 0]), cICP=bytes([12, 13, 0, 1])), "color")
    assert green.image.getpixel((0, 0)) == (0, 255, 0) and green.profile
    assert_the_picture(read(SAME["linear by gAMA"](), "color"), 1)


def test_only_the_real_alpha_of_several_channels_is_alpha(folder):
    assert np.array_equal(read(tiff(np.dstack([RGB, 255 - HALF, HALF]), extrasamples=[0, 2])).alpha, HALF / 255)


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "AVIF", "TIFF"])
def test_later_frames_and_pages_are_dropped_with_a_notice(kind, folder):
    result = read(animated(kind))
    assert_the_picture(result, 3)
    assert "frames or pages" in result.notices[0]


def sensor(**thumbnail):
    mosaic = deep(LIGHT[..., 1]), {"photometric": 32803}
    return tiff((RGB[::4, ::4], {"subfiletype": 1, "subifds": 1, **thumbnail}), mosaic)


def garbled():
    data = bytearray(tiff(np.random.default_rng(0).integers(0, 9, RGB.shape, np.uint8), compression="lzw"))
    data[-9000:] = b"\xff" * 9000
    return data


REFUSED = {
    "DNG": (lambda: sensor(extratags=[(50706, "B", 4, (1, 4, 0, 0), True)]), "camera raw"),
    "NEF": (sensor, "camera raw"),
    "CR2": (lambda: b"II*\0\x10\0\0\0CR\2\0" + bytes(60), "camera raw"),
    "CR3": (lambda: b"\0\0\0\x18ftypcrx " + bytes(60), "camera raw"),
    "floats to 255": (lambda: tiff(RGB.astype(np.float32)), "floats run from 20 to 200"),
    "a log curve": (lambda: png(LIGHT, cICP=bytes([1, 9, 0, 1])), "colour space is not known"),
    "garbled pixels": (garbled, "damaged"),
    "a JPEG that lacks more than its end": (lambda: saved(RGB, "JPEG", quality=98)[:-40], "truncated"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_what_cannot_be_read_rightly_is_refused_by_its_cause(kind, refusal):
    Path("in.tif").write_bytes(REFUSED[kind][0]())
    assert REFUSED[kind][1] in refusal("run in.tif s.png -o out.png")
