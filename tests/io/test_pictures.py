"""Files as cameras and editors save them, and what an output keeps."""

import struct
import zlib

import numpy as np
import pillow_heif
import pytest
import pyvips
import tifffile
import torch
from PIL import ExifTags, Image

import cascade_style as cs

pillow_heif.register_heif_opener()
P3 = bytes(pyvips.Image.profile_load("p3"))


def unchanged(picture, recipe="color", **options):
    return cs.stylize(picture, np.zeros((8, 8, 3), np.uint8), recipe, strength=0, **options)


def error(result, expected):
    return np.abs(np.asarray(result.image.convert("RGB"), float) - np.asarray(expected.convert("RGB"))).mean()


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "WEBP", "AVIF", "HEIF", "BMP", "GIF"])
def test_formats_are_read_by_content_under_any_name(kind, content, tmp_path):
    path = tmp_path / "写真 (1), 100% [final].png"
    content.save(path, kind, quality=95) if kind != "TIFF" else content.save(path, kind)
    assert error(unchanged(path), content) < (4 if kind not in ("PNG", "TIFF", "BMP") else 1e-9)


@pytest.mark.parametrize("suffix", [".jpg", ".heic", ".png", ".tif", ".webp"])
def test_a_picture_is_turned_upright_exactly_once(suffix, content, tmp_path):
    exif, path = Image.Exif(), tmp_path / f"turned{suffix}"
    exif[ExifTags.Base.Orientation] = 6
    content.transpose(Image.Transpose.ROTATE_90).save(path, exif=exif.tobytes())
    for given in (path, Image.open(path)):
        assert error(unchanged(unchanged(given).save(tmp_path / "out.png", overwrite=True)), content) < 8


@pytest.mark.parametrize("mode", ["L", "P", "CMYK", "1"])
def test_grey_palette_and_cmyk_are_read(mode, content, tmp_path):
    content.convert(mode).save(tmp_path / "a.tif")
    assert error(unchanged(tmp_path / "a.tif"), content.convert(mode)) < 0.6


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_sixteen_bits_survive(suffix, tmp_path):
    deep = np.random.default_rng(0).integers(0, 65536, (20, 30, 3), np.uint16)
    tifffile.imwrite(tmp_path / "deep.tif", deep, photometric="rgb")
    assert np.array_equal(
        pyvips.Image.new_from_file(unchanged(tmp_path / "deep.tif").save(tmp_path / f"out{suffix}")).numpy(), deep
    )


@pytest.mark.parametrize("recipe", ["photo", "color"])
def test_a_saturated_display_p3_patch_survives(recipe, tmp_path):
    Image.new("RGB", (40, 40), (0, 255, 0)).save(tmp_path / "wide.png", icc_profile=P3)
    saved = Image.open(unchanged(tmp_path / "wide.png", recipe).save(tmp_path / "out.png"))
    assert saved.getpixel((5, 5)) == (0, 255, 0) and saved.info["icc_profile"] == P3


def test_a_painting_is_converted_to_srgb(content, tmp_path):
    pyvips.Image.new_from_array(np.asarray(content), interpretation="srgb").icc_transform(
        "p3", input_profile="srgb"
    ).pngsave(tmp_path / "p3.png")
    result = unchanged(tmp_path / "p3.png", "fast")
    assert result.profile is None and error(result, content) < 0.6


def test_alpha_is_kept_and_hidden_pixels_count_nowhere(content, style, folder):
    def cut_out(picture, hidden):
        pixels = np.array(picture.convert("RGBA"))
        pixels[:20] = (*hidden, 0)
        return pixels

    first, second = (cs.stylize(cut_out(content, c), cut_out(style, c), "fast") for c in ((255, 0, 255), (0, 255, 0)))
    assert np.array_equal(first.pixels, second.pixels)
    assert np.array_equal(np.asarray(first.image)[..., 3], cut_out(content, (0, 0, 0))[..., 3])
    assert "laid on white" in " ".join(cs.stylize(first, style, "color", output="out.jpg").notices)
    assert min(Image.open("out.jpg").getpixel((5, 5))) > 250


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif"])
def test_credit_is_kept_and_position_and_paths_are_not(suffix, content, folder):
    exif, tag = Image.Exif(), ExifTags.Base
    exif[tag.Artist], exif[tag.Copyright], exif[tag.Model] = "A & <B> (studio)", "CC0", "SecretCam"
    exif.get_ifd(ExifTags.IFD.Exif)[tag.DateTimeOriginal] = "2020:12:31 23:59:58"
    exif.get_ifd(ExifTags.IFD.GPSInfo)[1] = "N"
    content.save("private.jpg", exif=exif, dpi=(300, 300))
    path = unchanged(folder / "private.jpg").save(f"out{suffix}")
    kept, saved = cs.open_picture(path).metadata, Image.open(path)
    assert (kept.author, kept.copyright, kept.date) == ("A & <B> (studio)", "CC0", "2020:12:31 23:59:58")
    assert kept.resolution[0] == pytest.approx(300 / 25.4, rel=0.01) or suffix in (".avif", ".webp")
    assert suffix == ".tif" or saved.getexif()[tag.Artist] == kept.author
    assert not saved.getexif().get_ifd(ExifTags.IFD.GPSInfo)
    assert b"SecretCam" not in path.read_bytes() and "private" not in kept.recipe


def test_paths_images_arrays_and_tensors_give_the_same_picture(content, folder):
    array = np.asarray(content)
    tensor = torch.tensor(array).permute(2, 0, 1) / 255
    for given in ("c.png", content, array, array / 255, tensor, tensor[None], cs.open_picture("c.png")):
        assert error(unchanged(given), content) == 0
    with pytest.raises(cs.StyleError, match="from 0 to 1"):
        unchanged(array.astype(float))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF", "BMP"])
def test_a_truncated_file_is_refused(kind, content, folder, refusal):
    content.resize((300, 200)).save("whole", kind)
    data = (folder / "whole").read_bytes()
    (folder / "bad.jpg").write_bytes(data[: len(data) // 2])
    assert "bad.jpg: the file is truncated" in refusal("run bad.jpg s.png -o out.png")


def png_header(width, height):
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0), b"IDAT" + zlib.compress(b""), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"", "empty"), (b"<html>404</html>", "not a picture"), (png_header(15000, 14000), "200 megapixels")],
)
def test_other_bad_files_are_refused_with_their_cause(data, cause, folder, refusal):
    (folder / "bad.png").write_bytes(data)
    assert cause in refusal("run c.png bad.png -o out.png")
