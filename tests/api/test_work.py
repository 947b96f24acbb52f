"""No run replaces or removes what is not its own, and none serves what other weights or code made."""

import errno
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch
from clips import pan, read, write
from PIL import Image
from safetensors.torch import save_file

import cascade_style as cs
from cascade_style.api.stores import Checkpoints
from cascade_style.nn import provenance
from cascade_style.video import run as video

QUICK = cs.Optimize(loss=cs.ColorDistribution(), steps=6)
NAMES = ["猫" * 83 + "ab", "-[a]%d 'b'?#", *[os.fsdecode(b"caf\xe9")] * (sys.platform == "linux")]


@pytest.fixture(autouse=True)
def _keep_everything(monkeypatch):
    monkeypatch.setattr(Checkpoints, "interval", -1e9)
    monkeypatch.setattr(video, "PART_SECONDS", 0)


def stopped(call, *arguments, **options):
    def stop(progress):
        if getattr(progress, "fraction", progress) > 0.6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        call(*arguments, on_progress=stop, **options)


def carried_on(call, *arguments, **options):
    heard = []
    call(*arguments, on_notice=heard.append, **options)
    return any("Carrying on" in text for text in heard)


@pytest.fixture(params=["picture", "clip"])
def kind(request, folder):
    """A call, its arguments, and the suffix of what it writes."""
    if request.param == "picture":
        return cs.stylize, ("c.png", "s.png", QUICK), ".png"
    write("in.mp4", pan(4))
    return cs.stylize_video, ("in.mp4", "s.png", "color"), ".mp4"


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_file_that_appears_during_the_run_is_kept(kind, overwrite):
    (call, arguments, suffix), heard = kind, []
    taken = Path("out" + suffix)
    call(*arguments, output=taken, overwrite=overwrite, on_notice=heard.append, on_progress=lambda _: taken.touch())
    assert not taken.read_bytes() and Path("out-2" + suffix).read_bytes() and "out-2" in heard[0]


def test_so_are_a_lut_and_a_stage_where_the_disk_has_no_links(folder, monkeypatch):
    def refuse(*_):
        raise PermissionError

    def take(_):
        for name in ("a.cube", "1-color.png"):
            Path(name).write_text("theirs")

    monkeypatch.setattr(os, "link", refuse)
    cs.stylize("c.png", "s.png", "color", lut="a.cube", stages=".", on_progress=take)
    assert Path("a.cube").read_text() == Path("1-color.png").read_text() == "theirs"
    assert "LUT_3D_SIZE" in Path("a-2.cube").read_text() and Image.open("1-color-2.png").size == (64, 43)


def test_a_run_leaves_the_checkpoints_of_others(kind, folder):
    call, arguments, suffix = kind
    stopped(call, *arguments, output="out" + suffix)
    call(*arguments, output="out" + suffix, seed=1)
    assert carried_on(call, *arguments, output="out" + suffix, overwrite=True) and not list(folder.glob(".*"))


@pytest.mark.parametrize("name", NAMES, ids=range(len(NAMES)))
def test_any_legal_name_works(kind, name, folder):
    call, arguments, suffix = kind
    output = Path(name, name + suffix)
    stopped(call, *arguments, output=output)
    assert carried_on(call, *arguments, output=output) and output.stat().st_size and not list(folder.rglob(".*"))


def test_a_full_disk_at_the_last_file_leaves_none_and_loses_none(folder, monkeypatch, tmp_path_factory):
    write_bytes = Path.write_bytes

    def filling(path, data):
        if b"LUT_3D" in data and not path.is_absolute():
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, data)

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("spare")))
    monkeypatch.setattr(Path, "write_bytes", filling)
    with pytest.raises(cs.StyleError, match="No space") as failure:
        cs.stylize("c.png", "s.png", "color", output="out.png", lut="out.cube")
    rescued = Path(str(failure.value).partition("the picture is in ")[2])
    assert not list(folder.glob("out*")) and sorted(os.listdir(rescued.parent)) == ["out.cube", "out.png"]


def test_a_batch_knows_weights_of_the_same_size_apart(folder):
    def status(scale):
        places, seeded = [0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28], torch.Generator().manual_seed(0)
        tensors = {f"features.{p}.weight": torch.randn(64, 64 if p else 3, 3, 3, generator=seeded) for p in places}
        save_file(tensors | {f"features.{p}.bias": torch.full((64,), scale) for p in places}, "w.safetensors")
        method = cs.Optimize(loss=cs.Gram(layers=["relu1_1"]), steps=1)
        return cs.stylize_batch("c.png", "s.png", output="out", recipe=method, weights="w.safetensors")[0].status

    assert [status(0.1), status(0.1), status(0.2)] == ["made", "kept", "changed"]


def test_new_weights_of_ours_renew_finished_work_and_keep_unfinished(folder, monkeypatch):
    chain, batch = cs.Fast() >> QUICK.changed(steps=60), {"output": "out", "recipe": "fast"}
    cs.stylize_batch("c.png", "s.png", **batch)
    stopped(cs.stylize, "c.png", "s.png", chain, output="out.png")
    Path("fast.safetensors").write_text("retrained")
    monkeypatch.setattr(provenance, "FOLDER", folder)
    assert cs.stylize_batch("c.png", "s.png", **batch)[0].status == "changed"
    resumed = cs.stylize("c.png", "s.png", chain, output="out.png")
    assert not resumed.stages[0].reused and len(resumed.stages[1].losses["color"]) < 40


def test_a_clip_carries_on_after_an_upgrade(folder, monkeypatch):
    write("in.mp4", pan(4))
    stopped(cs.stylize_video, "in.mp4", "s.png", "color", output="out.mp4")
    monkeypatch.setattr("cascade_style.recipes.build.__version__", "9.9")
    monkeypatch.setattr(torch, "__version__", "9.9")
    assert carried_on(cs.stylize_video, "in.mp4", "s.png", "color", output="out.mp4") and len(read("out.mp4")) == 4


@pytest.mark.slow
def test_a_kernel_is_rebuilt_when_only_a_helper_in_another_file_changes(folder):
    Path("kernels").mkdir()
    shutil.copy(Path(cs.__file__).with_name("kernels") / "launch.py", "kernels")
    Path("kernels/fill.py").write_text(
        "from .launch import kernel\nfrom .simd import value\n@kernel\ndef fill(workers, x):\n    x[:] = value()\n"
    )
    code, found = "import torch; from kernels.fill import fill; x = torch.zeros(1); fill(x); print(float(x))", []
    for value in (1, 22):
        Path("kernels/simd.py").write_text(f"from .launch import helper\n@helper\ndef value():\n    return {value}\n")
        found.append(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout)
    assert np.array(found, float).tolist() == [1, 22]
