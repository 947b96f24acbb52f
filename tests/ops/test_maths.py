"""Laws of the pure functions, with answers known by construction."""

import itertools
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from conftest import picture
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from cascade_style.methods.feedforward.aams import cluster_centres, stroke_weights
from cascade_style.methods.optimize.descent import LBFGS, Adam
from cascade_style.methods.smooth import solve_matting, weighted_least_squares
from cascade_style.nn.decoder import high_bands
from cascade_style.nn.losses.contextual import contextual
from cascade_style.nn.losses.strotss import Pool, relaxed_transport, self_similarity
from cascade_style.ops.local_affine import upsample_change
from cascade_style.ops.lut import fit_lut
from cascade_style.ops.matting import Laplacian
from cascade_style.ops.moments import match_channels, moments, transport, whiten_and_color
from cascade_style.ops.resample import box, resize
from cascade_style.ops.rows import cosines, gram_deviation
from cascade_style.ops.sampling import drawn
from cascade_style.ops.segments import snap
from cascade_style.ops.tiles import tiles


def explicit_laplacian(guide, epsilon=1e-7):
    height, width = guide.shape[1:]
    colors, matrix = guide.flatten(1).T.double().numpy(), np.zeros((height * width,) * 2)
    for top, left in itertools.product(range(height - 2), range(width - 2)):
        at = [(top + i) * width + left + j for i in range(3) for j in range(3)]
        d = colors[at] - colors[at].mean(0)
        matrix[np.ix_(at, at)] += np.eye(9) - (1 + d @ np.linalg.inv(d.T @ d / 9 + epsilon / 9 * np.eye(3)) @ d.T) / 9
    return torch.from_numpy(matrix).float()


@pytest.mark.parametrize("guide", [torch.rand(3, 7, 9), torch.rand(1, 7, 9).expand(3, 7, 9), torch.ones(3, 7, 9)])
def test_matting_laplacian_equals_the_explicit_matrix(guide):
    v, matrix = torch.rand(3, 7, 9, requires_grad=True), explicit_laplacian(guide)
    energy, expected = Laplacian(guide).energy(v), (v.flatten(1) @ matrix * v.flatten(1)).sum()
    assert_close(energy, expected, atol=1e-3, rtol=1e-4)
    assert_close(torch.autograd.grad(energy, v), torch.autograd.grad(expected, v), atol=1e-3, rtol=1e-4)


def test_exact_smoothing_solves_its_system_and_both_smoothings_keep_constants():
    guide, noisy = torch.rand(3, 12, 14), torch.rand(3, 12, 14)
    expected = torch.linalg.solve(torch.eye(168) + 100 * explicit_laplacian(guide), noisy.flatten(1).T).T
    assert_close(solve_matting(guide, noisy, 100).flatten(1), expected, atol=0.01, rtol=0)
    for smoothed in (solve_matting(guide, noisy * 0 + 0.3, 1111), weighted_least_squares(guide, noisy * 0 + 0.3)):
        assert_close(smoothed, noisy * 0 + 0.3, atol=1e-3, rtol=0)


@pytest.mark.parametrize("fit", [transport, whiten_and_color])
def test_gaussian_maps_give_the_targets_moments(fit):
    ours, theirs = (torch.randn(500, 6).double() @ torch.randn(6, 6).double() + i for i in range(2))
    assert_close(
        tuple(moments(fit(moments(ours), moments(theirs), 1e-12)(ours))), tuple(moments(theirs)), atol=1e-5, rtol=1e-5
    )
    assert_close(fit(moments(ours), moments(ours), 0.1)(ours), ours, atol=1e-6, rtol=0)


def test_adain_gives_each_channels_mean_and_deviation():
    ours, theirs = torch.randn(300, 5), 3 * torch.rand(200, 5)
    moved = match_channels(moments(ours), moments(theirs), 0)(ours)
    assert_close(torch.std_mean(moved, 0, correction=0), torch.std_mean(theirs, 0, correction=0), atol=1e-4, rtol=0)


def test_contextual_loss_is_zero_for_equal_sets_and_worst_for_one_repeated_vector():
    rows = torch.randn(40, 64)
    assert contextual(rows[torch.randperm(40)], rows, 0.5) < 1e-3
    assert_close(contextual(torch.randn(1, 64).expand(9, 64), rows, 0.5), torch.tensor(math.log(40)))


def test_strotss_terms_ignore_order_rotation_and_scale():
    rows, turn = torch.randn(30, 8), torch.linalg.qr(torch.randn(8, 8)).Q
    assert relaxed_transport(torch.cdist(rows, rows.flip(0))) < 1e-2
    assert_close(self_similarity(3 * rows @ turn), self_similarity(rows))


def test_strotss_on_drawn_channels_has_the_whole_gradient_on_average():
    pool, x = Pool.of(30 * torch.randn(200, 131)), torch.randn(64, 131).mul(10).requires_grad_()

    def gradient(channels):
        return torch.autograd.grad(pool.error(x, x.detach(), pool.columns[:64], 1.0, channels=channels), x)[0]

    draws = [gradient(torch.randperm(128)[:64]) for _ in range(100)]
    whole = gradient(None)
    assert (draws[0] - whole).norm() > 0.2 * whole.norm()
    assert (torch.stack(draws).mean(0) - whole).norm() < 0.07 * whole.norm()


def test_products_with_their_own_gradients_equal_autograds():
    rows, goal, weights = torch.randn(20, 64, requires_grad=True), torch.eye(64), torch.randn(20, 20)
    unit = F.normalize(rows, dim=1)
    for ours, plain in (
        (gram_deviation(rows, goal), F.l1_loss(rows.T @ rows, goal)),
        ((weights * cosines(rows, rows)).sum(), (weights * (unit @ unit.T)).sum()),
    ):
        assert_close((ours, *torch.autograd.grad(ours, rows)), (plain, *torch.autograd.grad(plain, rows)))


@given(st.integers(1, 10**8), st.integers(1, 5000), st.integers(0, 99))
def test_a_draw_takes_one_index_from_each_stretch(count, wanted, seed):
    picked = drawn(count, wanted, torch.Generator().manual_seed(seed), torch.device("cpu"))
    starts = torch.arange(wanted + 1).double() * count / wanted
    assert (starts[:-1].floor() <= picked).all() and (picked < starts[1:]).all()


def test_haar_bands_rebuild_the_map():
    x = torch.randn(1, 4, 6, 8)
    low = torch.nn.functional.avg_pool2d(x, 2).repeat_interleave(2, 2).repeat_interleave(2, 3)
    assert_close(low + high_bands(x), x)


def test_stroke_weights_sum_to_one_and_follow_the_saliency():
    ramp, flat = torch.linspace(0, 1, 40)[None], torch.zeros(3, 3)
    weights = stroke_weights(ramp, cluster_centres(ramp, 4))
    assert_close(weights.sum(0), torch.ones(1, 40))
    assert weights.argmax(0)[0].diff().min() >= 0 and cluster_centres(flat, 4).isfinite().all()


def test_a_global_recoloring_is_carried_to_full_size():
    full, matrix = picture("palace", (300, 200)).pixels, torch.tensor([[0.8, 0.1, 0], [0, 0.9, 0], [0.1, 0, 0.7]])
    wanted = torch.einsum("ij,jhw->ihw", matrix, full) + 0.05
    assert (upsample_change(resize(full, (67, 100)), resize(wanted, (67, 100)), full) - wanted).abs().mean() < 0.004


def test_a_lut_fits_a_curve_and_a_channel_swap():
    before = torch.rand(20000, 3)
    table, errors = fit_lut(before, before.flip(1) ** 1.5)
    assert errors.mean() < 0.002
    assert_close(table(torch.tensor([[0.81, 0.25, 0.49]])), torch.tensor([[0.343, 0.125, 0.729]]), atol=0.01, rtol=0)


def test_a_rough_outline_moves_to_the_edge_or_else_fades():
    rough = (torch.arange(200) < 103).float().expand(1, 60, 200)
    masks, edged = torch.cat([rough, 1 - rough]), (torch.arange(200) < 100).float().expand(3, 60, 200) * 0.6
    snapped, faded = snap(masks, edged, 0.02)[0, 30], snap(masks, edged * 0, 0.02)[0, 30]
    assert snapped[98] > 0.9 and snapped[101] < 0.1
    assert faded.diff().abs().max() < 0.2


@given(st.integers(1, 900), st.integers(1, 900))
def test_tiles_cover_each_pixel_once(height, width):
    whole, counts = torch.rand(height, width), torch.zeros(height, width)
    for tile in tiles((height, width), 20000, 20):
        assert torch.equal(tile.without_margins(tile.with_margins(whole)), tile.place(whole))
        tile.place(counts).add_(1)
    assert (counts == 1).all()


def test_box_filter_equals_pooling():
    x = torch.rand(2, 9, 11)
    assert_close(box(x, 2), torch.nn.functional.avg_pool2d(x, 5, 1, 2, count_include_pad=False))


@pytest.mark.parametrize(("descent", "steps"), [(lambda: LBFGS(0.2, 8, torch.clone), 40), (lambda: Adam(0.05), 300)])
def test_optimisers_find_the_bottom_of_a_narrow_valley(descent, steps):
    steepness, x, optimiser = torch.logspace(0, 2, 12), torch.ones(12), descent()
    for step in range(steps):
        x = optimiser.step(x, steepness * x, step)
    assert x.abs().max() < 0.01
