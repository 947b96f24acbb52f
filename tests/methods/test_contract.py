"""What every registered recipe promises, on ordinary and on awkward pictures."""

import re

import numpy as np
import pytest
from conftest import example, halves, recipes
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import cascade_style as cs
from cascade_style.recipes.documents import names

CONTENT, STYLE = example("palace", (64, 43)), example("church", (51, 64))
CUT_OUT = CONTENT.convert("RGBA")
CUT_OUT.putalpha(halves(CONTENT.size, "black", "white").convert("L"))
AWKWARD = {
    "flat": Image.new("RGB", (40, 40), (70, 130, 180)),
    "black": Image.new("RGB", (40, 40)),
    "grey": CONTENT.convert("L"),
    "transparent": CUT_OUT,
    "dot": CONTENT.resize((1, 1)),
    "wide": CONTENT.resize((90, 2)),
    "tall": CONTENT.resize((1, 50)),
}
few = settings(max_examples=8)
every_recipe = pytest.mark.parametrize("recipe", names())


def quickly(content, style, recipe, **options):
    result = cs.stylize(content, style, recipe, **{"effort": 0.02, **options})
    assert result.pixels.shape == (content.height, content.width, 3)
    assert 0 <= result.pixels.min() <= result.pixels.max() <= 1  # A NaN fails this too.
    return result


@every_recipe
def test_it_restyles_repeats_and_can_be_remade_from_its_output(recipe, tmp_path):
    fractions = []
    result = quickly(
        CONTENT, STYLE, recipe, seed=3, strength=0.9, on_progress=lambda progress: fractions.append(progress.fraction)
    )
    assert np.abs(result.pixels - np.asarray(CONTENT) / 255).mean() > 0.002
    assert fractions[-1] == pytest.approx(1) and np.diff([0, *fractions]).min() > -1e-6
    assert np.array_equal(cs.stylize(CONTENT, STYLE, result.save(tmp_path / "out.jpg")).pixels, result.pixels)


@every_recipe
def test_strength_zero_is_the_content(recipe):
    assert np.array_equal(quickly(CONTENT, STYLE, recipe, strength=0).image, CONTENT)


@recipes(names())
def test_awkward_pictures_give_a_finite_picture_of_the_right_size(recipe):
    pictures = list(AWKWARD.values())
    for picture, style in zip(pictures, pictures[2:] + pictures[:2], strict=True):  # A flat one meets one with detail.
        assert (quickly(picture, style, recipe).alpha is not None) == (picture is CUT_OUT)
    quickly(CONTENT, CONTENT, recipe, strength=2)


@recipes(names())
def test_masks_are_used_or_refused(recipe):
    ours, theirs = halves(CONTENT.size), halves(STYLE.size, "green", "blue")
    if not cs.load_recipe(recipe).uses_masks:
        with pytest.raises(cs.StyleError, match="cannot use masks"):
            quickly(CONTENT, STYLE, recipe, content_mask=ours, style_mask=theirs)
        return
    crossed, straight = (
        quickly(CONTENT, STYLE, recipe, content_mask=ours, style_mask=m) for m in (theirs, halves(STYLE.size))
    )
    assert not np.array_equal(crossed.pixels, straight.pixels)
    for mask, color in ((ours, "red"), (theirs, "white")):  # Tiny regions, paired and not.
        mask.paste("yellow", (3, 3, 7, 7))
        mask.paste(color, (20, 30, 24, 34))
    quickly(CONTENT, STYLE, recipe, content_mask=ours, style_mask=theirs)


@recipes(names())
def test_several_styles_are_mixed_or_refused(recipe):
    styles = [STYLE, example("cafe", (64, 50))]
    if cs.load_recipe(recipe).mixes_styles:
        results = [quickly(CONTENT, styles, recipe, style_weights=weights).pixels for weights in ([9, 1], [1, 9])]
        assert not np.array_equal(*results)
    else:
        with pytest.raises(cs.StyleError, match="one style"):
            quickly(CONTENT, styles, recipe)


@recipes(name for name in names() if "weight" in cs.to_toml(cs.load_recipe(name)) and not name.startswith("sst"))
def test_a_huge_weight_gives_a_picture(recipe):
    terms = dict.fromkeys(re.findall(r"loss\.([\w-]+)]", cs.to_toml(cs.load_recipe(recipe))))
    for key in ("weight", *(f"{term}.weight" for term in list(terms)[:2])):  # All at once, then the leading ones.
        quickly(CONTENT, STYLE, recipe, set={key: 1e30})


@pytest.mark.slow
def test_no_two_recipes_give_the_same_picture():
    assert len({quickly(CONTENT, STYLE, name, effort=0.04).pixels.tobytes() for name in names()}) == len(names())


@pytest.mark.slow
@few
@given(st.lists(st.sampled_from(names()), min_size=2, max_size=2))
def test_any_recipe_can_follow_any_other(chain):
    assert len(quickly(CONTENT, STYLE, " >> ".join(chain)).stages) >= 2


@few
@given(
    st.integers(1, 150), st.integers(1, 150), st.integers(1, 160), st.sampled_from(["art", "fast", "photo", "analogy"])
)
def test_the_output_has_the_size_asked_for(width, height, size, recipe):
    shape = cs.stylize(CONTENT.resize((width, height)), STYLE, recipe, size=size, effort=0.01).pixels.shape[:2]
    assert max(shape) == size and all(
        abs(new - old * size / max(width, height)) <= 1 for new, old in zip(shape, (height, width), strict=True)
    )


BOXES = st.lists(st.tuples(st.integers(0, 45), st.integers(0, 35), st.integers(1, 30), st.integers(1, 30)), max_size=4)


@pytest.mark.slow
@few
@given(BOXES, BOXES, st.sampled_from(["art", "fast", "photo", "wct", "strotss", "deep-obj-style"]))
def test_any_painted_masks_give_a_picture(ours, theirs, recipe):
    masks = [Image.new("RGB", picture.size, "blue") for picture in (CONTENT, STYLE)]
    for mask, boxes in zip(masks, (ours, theirs), strict=True):
        for (left, top, width, height), color in zip(boxes, ("red", "lime", "white", "black"), strict=False):
            mask.paste(color, (left, top, left + width, top + height))
    quickly(CONTENT, STYLE, recipe, content_mask=masks[0], style_mask=masks[1])
