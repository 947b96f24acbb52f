import shutil
import subprocess
import sys

import pytest
import torch
from conftest import EXAMPLES
from safetensors.torch import load_file
from torch.testing import assert_close

import cascade_style as cs
from cascade_style.nn.linear import LinearNet
from cascade_style.nn.trained import ARCHITECTURES, FOLDER
from training import transfer
from training.batches import Batches
from training.data import Pictures
from training.muon import Muon


@pytest.mark.slow
def test_training_on_a_users_folder_gives_loadable_weights_and_resumes(tmp_path):
    line = [sys.executable, "-m", "training.train", EXAMPLES, tmp_path, "--effort", "0.0001", "--only", "fast"]
    line += ["--only", "student"]
    (tmp_path / "units.safetensors").write_bytes((FOLDER / "units.safetensors").read_bytes())
    first, second = (subprocess.check_output(line, cwd=EXAMPLES.parent, text=True) for _ in range(2))
    assert "fast 2/2  content" in first and "fast 2/2  content" not in second
    assert first.splitlines()[-1] == second.splitlines()[-1]
    for name in ("fast", "student"):
        ARCHITECTURES[name]().load_state_dict(load_file(tmp_path / f"{name}.safetensors"))


def test_batches_are_transformed_as_the_methods_do_it(job, context):
    encoder = context.trained.encoder
    x, style = (encoder.at(each.pixels[None], 3) for each in (job.content, job.styles[0]))
    moved = transfer.linearly_moved(context.trained.net("linear", LinearNet), x, style)
    assert_close(context.trained.decoder()(moved, 3)[0], cs.Linear().paint(job, context), atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", ["shared", "adain", "linear"])
def test_each_batched_objective_reaches_its_network(name, context):
    batches = Batches(Pictures.split(EXAMPLES, torch.device("cpu"))[0], size=1, stock=2)
    net = context.trained.net(name, torch.nn.Module).requires_grad_(True)
    try:
        loss = sum(getattr(transfer, name)(context, batches, 0.5).values())
        gradients = torch.autograd.grad(loss, list(net.parameters()), allow_unused=True)
    finally:
        net.requires_grad_(False)
    assert 0 < sum(x.abs().sum() for x in gradients if x is not None) < torch.inf


def test_muon_steps_as_torchs_own_does():
    kernel, gradients = torch.randn(16, 8, 3, 3), torch.randn(2, 16, 8, 3, 3)
    ours, theirs = kernel.clone(), kernel.clone().flatten(1)
    optimisers = Muon([ours], 0.1), torch.optim.Muon([theirs], 0.1, weight_decay=0.01, adjust_lr_fn="match_rms_adamw")
    for gradient in gradients:
        ours.grad, theirs.grad = gradient, gradient.flatten(1)
        for optimiser in optimisers:
            optimiser.step()
    assert (ours.flatten(1) - theirs).norm() < 0.05 * (ours - kernel).norm()


@pytest.mark.slow
def test_the_grader_trains_on_a_users_folder(tmp_path):
    (tmp_path / "photos").mkdir()
    for name in ("palace", "gate", "astronaut"):
        shutil.copy(EXAMPLES / f"{name}.jpg", tmp_path / "photos")
    line = [sys.executable, "-m", "training.grades", tmp_path / "photos", tmp_path, "--steps", "2"]
    assert "On held-out photographs" in subprocess.check_output(line, cwd=EXAMPLES.parent, text=True)
    ARCHITECTURES["grader"]().load_state_dict(load_file(tmp_path / "grader.safetensors"))


def test_the_shipped_weights_stay_small():
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) < 30e6
