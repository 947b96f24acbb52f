import os
import subprocess
import sys
from pathlib import Path
from threading import Lock

import numpy as np
import pytest
import torch
from cachetools import LRUCache, cached
from hypothesis import settings
from PIL import Image

import cascade_style as cs
from cascade_style.cli import main
from cascade_style.kernels.dispatch import rounds
from cascade_style.nn.dino import Dino, Seen

EXAMPLES = Path(__file__).parents[1] / "examples"

pytest_plugins = ["studio"]
settings.register_profile("quick", derandomize=True, max_examples=20, deadline=None, database=None)
settings.load_profile("quick")


def slow(*cases):
    """Leave these cases to `make test-all`."""
    return [pytest.param(case, marks=pytest.mark.slow) for case in cases]


def recipes(names, usual=("art", "fast", "look", "photo", "color")):
    """Run a test on each recipe: in `make test` on the usual ones, and in `make test-all` on the rest."""
    return pytest.mark.parametrize("recipe", [name if name in usual else slow(name)[0] for name in names])


def in_process(code, **environment):
    return subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True)


def example(name, size):
    return Image.open(EXAMPLES / f"{name}.jpg").resize(size, Image.Resampling.LANCZOS)


def picture(name, size, **parts):
    return cs.Picture(torch.from_numpy(np.array(example(name, size))).permute(2, 0, 1) / 255, **parts)


def halves(size, top="blue", bottom="green"):
    mask = Image.new("RGB", size, top)
    mask.paste(bottom, (0, size[1] // 2, *size))
    return mask


def bands(*labels, size=(48, 64)):
    """Masks that cut a picture into equal strips, top to bottom."""
    index = torch.arange(size[0])[:, None].expand(size) * len(labels) // size[0]
    return {label: (index == i).float() for i, label in enumerate(labels)}


def masked_job(ours, theirs):
    content = picture("palace", (64, 48), masks=bands(*ours))
    return cs.Job(content, (picture("cafe", (64, 48), masks=bands(*theirs)),), content)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


_seen = cached(LRUCache(200), lambda _, x: (x.shape, x.numpy().tobytes(), rounds()), Lock())(Dino.forward)


@pytest.fixture(autouse=True)
def dino_remembers(monkeypatch):
    """Most tests show DINOv2 the same few pictures, and that would be half of their time."""
    monkeypatch.setattr(Dino, "forward", lambda net, x: Seen(*(part.clone() for part in _seen(net, x))))


@pytest.fixture
def content():
    return example("palace", (64, 43))


@pytest.fixture
def style():
    return example("church", (51, 64))


@pytest.fixture
def job():
    content = picture("palace", (64, 48))
    return cs.Job(content, (picture("cafe", (64, 48)),), content)


@pytest.fixture
def context():
    return cs.Context()


@pytest.fixture
def folder(tmp_path, monkeypatch, content, style):
    """A working folder that holds c.png and s.png."""
    monkeypatch.chdir(tmp_path)
    content.save("c.png")
    style.save("s.png")
    return tmp_path


@pytest.fixture
def command(folder, capsys):
    """Run the command in this process, and return its status and all that it printed."""

    def run(line, *more):
        status = main([*line.split(), *map(str, more)])
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    return run


@pytest.fixture
def refusal(command, folder):
    """Run a command that must fail with one line and leave no file behind, and return the line."""

    def run(line, *more):
        before = set(folder.rglob("*"))
        status, text = command(line, *more)
        assert status != 0 and len(text.splitlines()) == 1, text
        assert set(folder.rglob("*")) == before
        return text

    return run
