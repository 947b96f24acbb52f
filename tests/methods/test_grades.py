"""What a grade must be: `look`, `photo`, and one look for a shoot."""

from pathlib import Path

import numpy as np
import pytest
import pyvips
import torch
from conftest import example
from PIL import Image, ImageDraw, ImageOps

import cascade_style as cs
from cascade_style.core.sight import sights
from cascade_style.io import profiles
from cascade_style.ops.outlines import settled

P3 = bytes(pyvips.Image.profile_load("p3"))
PALACE, GATE, FACE, CAT = (
    np.asarray(example(name, size)) / 255
    for name, size in (("palace", (384, 256)), ("gate", (384, 256)), ("astronaut", (256, 256)), ("cat", (300, 200)))
)
CHEEK = np.s_[55:70, 100:125]


def faded(x):
    return (0.14 + 0.8 * (0.6 * x + 0.4 * x.mean(2, keepdims=True)) * (1.05, 1, 0.85)).clip(0, 1)


def left_of(made, truth, content):
    return np.abs(made.pixels - truth).mean() / np.abs(content - truth).mean()


@pytest.mark.parametrize("recipe", ["look", "photo"])
def test_a_grade_is_learnt_from_another_frame_of_the_scene(recipe):
    content = PALACE[:, 130:]
    assert left_of(cs.stylize(content, faded(PALACE[:, :254]), recipe), faded(content), content) < 0.12


@pytest.mark.parametrize("recipe", ["look", "photo"])
def test_a_grade_is_guessed_from_an_unrelated_scene(recipe):
    assert left_of(cs.stylize(FACE, faded(PALACE), recipe), faded(FACE), FACE) < 0.6


@pytest.mark.parametrize("recipe", ["look", "photo"])
def test_a_green_subject_does_not_make_skin_green(recipe):
    red, green, blue = cs.stylize(FACE, CAT[..., [1, 0, 2]], recipe).pixels[CHEEK].mean((0, 1))
    assert red > green + 0.04 > blue


@pytest.mark.parametrize("recipe", ["look", "photo"])
def test_a_toned_print_gives_a_toned_picture(recipe):
    grey = example("gate", (192, 128)).convert("L")
    assert np.ptp(cs.stylize(PALACE, grey, recipe, effort=0.2).pixels, axis=2).max() < 1 / 255
    sepia = cs.stylize(FACE, ImageOps.colorize(grey, "#201408", "#fff0d0"), recipe).pixels
    assert (np.diff(sepia, axis=2) < 0).mean() > 0.99


def test_a_deep_gradient_stays_smooth_and_rising():
    ramp = np.linspace(0.15, 0.85, 4096)[None, :, None].repeat(64, 0) * (0.6, 0.8, 1)
    made = cs.stylize((65535 * ramp).astype(np.uint16), faded(GATE), "look")
    steps = np.diff(made.pixels[0].mean(1))
    assert made.depth == 16 and steps.min() >= 0 and steps.max() < 4 * steps.mean()


def in_p3(pixels, path):
    image = pyvips.Image.new_from_array((65535 * pixels).astype(np.uint16), interpretation="rgb16")
    profiles.tagged(profiles.convert(image, None, P3), P3).write_to_file(path)
    return path


def in_srgb(picture):
    source = cs.open_picture(picture)
    return source.pixels(source.size, None)[0]


def test_a_wide_gamut_copy_gets_the_same_look(folder):
    wide = cs.stylize(in_p3(FACE, "wide.png"), faded(PALACE), "look")
    assert wide.profile == P3
    assert np.abs(in_srgb(wide) - cs.stylize(FACE, faded(PALACE), "look").pixels).mean() < 1.5 / 255


def test_photo_relights_a_like_scene_and_leaves_its_people_their_skin():
    night, content = PALACE[:, ::-1] ** 2 * (0.15, 0.25, 0.6), PALACE.copy()
    night[150:] = PALACE[150:, ::-1] * (0.5, 0.3, 0.05)
    content[156:, :80] = FACE[10:110, 72:152]
    made = cs.stylize(content, night, "photo").pixels
    assert np.abs(made[:60, 200:].mean((0, 1)) - night[:60].mean((0, 1))).max() < 0.12
    assert made[225:, 200:, 0].mean() > made[225:, 200:, 2].mean()
    assert made[200:215, 28:52, 0].mean() > made[200:215, 28:52, 2].mean()


def test_a_style_with_no_weight_changes_nothing():
    alone, both = cs.stylize(PALACE, CAT, "photo"), cs.stylize(PALACE, [CAT, PALACE**3], "photo", style_weights=[1, 0])
    assert np.array_equal(alone.pixels, both.pixels)


def test_heads_are_found_and_a_cat_has_none(context):
    face, cat = sights(
        [cs.Picture(torch.from_numpy(x).float().permute(2, 0, 1)) for x in (FACE[:, ::-1].copy(), CAT)], context
    )
    assert face.people[0, 4, 10] == 1 and face.people.mean() < 0.3 and not cat.people.any()


def test_a_box_round_a_building_leaves_no_box_in_the_sky(context):
    box, pixels = Image.new("1", (384, 256)), torch.from_numpy(PALACE).float().permute(2, 0, 1)
    ImageDraw.Draw(box).rectangle((90, 50, 330, 256), 1)
    ImageDraw.Draw(box).rectangle((0, 170, 384, 256), 1)
    inside = torch.from_numpy(np.array(box)).float()
    building, _ = settled(torch.stack([inside, 1 - inside]), pixels, sights([cs.Picture(pixels)], context)[0].features)
    assert building[52:70, 230:290].max() < 0.1 and building[130:170, 150:280].min() > 0.8


@pytest.mark.parametrize("more", ["", "--recipe color --strength 0.8"])
def test_a_shoot_gets_one_look_and_its_table_makes_the_same_pictures(more, command, folder):
    Path("shoot").mkdir()
    for name, part in (("a", PALACE[:, :260]), ("b", PALACE[:, 124:]), ("../s", faded(GATE))):
        Image.fromarray((255 * part).round().astype(np.uint8)).save(f"shoot/{name}.png")
    in_p3(PALACE[:, :260], "shoot/wide.png")
    line = f"batch shoot s.png -o out --one-look --lut look.cube {more}"
    assert command(line)[0] == 0 and "3 kept" in command(line)[1]
    a, b, wide = (in_srgb(f"out/{name}.png--s.png.png") for name in ("a", "b", "wide"))
    assert np.array_equal(a[:, 124:], b[:, :136]) and np.abs(a - PALACE[:, :260]).mean() > 0.03
    assert np.abs(wide - a).mean() < 0.5 / 255
    assert np.abs(cs.stylize("shoot/b.png", "look.cube").pixels - b).max() < 0.51 / 255


def test_a_bad_frame_fails_alone_in_a_shoot(command):
    Path("shoot").mkdir()
    Path("c.png").rename("shoot/c.png")
    Path("shoot/bad.jpg").write_text("not a picture")
    status, text = command("batch shoot s.png -o out --one-look")
    assert status == 1 and "1 failed, 1 made" in text


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("--lut a.cube", "needs --one-look"),
        ("--one-look --recipe art", "paints"),
        ("--one-look --auto-masks", "no masks"),
    ],
)
def test_what_one_look_cannot_do_is_refused(more, cause, refusal):
    assert cause in refusal(f"batch c.png s.png -o out {more}")


@pytest.mark.slow
def test_a_strong_relighting_leaves_a_skys_noise_as_it_was():
    noisy = (PALACE + np.random.default_rng(0).normal(0, 0.004, PALACE.shape)).clip(0, 1)
    relit, sky = cs.stylize(noisy, GATE, "photo").pixels, np.s_[5:45, 190:370]
    assert np.abs(relit - noisy)[sky].mean() > 0.08
    assert np.diff(relit[sky], axis=1).std() < 1.5 * np.diff(noisy[sky], axis=1).std()


def test_haze_costs_more_than_light_or_dusk(job, context):
    objective, pixels = cs.Haze().bind(job, context), job.content.pixels
    dusk, light, veiled = (float(objective({"pixels": x})) for x in (0.4 * pixels, 1.5 * pixels, 0.4 + 0.5 * pixels))
    assert veiled > 0.02 and max(dusk, light) < veiled / 50
