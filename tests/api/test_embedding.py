"""The library inside other people's programs."""

import inspect
import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from clips import STYLE, pan, pixels, write
from conftest import in_process
from PIL import Image

import cascade_style as cs
from cascade_style.api.keywords import Keywords
from cascade_style.methods.fast import distilled as prepared


def test_bytes_and_files_go_in_and_come_out(folder):
    expected, data, out = cs.stylize("c.png", "s.png", "color"), Path("c.png").read_bytes(), io.BytesIO()
    with open("s.png", "rb") as style:
        result = cs.stylize(data, style, "color")
    result.save(out)
    assert np.array_equal(result, expected) and out.getvalue() == result.encode("png") == expected.encode()
    with open("out.webp", "wb") as file:
        result.save(file)
    assert [Image.open(x).format for x in ("out.webp", io.BytesIO(result.encode("JPG")))] == ["WEBP", "JPEG"]
    with pytest.raises(cs.StyleError, match="one of the inputs"):
        result.save("s.png", overwrite=True)
    with pytest.raises(cs.StyleError, match="content: not a picture"):
        cs.stylize(b"<html>", data)


def test_a_stylizer_gives_what_stylize_does_and_prepares_once(content, style, monkeypatch):
    options, grains, grain = {"strength": 0.8, "set": {"swap": 0.7}}, [], prepared.grain_of
    expected = cs.stylize(content, style, "fast", **options)
    monkeypatch.setattr(prepared, "grain_of", lambda x: grains.append(1) or grain(x))
    stylizer = cs.Stylizer(style, "fast", **options)
    first = stylizer(content)
    with ThreadPoolExecutor(2) as pool:
        assert all(np.array_equal(result, expected) for result in (first, *pool.map(stylizer, [content] * 3)))
    assert first.recipe == expected.recipe and grains == [1]


@pytest.mark.parametrize("kind", [torch.float32, torch.bfloat16, torch.uint8])
def test_a_batch_of_tensors_gives_a_tensor_like_it(kind, content, style):
    x, heard, scale = torch.tensor(np.array(content)).permute(2, 0, 1), [], 255 if kind == torch.uint8 else 1
    batch = torch.stack([x, x.flip(2)])
    made = cs.Stylizer(style, "color", on_progress=heard.append)(batch if scale > 1 else (batch / 255).to(kind))
    assert (made.shape, made.dtype) == (batch.shape, kind) and [each.fraction for each in heard] == [0.5, 1]
    assert (
        np.abs(made[1].flip(2).permute(1, 2, 0).float().numpy() / scale - cs.stylize(content, style, "color")).max()
        < 0.01
    )


def test_a_stylizers_mistakes_are_found_when_it_is_made(style):
    for options in ({"recipe": "gatis"}, {"sise": 3}, {"style_weights": [1, 2]}, {"device": "cuda:99"}):
        with pytest.raises(cs.StyleError):
            cs.Stylizer(style, **options)


def test_frames_are_those_of_the_video_command_and_can_come_one_by_one(folder):
    write("in.mp4", pan(4))
    cs.stylize_video("in.mp4", STYLE, "fast", output="out.mp4")
    source, stylizer = iter(pixels("in.mp4") / 255), cs.Stylizer(STYLE, "fast")
    assert np.abs(255 * np.stack(list(stylizer.frames(pixels("in.mp4") / 255))) - pixels("out.mp4")).mean() < 6
    frames = stylizer.frames(source, ahead=0)
    steady = np.stack([next(frames) for _ in range(3)])
    assert len(list(source)) == 1
    apart = np.stack([stylizer(frame) for frame in pan(3)])
    flicker = [np.abs(x[1:, :, :-3] - x[:-1, :, 3:]).mean() for x in (steady, apart)]
    assert flicker[0] < flicker[1] / 2


def test_every_option_is_a_keyword_in_the_signatures():
    options = set(cs.Options.model_fields) - {"recipe", "borrowed"}
    assert options == set(Keywords.__annotations__)
    for call in (cs.stylize, cs.Stylizer, cs.stylize_batch, cs.stylize_video, cs.compare):
        assert options <= set(inspect.signature(call).parameters)


@pytest.mark.slow
def test_it_works_under_the_callers_modes_from_the_first_call_and_leaves_torch_as_it_was(folder):
    code = """
import asyncio, random, numpy as np, torch
def state():
    flags = torch.get_num_threads(), torch.get_default_dtype(), torch.get_float32_matmul_precision()
    modes = torch.is_grad_enabled(), torch.is_inference_mode_enabled(), torch.is_autocast_enabled("cpu")
    generators = torch.get_rng_state().tolist(), random.getstate(), str(np.random.get_state())
    return flags, modes, torch.backends.cudnn.benchmark, generators
def everything():
    import cascade_style as cs
    x, names = cs.open_picture("c.png"), ("art", "photo", "aams", "linear")
    made = [cs.stylize(x, "s.png", name, effort=0.1, auto_masks=name == "photo").pixels for name in names]
    return np.stack(made), cs.score(x, "s.png", made[0], size=64), cs.find_masks(x, "s.png")[0].pixels.tolist()
async def in_a_notebook():
    return everything()
with torch.inference_mode(), torch.autocast("cpu"):
    before = state()
    inside = everything()
    assert state() == before
before, outside = state(), asyncio.run(in_a_notebook())
assert state() == before and np.array_equal(inside[0], outside[0]) and inside[1:] == outside[1:]
with torch.device("meta"):
    assert np.array_equal(everything()[0], outside[0])
"""
    done = in_process(code)
    assert done.returncode == 0, done.stderr
