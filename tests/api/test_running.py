"""The command and the library around a run: refusals, files, interruptions and the machine."""

import errno
import gc
import json
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from conftest import example, in_process, recipes
from PIL import Image
from safetensors.torch import save_file

import cascade_style as cs
from cascade_style.api import engine, machine
from cascade_style.api.stores import Checkpoints
from cascade_style.nn.hub import weights_file


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-o out.jgp", "cannot write this format"),
        ("-o s.png --overwrite", "one of the inputs"),
        ("-o taken.png", "--overwrite"),
        ("-o c.png/out.png", "cannot be written"),
        ("-o out.webp --size 17000 --recipe color", "16383"),
        ("-o out.png --size 20000", "200 megapixels"),
        ("-o out.png --size big", "--size"),
        ("-o out.png --strength 3", "--strength"),
        ("-o out.png --effort nan", "--effort"),
        ("-o out.png --style-weights 1,2", "one for each"),
        ("-o out.png --recipe gatis", "did you mean gatys"),
        ("-o out.png --recipe c.png", "carries no recipe"),
        ("-o out.png --set steps", "KEY=VALUE"),
        ("-o out.png --init whit", "did you mean white"),
        ("-o out.png --init white --recipe wct", "takes no start"),
        ("-o out.png --device cuda:9", "not available"),
        ("-o out.png --weights c.png", "not a whole safetensors file"),
        ("-o out.png --lut look.cube", "paints"),
        ("-o out.png --sise 5", "--sise"),
        ("", "--output"),
    ],
)
def test_a_mistake_gets_one_line_before_any_work(arguments, cause, folder, refusal):
    (folder / "taken.png").touch()
    assert cause in refusal(f"run c.png s.png {arguments}")


def test_help_and_refused_files_do_not_load_torch(folder):
    lines = [
        "--help",
        "run --help",
        "recipes",
        "run no.png s.png -o x.png",
        "run c.png s.png -o x.jgp",
        "run c.png s.png -o x.png --recipe no",
    ]
    code = (
        "import sys; from cascade_style.cli import main; [main(line.split()) for "
        f"line in {lines}]; sys.exit('torch' in sys.modules)"
    )
    assert in_process(code).returncode == 0


def test_a_name_is_shown_as_text(refusal):
    assert r"[red]a\nb\x1b" in refusal("run c.png", "[red]a\nb\x1b", "-o", "out.png")


def test_default_sizes_and_the_notice(style):
    wide = example("palace", (1200, 40))
    assert cs.stylize(wide, style, "color").pixels.shape[1] == 1200
    painting = cs.stylize(wide, style, "fast")
    assert painting.pixels.shape[1] == 1024 and "--size" in painting.notices[0]


def test_stages_saves_each_picture_and_the_losses(command, folder):
    assert command("run c.png s.png -o out.png --effort 0.05 --stages steps --recipe", "color >> gatys")[0] == 0
    assert sorted(os.listdir("steps")) == ["1-color.png", "2-gatys.png", "losses.png"]
    assert np.array_equal(Image.open("steps/2-gatys.png"), Image.open("out.png"))


@pytest.mark.parametrize("recipe", ["art", "fast", "photo"])
def test_more_strength_moves_further_from_the_content(recipe, content, style):
    moved = [
        np.abs(cs.stylize(content, style, recipe, strength=s, effort=0.4).pixels - np.asarray(content) / 255).mean()
        for s in (0.1, 0.5, 1, 2)
    ]
    assert moved == sorted(moved) and moved[0] < 0.4 * moved[2]


def test_one_opened_style_given_twice_counts_twice(content, style):
    opened = cs.open_picture(style)
    assert np.array_equal(*(cs.stylize(content, [x, x], "fast").pixels for x in (opened, style)))


def test_keep_colors_keeps_a_grey_picture_grey(content, style):
    assert np.ptp(cs.stylize(content.convert("L"), style, "fast", keep_colors=True).pixels, axis=2).max() < 1e-3


def stop_at(fraction):
    def callback(progress):
        if progress.fraction > fraction:
            raise KeyboardInterrupt

    return callback


def test_ctrl_c_saves_the_picture_so_far_under_another_name(folder):
    with pytest.raises(cs.Interrupted) as stop:
        cs.stylize("c.png", "s.png", output="out.png", on_progress=stop_at(0.2))
    assert stop.value.path == Path("out.partial.png") and Image.open("out.partial.png").size == (64, 43)
    assert not (folder / "out.png").exists()


@recipes(["art", "photo", "strotss", "deep-photo", "wct >> cnnmrf"], usual=["art"])
def test_a_stopped_run_carries_on_to_the_same_picture(recipe, folder, monkeypatch):
    monkeypatch.setattr(Checkpoints, "interval", -1e9)
    steps, options = [], {"size": 170, "effort": 0.12, "output": "out.png", "auto_masks": recipe == "photo"}
    options |= {"size": 100, "effort": 0.06} if recipe == "strotss" else {}
    expected = cs.stylize(
        "c.png", "s.png", recipe, **options | {"output": None}, on_progress=lambda p: steps.append(bool(p.terms))
    )
    with pytest.raises(cs.Interrupted):
        cs.stylize("c.png", "s.png", recipe, **options, on_progress=stop_at(0.8))
    resumed = cs.stylize("c.png", "s.png", recipe, **options, on_progress=lambda p: steps.append(-2 * bool(p.terms)))
    assert np.array_equal(resumed.pixels, expected.pixels)
    assert sum(steps) > 0 and "Carrying on from the checkpoint." in resumed.notices
    assert not list(folder.glob(".*"))


def test_a_decoder_stopped_between_tiles_carries_on_to_the_same_picture(folder, monkeypatch):
    monkeypatch.setattr(Checkpoints, "interval", -1e9)
    monkeypatch.setattr(engine, "tile_that_fits", lambda *_: 8000)
    with pytest.raises(cs.Interrupted):
        cs.stylize("c.png", "s.png", "fast", size=300, output="out.png", on_progress=stop_at(0.5))
    resumed = cs.stylize("c.png", "s.png", "fast", size=300, output="out.png")
    assert "Carrying on from the checkpoint." in resumed.notices
    assert np.array_equal(resumed.pixels, cs.stylize("c.png", "s.png", "fast", size=300).pixels)


def test_a_checkpoint_of_other_settings_is_not_used(folder, monkeypatch):
    monkeypatch.setattr(Checkpoints, "interval", -1e9)
    with pytest.raises(cs.Interrupted):
        cs.stylize("c.png", "s.png", output="out.png", effort=0.2, on_progress=stop_at(0.8))
    assert not cs.stylize("c.png", "s.png", output="out.png", effort=0.2, strength=0.9).notices


def test_a_full_disk_leaves_the_old_file_whole(folder, refusal, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (folder / "out.png").write_text("earlier work")
    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in refusal("run c.png s.png -o out.png --recipe color --overwrite")
    assert (folder / "out.png").read_text() == "earlier work"


def test_a_picture_whose_folder_goes_during_the_run_is_saved_elsewhere(folder, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    with pytest.raises(cs.StyleError, match="the picture is in") as failure:
        cs.stylize("c.png", "s.png", "color", output="drive/out.png", on_progress=lambda _: Path("drive").touch())
    assert Image.open(str(failure.value).partition("the picture is in ")[2]).size == (64, 43)


@pytest.mark.slow
def test_kernels_run_where_they_cannot_be_cached(folder):
    code = "import cascade_style as cs; cs.stylize('c.png', 's.png', 'color')"
    only_there = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": "c.png/cache"}
    assert in_process(code, **only_there).returncode == 0


@pytest.mark.slow
def test_short_memory_gives_smaller_tiles_and_the_same_picture(content, style, monkeypatch):
    method, options = cs.Optimize(loss=cs.Gram(layers=["relu2_1"]), sizes=640, steps=2), {"size": 640, "device": "cpu"}
    roomy = cs.stylize(content, style, method, **options)
    monkeypatch.setattr(machine, "free_memory", lambda device: machine.memory_needed(method, (430, 640), 75_000) + 1)
    tight = cs.stylize(content, style, method, **options)
    assert "smaller tiles" in tight.notices[0] and np.abs(tight.pixels - roomy.pixels).mean() < 1e-4


@pytest.mark.parametrize("turn", ["init", "between", "after"])
def test_the_memory_of_an_optimisers_inner_methods_is_foreseen(turn):
    hungry, size = cs.Smooth(kind="wls", work_size=0), (200, 200) if turn == "init" else (1500, 2000)
    method = cs.Optimize(loss=cs.Gram(layers=["relu1_1"]), sizes=256, steps=0, **{turn: hungry})
    assert method.footprint(size) == hungry.footprint(size)


def test_what_cannot_fit_is_refused_with_a_size_that_would(refusal, monkeypatch):
    monkeypatch.setattr(machine, "free_memory", lambda device: 2e9)
    assert "would fit" in refusal("run c.png s.png -o out.png --size 6000")


@pytest.mark.slow
def test_it_works_offline_once_the_weights_are_cached_and_says_so_if_not(folder):
    weights_file("vgg16")
    code = (
        "import sys; from cascade_style.cli import main; sys.exit(main('run "
        "c.png s.png -o out.png --effort 0.02'.split()))"
    )
    failed = in_process(code, HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(folder / "empty"))
    assert failed.returncode == 1 and len(failed.stderr.splitlines()) == 1 and "model.safetensors" in failed.stderr
    assert in_process(code, HF_HUB_OFFLINE="1").returncode == 0


def test_a_local_vgg19_file_is_used_at_any_scale_and_half_of_one_is_refused(folder, refusal):
    places, tensors = [0, 2, 5, 7, 10, 12, 14, 16, 19, 21, 23, 25, 28, 30, 32, 34], {}
    for index, place in enumerate(places):
        tensors[f"features.{place}.weight"] = torch.nn.init.kaiming_normal_(torch.empty(64, 64 if index else 3, 3, 3))
        tensors[f"features.{place}.bias"] = torch.zeros(64)
    save_file(tensors, "small.safetensors")
    save_file(tensors | {"features.0.weight": 256 * tensors["features.0.weight"]}, "large.safetensors")
    options = {"effort": 0.03, "set": {"content.layers": "relu4_4"}}
    small, large = (
        cs.stylize("c.png", "s.png", "gatys", weights=f"{name}.safetensors", **options).pixels
        for name in ("small", "large")
    )
    assert np.abs(small - large).mean() < 1e-3
    os.truncate("small.safetensors", 100_000)
    assert "download it again" in refusal("run c.png s.png -o out.png --weights small.safetensors")


@pytest.mark.slow
def test_a_missing_extra_names_the_command_that_mends_it(folder):
    for module, line, extra in (
        ("av", "video v.mp4 s.png -o o.mp4", "video"),
        ("fastapi", "serve", "web"),
        ("distributed", "batch c.png s.png -o o --cluster x", "cluster"),
    ):
        failed = in_process(
            f"import sys; sys.modules[{module!r}] = None; from cascade_style.cli "
            f"import main; sys.exit(main({line.split()}))"
        )
        assert failed.stderr.strip().endswith(f'pip install ".[{extra}]"') and len(failed.stderr.splitlines()) == 1


@pytest.mark.slow
def test_threads_do_not_disturb_each_other_or_the_global_generator(content, style):
    def run(recipe):
        return cs.stylize(content, style, recipe, effort=0.1).pixels

    recipes, before = ["art", "strotss", "fast", "doodle"], torch.get_rng_state()
    with ThreadPoolExecutor(2) as pool:
        assert np.array_equal(list(pool.map(run, recipes)), [run(recipe) for recipe in recipes])
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.slow
def test_repeated_runs_hold_memory_level(content, style):
    used = []
    gc.disable()  # Nothing large may wait for the cycle collector.
    try:
        for _ in range(12):
            cs.stylize(content, style, "fast >> art", size=256, effort=0.02)
            used.append(psutil.Process().memory_info().rss)
    finally:
        gc.enable()
    assert max(used[-4:]) - max(used[:4]) < 40e6


def test_score_gives_full_marks_to_the_content_and_to_the_style(command, content):
    example("cafe", content.size).save("s.png")
    own, styled = json.loads(command("score c.png s.png c.png s.png --json --size 96")[1])
    assert own["CF"] == own["edges"] == styled["GE"] == styled["LP"] == 1 and styled["colour"] == 0
    assert styled["stray"] < own["stray"] / 2 and styled["marks"] < own["marks"]
    assert own["GE"] < 0.9 and styled["CF"] < 0.7


def test_compare_varies_a_setting_and_shares_common_stages(command, content, style):
    entries = cs.compare(content, style, ["wct >> fast", "wct >> gatys"], "effort=0.02,0.04", size=64).entries
    assert [entry.result.stages[0].reused for entry in entries] == [False, False, True, True]
    status, text = command("compare c.png s.png --recipe fast --vary swap=0.1,0.9 --size 64 -o sheet.png")
    assert status == 0 and "fast swap=0.9" in text and Image.open("sheet.png").width > 1000


def test_a_checkpoint_that_a_release_stored_is_carried_on(folder):
    shutil.copytree(Path(__file__).parents[1] / "stored" / "checkpoint-v1", ".out.png.checkpoint")
    ramp = np.arange(32 * 32 * 3).reshape(32, 32, 3).astype(np.uint8)
    method = cs.Optimize(loss=cs.ColorDistribution() + cs.TotalVariation(), steps=4)
    result = cs.stylize(ramp, ramp // 2, method, output="out.png", device="cpu")
    assert result.notices == ["Carrying on from the checkpoint."]
    assert np.abs(result.pixels - cs.stylize(ramp, ramp // 2, method, device="cpu").pixels).max() < 1e-3
