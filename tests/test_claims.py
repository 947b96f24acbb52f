import csv
import json
import random
import re
from pathlib import Path

import numpy as np
import pytest
from conftest import example, halves
from PIL import Image

from benchmarks.claims.objects import object_scores
from benchmarks.claims.page import page
from benchmarks.claims.run import measure
from benchmarks.claims.trials import CONTESTS, Trial, trials
from cascade_style.recipes.advice import about
from cascade_style.recipes.documents import names

SIZE = 64, 48


@pytest.fixture
def pair(tmp_path):
    """The content's lower half is an object that the style lacks."""
    folder = tmp_path / "pair"
    folder.mkdir()
    example("palace", SIZE).save(folder / "content.jpg")
    example("gate", SIZE).save(folder / "style.jpg")
    halves(SIZE, "black", "white").save(folder / "content_mask.png")
    Image.new("RGB", SIZE).save(folder / "style_mask.png")
    return folder


def test_every_trial_has_its_own_name_and_a_method_unlike_its_rivals():
    assert len({(trial.ground, trial.name) for trial in trials()}) == len(trials())
    for first, second in (contest for contests in CONTESTS.values() for contest in contests):
        assert (first.method(384), first.options) != (second.method(384), second.options)


def test_a_finished_trial_is_not_run_again(pair, tmp_path):
    assert [bool(measure(tmp_path, 64, "cpu", Trial("objects", "color"), pair)) for _ in range(2)] == [True, False]
    assert json.loads((tmp_path / "objects/color/pair.json").read_text())["onto"] > 1


def test_a_glow_round_an_object_counts_as_halo_and_not_as_its_colour(pair):
    pixels = np.array(Image.open(pair / "content.jpg")) / 255
    assert object_scores(pair, pixels) == pytest.approx({"inside": 1, "around": 1, "onto": 0, "halo": 0}, abs=1e-3)
    pixels[21:24] **= 0.3
    glowing = object_scores(pair, pixels)
    assert glowing["halo"] > 5 and glowing["onto"] < 1e-3


def test_the_levels_that_recipes_shows_are_those_on_the_page():
    text = (Path(__file__).parents[1] / "docs/claims.md").read_text(encoding="utf-8")
    measured = dict(re.findall(r"^\| `([\w-]+)` \| \w* \| ([LMH]{3}) \|", text, re.MULTILINE))
    assert measured == {name: "".join(about(name).levels.values()) for name in names()}


def test_the_page_settles_only_a_clear_vote(tmp_path):
    keys, draw = ("CF", "GE", "LP", "inside", "around", "onto", "halo", "structure", "spilt"), random.Random(0).random
    for trial in trials():
        (folder := tmp_path / trial.ground / trial.name).mkdir(parents=True)
        for index in range(3):
            (folder / f"{index}.json").write_text(json.dumps({key: draw() for key in keys} | {"loss": [2, 1 + draw()]}))
    with (tmp_path / "votes.csv").open("w", newline="") as file:
        rows = [("ground", "first", "second", "vote")]
        for rival, won in (("avatar", 9), ("linear", 7), ("cnnmrf", 0)):
            rows += [("painting", "sst-a", rival, "first" if i < won else "second") for i in range(10)]
        csv.writer(file).writerows(rows)
    (tmp_path / "images").mkdir()
    page(tmp_path, tmp_path)
    text = (tmp_path / "claims.md").read_text(encoding="utf-8")
    for row in (
        "9–0–1 | 0.60 to 0.98 | **better**",
        "7–0–3 | 0.40 to 0.89 | unsettled",
        "0–0–10 | 0.00 to 0.28 | **worse**",
    ):
        assert row in text
    assert "not been" not in text
    (tmp_path / "painting/gatys_white/2.json").unlink()
    page(tmp_path, tmp_path)
    assert (tmp_path / "claims.md").read_text(encoding="utf-8").count("not been") == 2
