import numpy as np
import PyOpenColorIO as ocio
import pytest
from conftest import EXAMPLES, example, halves
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter

import cascade_style as cs
from cascade_style.io.masks import pair, read_mask

COLORS = np.uint8([(70, 150, 235), (40, 160, 60), (225, 50, 45)])


def labels(width, height):
    y, x = (np.mgrid[:height, :width] + 0.5) / np.array([height, width])[:, None, None]
    return np.where(np.hypot(x - 0.3, y - 0.5) < 0.2, 2, y > 0.3 + 0.3 * x).astype(np.uint8)


def painted(width=320, height=200, colors=COLORS):
    return Image.fromarray(colors[labels(width, height)])


def with_palette():
    mask = Image.fromarray(labels(320, 200))
    mask.putpalette(COLORS.tobytes())
    return mask


def with_stray_pixel():
    mask = painted()
    mask.putpixel((300, 10), (255, 255, 0))
    return mask


SAVED = {
    "rgb.png": painted,
    "lossy.jpg": painted,
    "palette.png": with_palette,
    "stray.png": with_stray_pixel,
    "ids.png": lambda: Image.fromarray(labels(320, 200)),
    "ids16.png": lambda: Image.fromarray(labels(320, 200).astype(np.uint16) * 300),
    "smooth.png": lambda: painted(1280, 800).reduce(4),
    "soft-brush.png": lambda: painted().filter(ImageFilter.GaussianBlur(3)),
    "greys.jpg": lambda: painted(colors=np.uint8([0, 255, 128])),
    "small.png": lambda: painted(160, 101),
    "large.png": lambda: painted(2400, 1500),
    "layer.png": lambda: painted(colors=np.uint8([(0, 0, 0, 0), (0, 0, 0, 255), (255, 0, 0, 128)])),
}


def read(picture):
    source = cs.open_picture(picture)
    return read_mask(source, source.size)


@pytest.mark.parametrize("name", SAVED)
def test_a_mask_gives_the_same_regions_however_it_is_saved(name, tmp_path):
    SAVED[name]().save(tmp_path / name)
    mask, truth = read(tmp_path / name), labels(320, 200)
    found = np.asarray(Image.fromarray(mask.labels).resize((320, 200), Image.Resampling.NEAREST))
    assert len(mask.names) == 3
    assert sum(np.bincount(truth[found == i]).max() for i in range(3)) > 0.985 * truth.size


@given(st.lists(st.tuples(*[st.sampled_from([0, 128, 255])] * 3), min_size=1, max_size=9, unique=True), st.randoms())
def test_regions_pair_by_color_in_any_order_and_any_near_shade(colors, random):
    ours, theirs = (
        read(np.uint8(c).repeat(12, 0)[None].repeat(20, 0))
        for c in (colors, np.abs(np.array(random.sample(colors, len(colors))) - [9, 20, 3]))
    )
    partners = pair(ours, theirs)
    assert len(partners) == len(colors)
    assert all(np.abs(theirs.colors[a] - ours.colors[b]).max() <= 20 for a, b in partners.items())


def test_ids_pair_with_a_palettes_indices(tmp_path):
    with_palette().save(tmp_path / "palette.png")
    ours, theirs = read(SAVED["ids.png"]()), read(tmp_path / "palette.png")
    partners = pair(ours, theirs)
    assert np.array_equal(np.array([partners[i] for i in range(3)])[theirs.labels], ours.labels)


def test_the_run_says_what_paired(content, style):
    result = cs.stylize(
        content,
        style,
        "color",
        content_mask=halves(content.size, "blue", "red"),
        style_mask=halves(style.size, "blue", "white"),
    )
    assert result.notices == ["Regions paired: #0000ff; only in the content: #ff0000; only in the style: #ffffff."]


@pytest.mark.parametrize("recipe", ["color", "photo", "fast", "art"])
def test_each_region_takes_its_own_style(recipe, content):
    styles = [Image.new("RGB", (40, 40), color) for color in ((200, 40, 40), (40, 40, 200))]
    pixels = cs.stylize(
        content, styles, recipe, content_mask=halves(content.size), region=["blue=1", "green=2"], effort=0.3
    ).pixels
    assert pixels[:12].mean((0, 1)).argmax() == 0 and pixels[-12:].mean((0, 1)).argmax() == 2


def test_a_doodle_is_painted_from_its_mask_alone():
    mask, style = halves((64, 48), "green", "blue"), halves((64, 48), (200, 180, 40), (120, 30, 120))
    pixels = cs.stylize(mask, style, "doodle", content_mask=mask, style_mask=halves(style.size), effort=0.1).pixels
    assert np.abs(255 * pixels[:12].mean((0, 1)) - (120, 30, 120)).max() < 25


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--content-mask cm.png", "needs --style-mask"),
        ("--style-mask sm.png", "needs --content-mask"),
        ("--content-mask typo.png --style-mask sm.png", "typo.png: no such file"),
        ("--content-mask cm.png --style-mask sm.png --style-mask sm.png", "one for each style"),
        ("--content-mask sm.png --style-mask sm.png", "not the shape"),
        ("--content-mask cm.png --style-mask s.png", "s.png"),
        ("--content-mask cm.png --style-mask other.png", "no region in common"),
        ("--content-mask many.png --style-mask sm.png", "more than 64 regions"),
        ("--content-mask cm.png --region yellow=1", "no such region"),
        ("--content-mask cm.png --region blue=2", "N from 1 to 1"),
        ("--auto-masks --recipe gatys", "cannot use masks"),
    ],
)
def test_a_mask_is_never_ignored(arguments, cause, content, style, refusal):
    halves(content.size).save("cm.png")
    halves(style.size).save("sm.png")
    halves(style.size, "white", "red").save("other.png")
    Image.fromarray(np.arange(70, dtype=np.uint8).reshape(7, 10)).resize((640, 430), Image.Resampling.NEAREST).save(
        "many.png"
    )
    assert cause in refusal(f"run c.png s.png -o out.png {arguments}")


def test_found_masks_pair_sky_with_sky_and_can_be_given_back(command):
    example("palace", (320, 213)).save("c.png")
    assert command("masks c.png", EXAMPLES / "church.jpg", "-o", "found")[0] == 0
    ours, theirs = (Image.open(f"found/{name}_mask.png") for name in ("content", "style"))
    assert ours.size == (320, 213) and ours.getpixel((25, 20)) == theirs.getpixel((40, 40)) != theirs.getpixel(
        (200, 250)
    )
    given_back = "-o out.png --recipe color --content-mask found/content_mask.png --style-mask found/style_mask.png"
    assert "paired" in command("run c.png", EXAMPLES / "church.jpg", *given_back.split())[1]


def test_an_independent_reader_gets_the_result_from_the_lut(command, content):
    status, text = command("run c.png s.png -o out.png --recipe color --strength 0.7 --lut look.cube")
    assert status == 0 and "The LUT is for sRGB. It matches" in text
    pixels = np.asarray(content, np.float32) / 255
    ocio.Config.CreateRaw().getProcessor(
        ocio.FileTransform("./look.cube", interpolation=ocio.INTERP_LINEAR)
    ).getDefaultCPUProcessor().applyRGB(pixels)
    assert np.abs(255 * pixels - np.asarray(Image.open("out.png"))).mean() < 1
