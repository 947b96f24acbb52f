"""A recipe inside a picture cannot start hours of work, enlarge the output or download a network unasked."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import cascade_style as cs
from cascade_style.api import borrowed
from cascade_style.core.method import cost
from cascade_style.io.metadata import Metadata
from cascade_style.io.write import Output
from cascade_style.nn import hub
from cascade_style.recipes.documents import names


def carrying(recipe):
    Path("theirs.png").write_bytes(Output(np.zeros((8, 8, 3), np.float32), metadata=Metadata(recipe=recipe)).encode())


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        ('recipe = "gatys"\nsteps = [300]\n[options]\neffort = 1000', "give --effort 1000"),
        ('recipe = "gatys"\nsteps = [100000]', "give --effort 1"),
        ('recipe = "gatys"\n[options]\nbackbone = "vgg19"', "give --backbone vgg19"),
        ('recipe = "color"\n[options]\nonly = "subject"', "give --only subject"),
        ('recipe = "color"\n#' + "x" * 10**6, "the limit is 1 MB"),
    ],
    ids=["effort", "steps", "download", "subject", "length"],
)
def test_it_is_refused_before_any_work(recipe, cause, refusal, command, monkeypatch):
    monkeypatch.setattr(hub, "_cached", lambda model: None)
    monkeypatch.setattr("cascade_style.nn.download.download", lambda *_, **__: pytest.fail("it downloads"))
    carrying(recipe)
    assert cause in refusal("run c.png s.png -o out.png --recipe theirs.png")
    assert cause in command("batch c.png s.png -o out --recipe theirs.png")[1]


def test_a_start_from_a_picture_is_held_to_the_same_limit(refusal):
    carrying('recipe = "gatys"\nsteps = [100000]')
    assert "give --effort" in refusal("run c.png s.png -o out.png --init sroom:theirs.png")


def test_it_enlarges_only_if_asked_and_shrinks_freely(command):
    carrying('recipe = "color"\n[options]\nsize = 1280')
    assert "--size 1280" in command("run c.png s.png -o same.png --recipe theirs.png")[1]
    command("run c.png s.png -o larger.png --recipe theirs.png --size 100")
    carrying('recipe = "color"\n[options]\nsize = 40')
    command("run c.png s.png -o smaller.png --recipe theirs.png")
    assert [Image.open(f"{name}.png").width for name in ("same", "larger", "smaller")] == [64, 100, 40]


def test_one_that_outruns_its_estimate_is_stopped_unless_an_effort_is_given(refusal, command, monkeypatch):
    monkeypatch.setattr(borrowed, "_MOST_SECONDS", 1e-9)
    carrying('recipe = "color"')
    assert "was stopped" in refusal("run c.png s.png -o out.png --recipe theirs.png")
    assert command("run c.png s.png -o out.png --recipe theirs.png --effort 1")[0] == 0


def test_every_built_in_recipe_is_well_within_the_limit():
    assert max(cost(cs.load_recipe(name), (1024, 1024), cs.Context()) for name in names()) < borrowed._MOST_STEPS / 2
