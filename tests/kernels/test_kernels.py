import os
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from cascade_style.kernels.buffers import empty, recycling
from cascade_style.kernels.dispatch import rounding
from cascade_style.nn.layers import Convolution, Pooling, Stem, run, run_portable
from cascade_style.ops import fields
from cascade_style.ops.local_affine import recolor
from cascade_style.ops.patches import nearest, nearest_portable
from cascade_style.ops.rows import affine, group_sums, moment_sums, product

sides, widths = st.integers(1, 37), st.sampled_from([64, 128, 192])


def assert_same_with_gradients(ours, theirs, x):
    x.requires_grad_()
    found, expected = ours(x), theirs(x)
    slopes = [torch.randn_like(y) * (y.abs() > 1e-3) for y in expected]  # At a ReLU's corner, either slope is right.
    assert_close(list(found), list(expected), atol=2e-4, rtol=1e-4)
    assert_close(torch.autograd.grad(found, x, slopes), torch.autograd.grad(expected, x, slopes), atol=5e-4, rtol=1e-4)


@given(sides, sides, widths, widths)
def test_winograd_equals_direct_convolution(height, width, inputs, outputs):
    weight, bias = torch.randn(outputs, inputs, 3, 3) / 30, torch.randn(outputs)
    assert_same_with_gradients(
        lambda x: run(x, [Convolution(weight, bias)], [0]),
        lambda x: [F.conv2d(x, weight, bias, padding=1).relu()],
        torch.randn(inputs, height, width),
    )


@given(sides, sides, widths, widths, st.sampled_from([1e-12, 1.0, 1e12]))
def test_rounded_convolution_is_close_at_any_scale(height, width, inputs, outputs, scale):
    step = Convolution(torch.randn(outputs, inputs, 3, 3) / 30, torch.zeros(outputs))
    x, slope = scale * torch.randn(height, width, inputs), scale * torch.randn(height, width, outputs)
    y, gradient = step.forward(x), step.backward(slope, x, step.forward(x))
    with rounding():
        for found, exact in ((step.forward(x), y), (step.backward(slope, x, y), gradient)):
            assert (found - exact).double().norm() < 0.015 * exact.double().norm()


def test_rounded_convolution_neither_overflows_nor_hides_nan():
    signs = torch.tensor([0.0, -1, -1, 1, 1, 0, 0, 0]).roll(-1)  # What the input's transform magnifies most.
    step, x = Convolution(torch.ones(64, 512, 3, 3), torch.zeros(64)), signs.outer(signs)[..., None].repeat(1, 1, 512)
    exact = step.forward(x)
    with rounding():
        assert_close(step.forward(x), exact, atol=0.02 * float(exact.max()), rtol=0)
        x[3, 3, 7] = torch.nan
        assert step.forward(x)[3, 3].isnan().all()


def test_sums_of_groups_hold_across_chunks():
    rows = torch.randn(40_000, 64) / 100
    rest, *groups = torch.randperm(len(rows)).split([300, 39_000, 700, 0])
    assert_same_with_gradients(
        lambda x: group_sums(x, groups, rest), lambda x: [y for g in groups for y in (x[g].sum(0), x[g].T @ x[g])], rows
    )


@given(st.integers(4, 30), st.integers(4, 30), st.booleans())
def test_compiled_stem_and_pooling_equal_those_of_other_devices(height, width, largest):
    steps = [Stem(torch.randn(64, 3, 3, 3) / 4, torch.randn(64)), Pooling(largest)]
    assert_same_with_gradients(
        lambda x: run(x, steps, [0, 1]), lambda x: run_portable(x, steps, [0, 1]), torch.randn(3, height, width)
    )


@given(st.integers(1, 700), widths)
def test_products_equal_torchs(count, width):
    rows, matrix, bias = torch.randn(count, width) / 8, torch.randn(width, 77), torch.randn(width)
    assert_same_with_gradients(moment_sums, lambda x: (x.sum(0), x.T @ x), rows.clone())
    assert_same_with_gradients(lambda x: [product(x, x.T)], lambda x: [x @ x.T], rows[:90].clone())
    assert_close(
        affine(rows, matrix @ matrix.T / 77, bias), rows @ (matrix @ matrix.T / 77) + bias, atol=1e-4, rtol=1e-4
    )


@given(st.integers(1, 300), st.integers(1, 300), st.integers(1, 50))
def test_matching_in_pieces_equals_the_whole_score_matrix(queries, keys, depth):
    a, b, bias = torch.randn(queries, depth), torch.randn(keys, depth), torch.randn(keys) - 9
    scores = a @ b.T + bias
    for best, index in (nearest(a, b, bias), nearest_portable(a, b, bias)):
        assert_close(best, scores.amax(1), atol=1e-4, rtol=0)
        assert_close(scores[range(queries), index], best, atol=1e-4, rtol=0)


def test_grid_gradient_is_the_adjoint_of_the_grids_effect():
    pixels, blend, grids = (
        torch.rand(3, 21, 34),
        torch.rand(5, 7, 3, 4),
        torch.randn(3, 4, 5, 6, 3, 4, requires_grad=True),
    )
    slope, effect = torch.randn(3, 21, 34), recolor(pixels, grids, blend) - pixels
    assert_close(
        (torch.autograd.grad(effect, grids, slope)[0] * grids).sum(), (effect * slope).sum(), atol=1e-3, rtol=1e-4
    )


def test_patchmatch_recovers_a_shift_and_voting_undoes_it():
    source = F.avg_pool2d(torch.randn(64, 44, 44), 5, 1)
    moved = source[:, 3:33, 5:35]
    a, b = fields.comparable([moved], [source])
    field = fields.refine(a, b, torch.full((30, 30, 2), 20), 3, 32, 12, torch.Generator().manual_seed(0))
    assert_close(fields.vote(field, source, 3)[:, 2:-2, 2:-2], moved[:, 2:-2, 2:-2])
    assert fields.exhaustive(a, b, 3)[10, 10].tolist() == [13, 15]


def test_a_buffer_is_reused_only_once_nothing_views_it():
    with recycling():
        first = empty(1000)
        address, view = first.data_ptr(), first[10:]
        del first
        other = empty(1000)
        assert other.data_ptr() != address
        del view
        assert empty(1000).data_ptr() == address


@pytest.mark.slow
@pytest.mark.skipif("NUMBA_CPU_NAME" in os.environ, reason="this is the inner run")
def test_kernels_are_right_with_narrow_vectors_and_another_thread_pool(tmp_path):
    plain = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_THREADING_LAYER": "workqueue",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", __file__], env=os.environ | plain, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
