"""The code that only a GPU takes, run on a mock of one."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from conftest import example, halves, recipes
from torch.utils import backend_registration

import cascade_style as cs
from cascade_style.api import devices
from cascade_style.kernels import dispatch
from cascade_style.recipes.documents import names

pytestmark = pytest.mark.skipif(
    not hasattr(backend_registration, "_setup_privateuseone_for_python_backend"),
    reason="this torch cannot mock a device",
)
CONTENT, STYLE = example("palace", (64, 43)), example("church", (51, 64))


@pytest.fixture(autouse=True)
def without_rounding(monkeypatch):
    """The mock computes in float32, and patch matching makes other marks out of any difference."""
    monkeypatch.setattr(dispatch, "PAIRS", False)


@pytest.fixture(scope="module")
def elsewhere():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield lambda *arguments, **options: pool.submit(on_the_mock, *arguments, **options).result()


def on_the_mock(recipe, **options):
    """Return the pixels, and the places where the host waited between two steps at one size."""
    import mock_gpu

    devices.local_devices = lambda: [str(mock_gpu.DEVICE)]
    waits, last = set(), None

    def listen(progress):
        nonlocal last
        now = progress.pixels.shape if progress.terms else None
        waits.update(mock_gpu.waits if now and now == last else ())
        mock_gpu.waits.clear()
        last = now

    with mock_gpu.plugged_in():
        pixels = cs.stylize(CONTENT, STYLE, recipe, on_progress=listen, **options).pixels
    return pixels, waits


@recipes((name for name in names() if not name.startswith("sst")), usual=["art", "fast"])
def test_another_device_gives_the_cpus_picture_and_never_waits_inside_a_step(recipe, elsewhere):
    table, options = cs.to_toml(cs.load_recipe(recipe)), {"effort": 0.03}
    if 'method = "optimize"' in table:  # Long enough to match patches again, and too short for rounding to grow.
        options = {"set": {"steps": 4} | ({"rematch": 2} if "rematch" in table else {})}
    if cs.load_recipe(recipe).uses_masks:
        options |= {"content_mask": halves(CONTENT.size), "style_mask": halves(STYLE.size, "blue", "red")}
    pixels, waits = elsewhere(recipe, **options)
    assert not waits
    assert np.abs(pixels - cs.stylize(CONTENT, STYLE, recipe, device="cpu", **options).pixels).mean() < 0.005


@pytest.mark.slow
def test_masks_are_found_on_another_device(elsewhere):
    options = {"auto_masks": True, "keep_colors": True, "size": 96}
    pixels, _ = elsewhere("fast", **options)
    assert np.abs(pixels - cs.stylize(CONTENT, STYLE, "fast", device="cpu", **options).pixels).mean() < 0.005
