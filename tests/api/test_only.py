"""One part of a picture is styled, and the rest is left as it was."""

from pathlib import Path

import numpy as np
import pytest
from conftest import EXAMPLES, example
from PIL import Image
from scipy import ndimage

import cascade_style as cs

LEFT = np.tile(np.arange(64) < 32, (43, 1))


@pytest.mark.parametrize("recipe", ["art", "fast", "gatys", "look", "color", "photo-wct", "wct >> color"])
def test_the_rest_keeps_its_pixels_and_tints_nothing(recipe, content, style):
    green = np.where(LEFT[..., None], content, np.uint8([0, 255, 0]))
    first, second = (cs.stylize(x, style, recipe, only=LEFT, effort=0.2) for x in (content, green))
    assert np.array_equal(np.array(first.image)[~LEFT], np.array(content)[~LEFT]) and first.alpha is None
    assert np.abs(first.pixels - np.array(content) / 255)[LEFT].mean() > 0.01
    assert np.abs(first.pixels - second.pixels)[LEFT].mean() < 0.01


@pytest.mark.slow
def test_a_subject_is_cut_along_its_outline_and_its_mask_can_be_given_back(command):
    y, x = np.ogrid[:240, :360]
    truth, head = ((y - 120) / 75) ** 2 + ((x - 170) / 90) ** 2 < 1, np.zeros((240, 360, 3), np.uint8)
    head[45:195, 80:260] = example("cat", (220, 150)).crop((20, 0, 200, 150))
    sky = np.array(Image.open(EXAMPLES / "palace.jpg").crop((560, 0, 920, 180)).resize((360, 240)))
    Image.fromarray(before := np.where(truth[..., None], head, sky)).save("cat.png")
    assert command("masks cat.png -o found")[0] == 0
    mask = np.array(Image.open("found/subject.png"))[..., 0]
    assert (
        mask[ndimage.binary_erosion(truth, iterations=6)].min() == 255
        and not mask[~ndimage.binary_dilation(truth, iterations=6)].any()
    )
    parts = [
        cs.stylize("cat.png", "s.png", "color", only=only) for only in ("subject", "found/subject.png", "background")
    ]
    assert np.abs(parts[0].pixels - parts[1].pixels).mean() < 0.003 and 'only = "subject"' in parts[0].recipe
    assert np.array_equal(np.array(parts[2].image)[mask == 255], before[mask == 255]) and "found" not in parts[1].recipe


def test_a_batch_takes_a_mask_even_under_one_look(command, content):
    Image.fromarray(LEFT).save("left.png")
    assert command("batch c.png fauve -o out --one-look --only left.png")[0] == 0
    changed = np.abs(np.array(Image.open("out/c.png--fauve.png"), int) - content)
    assert changed[LEFT].mean() > 1 and not changed[~LEFT].any()


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("--only subjet", "did you mean subject"),
        ("--only s.png", "shape"),
        ("--only black.png", "no white part"),
        ("--only subject", "no subject stands clear"),
        ("--only subject --lut a.cube", "--only"),
        ("--recipe r.toml", "should be subject or background"),
    ],
)
def test_what_cannot_be_done_is_refused_by_its_cause(more, cause, refusal):
    Image.new("L", (64, 43)).save("black.png")
    Image.open(EXAMPLES / "palace.jpg").crop((500, 560, 680, 680)).save("water.png")
    Path("r.toml").write_text('recipe = "color"\n[options]\nonly = "black.png"')
    assert cause in refusal(f"run water.png s.png -o out.png {'--recipe color' * ('--recipe' not in more)} {more}")
