from functools import partial
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from clips import SCENE, STYLE, pan, pixels, write
from conftest import example

import cascade_style as cs
from cascade_style.api.frames import parts, steady
from cascade_style.ops.lut import Lut, eased, lattice
from cascade_style.video import run

CAT = np.asarray(example("cat", (192, 128)))


class Speckled(cs.Method):
    """The content under a grain that is new in each call, so that only carried paint can be steady."""

    def apply(self, job, context):
        CALLS.append(job.size)
        grain = cv2.GaussianBlur(np.random.default_rng(len(CALLS)).normal(size=job.size).astype("f4"), (0, 0), 1.2)
        return 0.2 + 0.6 * job.content.pixels + 0.2 * torch.from_numpy(grain)


CALLS = []


def speckled(frames, **options):
    CALLS.clear()
    return np.stack(list(cs.Stylizer(STYLE, Speckled()).frames(frames, **options)))


def warped(x, left, top=0, scale=1):
    matrix = np.float32([[scale, 0, left], [0, scale, top]])
    return cv2.warpAffine(x, matrix, (192, 128), flags=cv2.INTER_LANCZOS4 | cv2.WARP_INVERSE_MAP)


def grain_in(made, frames):
    return (made - 0.2 - 0.6 * np.stack(frames) / 255).mean(3)


def test_paint_follows_a_pan_by_parts_of_a_pixel_and_stays_crisp():
    frames = [warped(SCENE, 60 + 1.3 * index, 30) for index in range(60)]
    grain = grain_in(speckled(frames), frames)
    changes = [np.abs(warped(a, 1.3) - b)[:, 4:-8].mean() for a, b in pairwise(grain)]
    assert len(CALLS) == 3 and max(changes) < 0.25 * np.abs(grain).mean()
    assert grain[:, :25, -60:].std((1, 2)).min() > 0.8 * grain[0].std()


def test_a_zoom_renews_the_paint_before_it_is_coarse():
    frames = [warped(SCENE, 192 - 96 * k, 128 - 64 * k, k) for k in 1.4 * 0.985 ** np.arange(45)]
    fine = np.abs(np.diff(grain_in(speckled(frames), frames))).mean((1, 2))
    assert fine.min() > 0.8 * fine[0]


def test_a_still_scene_is_painted_once():
    noisy = (pan(1)[0] + np.random.default_rng(0).normal(0, 2, (12, 128, 192, 3))).clip(0, 255).astype(np.uint8)
    assert np.abs(np.diff(speckled(noisy, ahead=3), axis=0)).max() < 0.01 and len(CALLS) == 1


def crossing(count, step=5):
    frames, masks = np.stack([pan(1)[0]] * count), np.zeros((count, 128, 192), bool)
    for index in range(count):
        place = np.s_[index, 50:100, 10 + step * index : 60 + step * index]
        frames[place], masks[place] = CAT[30:80, 50:100], True
    return frames, masks


def test_a_subject_keeps_its_paint_and_leaves_no_ghost():
    frames, masks = crossing(20)
    made = speckled(frames)
    grain = grain_in(made, frames)
    own = np.stack([x[mask].reshape(50, 50)[8:-8, 8:-8] for x, mask in zip(grain, masks, strict=True)])
    assert np.abs(np.diff(own, axis=0)).mean() < 0.25 * np.abs(own).mean()
    assert max(np.abs(cv2.blur(x, (9, 9))).max() for x in grain) < 0.12


def test_what_shows_only_between_two_key_frames_is_painted():
    frames = np.stack([pan(1)[0]] * 13)
    frames[4:9, 40:90, 60:110] = 255 - CAT[30:80, 50:100]
    assert np.abs(grain_in(speckled(frames), frames).mean(2)).max() < 0.05 and len(CALLS) > 1


@pytest.mark.parametrize(("recipe", "effort"), [("fast", 1), pytest.param("art", 0.3, marks=pytest.mark.slow)])
def test_recipes_are_steady_and_sharp(recipe, effort, folder):
    write("in.mp4", pan(6))
    cs.stylize_video("in.mp4", STYLE, recipe, output="out.mp4", effort=effort)
    alone = np.stack([255 * cs.stylize(frame, STYLE, recipe, effort=effort).pixels for frame in pan(6)[-2:]])
    flicker = [np.abs(x[1:, :, :-3] - x[:-1, :, 3:]).mean() for x in (pixels("out.mp4"), alone)]
    sharpness = [np.abs(np.diff(x[-1].mean(2))).mean() for x in (pixels("out.mp4"), alone)]
    assert flicker[0] < 0.4 * flicker[1] and sharpness[0] > 0.85 * sharpness[1]


@pytest.mark.slow
def test_a_grade_is_fitted_on_the_whole_shot_and_renewed_at_a_cut():
    frames, stylizer = pan(20, 9), cs.Stylizer(STYLE, "color")
    made = np.stack(list(stylizer.frames([*frames, CAT, CAT])))
    backwards = np.stack(list(stylizer.frames(frames[::-1])))
    from_first = np.stack(list(stylizer.frames(iter(frames), ahead=0)))
    assert np.abs(made[:20] - backwards[::-1]).mean() < np.abs(made[:20] - from_first).mean() / 2
    assert np.abs(made[20].mean((0, 1)) - stylizer(CAT).pixels.mean((0, 1))).max() < 0.02


def test_an_eased_table_magnifies_noise_less_and_leaves_a_gentle_one_alone():
    ramp = torch.linspace(0.2, 0.8, 100)[:, None].expand(-1, 3)
    steep, gentle = Lut((6 * lattice() - 2.5).clamp(0, 1)), Lut(0.8 * lattice())
    assert eased(steep, ramp, 1.8)(ramp).diff(dim=0).max() < 2.6 * 0.006
    assert (eased(gentle, ramp, 1.8).table - gentle.table).abs().max() < 1e-4


def test_a_steep_grade_does_not_turn_ripples_into_blocks():
    ramp = np.linspace(110, 140, 192)[None, :, None] + np.zeros((128, 1, 3))
    blocks = np.kron(np.random.default_rng(0).integers(0, 2, (16, 24)), np.ones((8, 8)))[..., None]
    frame, stylizer = np.uint8(ramp + blocks), cs.Stylizer(STYLE, "color")
    steps = [np.abs(np.diff(x.pixels, axis=0)).max() for x in (next(stylizer.frames([frame])), stylizer(frame))]
    assert steps[0] < 1 / 255 < steps[1]


def test_a_cube_file_grades_every_frame_within_a_mask(folder):
    write("in.mp4", pan(3))
    Path("negative.cube").write_text("LUT_1D_SIZE 2\n1 1 1\n0 0 0\n")
    left = np.broadcast_to(np.uint8(np.arange(192) < 96) * 255, (128, 192))
    cs.stylize_video("in.mp4", "negative.cube", output="out.mp4", strength=0.75, only=left)
    given = pixels("in.mp4")
    assert np.abs(pixels("out.mp4") - np.where(left[..., None], 191.25 - given / 2, given)).mean() < 3


@pytest.mark.slow
@pytest.mark.parametrize("part", ["subject", "background"])
def test_only_follows_a_subject_between_the_frames_where_it_is_outlined(part, monkeypatch):
    frames, masks = crossing(14)

    def outline(picture, near=None):
        return (picture.pixels * 255 - torch.tensor(pan(1)[0]).permute(2, 0, 1)).abs().amax(0).gt(1).float()

    monkeypatch.setattr(parts, "subject_of", outline)
    made = np.stack(list(cs.Stylizer(STYLE, Speckled(), only=part).frames(frames)))
    changed = np.abs(made - frames / 255).max(3) > 0.002
    assert (changed != (masks if part == "subject" else ~masks)).mean((1, 2)).max() < 0.03
    monkeypatch.setattr(parts, "subject_of", lambda picture, near: None)
    with pytest.raises(cs.StyleError, match="no subject"):
        list(cs.Stylizer(STYLE, "color", only=part).frames(frames[:2]))


@pytest.mark.parametrize(("recipe", "name", "done"), [("fast", "out.mp4", 4), ("color", "out.webm", 5)])
def test_an_interrupted_video_carries_on_to_the_same_frames(recipe, name, done, folder, monkeypatch):
    def stop(fraction):
        if fraction > 0.6:
            raise KeyboardInterrupt

    monkeypatch.setattr(run, "PART_SECONDS", 0)
    monkeypatch.setattr(steady, "Steady", partial(steady.Steady, ahead=2))
    write("in.mp4", pan(8))
    cs.stylize_video("in.mp4", STYLE, recipe, output=f"whole-{name}")
    with pytest.raises(KeyboardInterrupt):
        cs.stylize_video("in.mp4", STYLE, recipe, output=name, on_progress=stop)
    notices = []
    assert not Path(name).exists()
    cs.stylize_video("in.mp4", STYLE, recipe, output=name, on_notice=notices.append)
    assert notices == [f"Carrying on from frame {done + 1}."] and np.array_equal(pixels(name), pixels(f"whole-{name}"))
    assert not list(folder.glob(".*"))


def test_the_paint_in_a_checkpoint_of_0_2_0_is_carried_on(folder, monkeypatch):
    def stop(fraction):
        if fraction:
            raise KeyboardInterrupt

    monkeypatch.setattr(run, "PART_SECONDS", 0)
    write("in.mp4", pan(1) * 3)
    with pytest.raises(KeyboardInterrupt):
        cs.stylize_video("in.mp4", STYLE, Speckled(), output="out.mp4", on_progress=stop)
    (state,) = folder.glob(".*/*/1.npz")
    np.savez(state, pan(1)[0] / np.float32(255), CAT / np.float32(255))
    cs.stylize_video("in.mp4", STYLE, Speckled(), output="out.mp4")
    assert np.abs(pixels("out.mp4")[1:] - CAT).mean() < 8
