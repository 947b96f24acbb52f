""".cube files as editors write them, checked against OpenColorIO."""

from pathlib import Path

import numpy as np
import PyOpenColorIO as ocio
import pytest
from PIL import Image

import cascade_style as cs

RANDOM = np.random.default_rng(0)
COLORS = RANDOM.integers(0, 65536, (40, 50, 3), np.uint16)


def rows(count, low=0.0, high=1.0):
    return "".join(f"{r:.6f} {g:.6f} {b:.6f}\n" for r, g, b in RANDOM.uniform(low, high, (count, 3)))


def through_ocio(path, pixels, interpolation=ocio.INTERP_TETRAHEDRAL):
    pixels = np.array(pixels, np.float32)
    ocio.ClearAllCaches()
    transform = ocio.FileTransform(str(Path(path).resolve()), interpolation=interpolation)
    ocio.Config.CreateRaw().getProcessor(transform).getDefaultCPUProcessor().applyRGB(pixels)
    return pixels.clip(0, 1)


PLAIN = "LUT_3D_SIZE 5\n" + rows(125)
KINDS = {
    "3D": PLAIN,
    "past the range": "LUT_3D_SIZE 2\n" + rows(8, -0.5, 1.5),
    "1D": "LUT_1D_SIZE 7\n" + rows(7),
    "3D with a domain": "LUT_3D_SIZE 3\nDOMAIN_MIN -0.5 0.1 0\nDOMAIN_MAX 2 0.8 1\n" + rows(27),
    "1D with a domain": "LUT_1D_SIZE 4\nDOMAIN_MIN 0.2 0 0\nDOMAIN_MAX 1 2 1\n" + rows(4),
    "Resolve's range": "LUT_3D_SIZE 3\nLUT_3D_INPUT_RANGE 0.1 1.5\n" + rows(27),
    "shaper": "LUT_1D_SIZE 6\nLUT_1D_INPUT_RANGE 0 1.2\nLUT_3D_SIZE 4\nLUT_3D_INPUT_RANGE 0.1 0.9\n" + rows(70),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_table_gives_what_opencolorio_does(kind, folder):
    Path("a.cube").write_text(KINDS[kind])
    assert np.abs(cs.stylize(COLORS, "a.cube").pixels - through_ocio("a.cube", COLORS / 65535)).max() < 2e-4


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + PLAIN.replace("\n", "\r\n").encode(),
        PLAIN.replace("\n", "\r").replace(" ", "\t").rstrip().encode(),
        b'# \xa9 caf\xe9\nTITLE "No. #1 \xe9"\n\n' + PLAIN.lower().replace("\n", "  # note\n\n").encode(),
    ],
    ids=["Windows", "tabs", "comments"],
)
def test_a_file_as_people_save_it_gives_the_same_picture(saved, folder):
    Path("plain.cube").write_text(PLAIN)
    Path("saved.CUBE").write_bytes(saved)
    assert np.array_equal(cs.stylize(COLORS, "saved.CUBE").pixels, cs.stylize(COLORS, "plain.cube").pixels)


def test_video_levels_are_undone(folder):
    Path("a.cube").write_text("LUT_1D_SIZE 2\nLUT_IN_VIDEO_RANGE\n0 0 0\n1 1 1\n")
    Path("b.cube").write_text("LUT_1D_SIZE 2\nLUT_OUT_VIDEO_RANGE\n0 0 0\n1 1 1\n")
    legal = cs.stylize(COLORS, "a.cube")
    assert np.allclose(legal.pixels, (64 + 876 * (COLORS / 65535)) / 1023, atol=1e-4)
    assert np.allclose(cs.stylize(legal, "b.cube").pixels, COLORS / 65535, atol=1e-4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("0 0 0\n", "line 1: no LUT_3D_SIZE"),
        ("LUT_3D_SIZE 4000\n", "line 1: LUT_3D_SIZE is 4000"),
        ("LUT_3D_SIZE 2\n" + rows(7), "after 7 of its 8 rows"),
        ("LUT_3D_SIZE 2\n" + rows(9), "line 10: more than the 8 rows"),
        ("LUT_3D_SIZE 2\n0 0 0\n0,5 0,5 0,5\n", "line 3: '0,5 0,5 0,5' is not all numbers"),
        ("LUT_3D_SIZE 2\n0 0 0\nnan 0 0\n", "line 3: a number is not finite"),
        ("LUT_3D_SIZE 2\n0 0\n", "line 2: expected 3 numbers"),
        ("LUT_3D_SIZE 2\nLUT_3D_SIZE 3\n", "line 2: LUT_3D_SIZE is given twice"),
        ("LUT_1D_SIZE 2\nDOMAIN_MAX 0 1 1\n" + rows(2), "DOMAIN_MAX"),
        ("<html>\n", "line 1: '<HTML>' is not a keyword"),
        ("L\0U\0T\0", "not a plain text file"),
    ],
)
def test_a_broken_file_gets_one_line_that_says_where_and_why(text, cause, refusal):
    Path("bad.cube").write_text(text)
    assert cause in refusal("run c.png bad.cube -o out.png")


def test_what_a_table_cannot_do_is_refused(refusal):
    Path("a.cube").write_text(PLAIN)
    assert "cannot be mixed" in refusal("run c.png a.cube s.png -o out.png")
    assert "no masks" in refusal("run c.png a.cube -o out.png --auto-masks")
    assert "it can be the style" in refusal("run a.cube s.png -o out.png")
    cs.stylize("c.png", "a.cube", output="made.png")
    assert "give the .cube file" in refusal("run c.png s.png -o out.png --recipe made.png")


def test_strength_scales_a_table_in_every_command(command, content):
    Path("styles").mkdir()
    Path("styles/a.cube").write_text("LUT_1D_SIZE 2\n1 1 1\n0 0 0\n")
    assert command("run c.png styles/a.cube -o one.png --strength 0.25")[0] == 0
    assert command("batch c.png styles -o all --strength 0.25")[0] == 0
    assert command("compare c.png styles/a.cube -o sheet.png --size 64 --vary strength=0.5,1")[0] == 0
    for path in ("one.png", "all/c.png--a.cube.png"):
        assert np.abs(np.asarray(Image.open(path)) - (63.75 + np.asarray(content) / 2)).max() <= 0.5


@pytest.mark.parametrize("strength", [0.6, 1.7])
def test_the_table_that_look_saves_is_exact(strength, folder):
    made = cs.stylize(COLORS, "s.png", "look", strength=strength, lut="look.cube")
    assert "exact" in made.notices[-1] and np.abs(made.pixels - COLORS / 65535).mean() > 0.005
    assert np.abs(made.pixels - through_ocio("look.cube", COLORS / 65535)).max() < 1e-5
    assert np.abs(made.pixels - cs.stylize(COLORS, "look.cube").pixels).max() < 1e-5
