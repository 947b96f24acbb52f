"""Plain grounds come out even, whatever a decoder or a small size left in them."""

import numpy as np
import pytest
import torch
from conftest import example

import cascade_style as cs
from cascade_style.ops.grounds import evened, grounds
from cascade_style.ops.resample import blur

SKY, HALO, TOWN = np.s_[:, :60], np.s_[:, 104:124], np.s_[:, 136:]


@pytest.fixture
def scene():
    """A plain sky over a busy town."""
    pixels = torch.tensor([0.6, 0.75, 0.95])[:, None, None].repeat(1, 192, 640)
    pixels[:, 128:] = 0.5 * torch.rand(3, 64, 640, generator=torch.Generator().manual_seed(0))
    return pixels


def test_a_halo_goes_and_the_strokes_and_the_subject_stay(scene):
    painted = 0.7 * scene
    painted[:, :128] += 0.2 * torch.linspace(0, 1, 128)[:, None] ** 6 + 0.05 * torch.arange(640).sin()
    mended = evened(painted, scene, grounds(scene))
    before, after = (abs(x[HALO].mean() - x[SKY].mean()) for x in (painted, mended))
    assert after < before / 2
    assert mended[SKY].diff().std() > 0.95 * painted[SKY].diff().std()
    assert torch.allclose(mended[TOWN], painted[TOWN], atol=0.01)


def test_two_regions_of_one_ground_keep_their_own_colours(scene):
    left = (torch.arange(640) < 320).float().expand(192, -1)
    painted = scene * (0.4 + 0.5 * left)
    assert (evened(painted, scene, grounds(scene), [left, 1 - left]) - painted).abs().max() < 0.06


@pytest.mark.parametrize("recipe", ["adain", "linear"])
def test_a_decoder_leaves_a_sky_even(scene, recipe):
    def blots(**settings):
        made = cs.stylize(scene, example("church", (150, 192)), recipe, set=settings)
        sky = blur(torch.from_numpy(made.pixels).permute(2, 0, 1), 5)[:, :112]
        return sky.std((1, 2)).mean()

    assert blots() < 0.7 * blots(even=0)


def test_analogy_keeps_a_sky_even_and_detail_finer_than_its_patches(scene):
    content, style = scene[:, 80:160, :96], example("church", (80, 96))
    plain, mended = (
        torch.from_numpy(cs.stylize(content, style, cs.Analogy(steps=1, tint=0.7, **more)).pixels).permute(2, 0, 1)
        for more in ({}, {"follow": True, "detail": 0.8})
    )
    blots = [blur(x[:, :44], 2).std((1, 2)).mean() for x in (plain, mended)]
    kept = [np.corrcoef(x[:, 52:].diff().flatten(), content[:, 52:].diff().flatten())[0, 1] for x in (plain, mended)]
    assert blots[1] < 0.85 * blots[0] and kept[1] > kept[0] + 0.2


def test_a_stage_takes_its_share_of_the_strength(content, style):
    shared, weaker = (cs.stylize(content, style, "adain", **x) for x in ({"set": {"share": 0.5}}, {"strength": 0.5}))
    assert np.array_equal(shared.pixels, weaker.pixels)


def test_reshuffle_sends_a_pale_sky_to_a_dark_one():
    """One map of colours would give the sky the style's palest colour, which is that of its path."""
    made = cs.stylize(example("palace", (240, 160)), example("church", (176, 224)), "reshuffle")
    red, _, blue = made.pixels[:40, 140:].mean((0, 1))
    assert blue > red + 0.1
