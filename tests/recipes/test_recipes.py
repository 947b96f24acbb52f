import json
from pathlib import Path

import numpy as np
import pytest
from conftest import EXAMPLES, example
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import cascade_style as cs
from cascade_style.recipes.build import build, with_settings
from cascade_style.recipes.documents import names, parse

STORED = Path(__file__).parents[1] / "stored"
simple = st.sampled_from([cs.Color(), cs.Fast(swap=0.3), cs.Smooth(kind="guided", title='"<é>\n')])
plain_losses = st.sampled_from([cs.Gram(layers=["relu2_2"]), cs.Patches(), cs.TotalVariation(up_to=256)])


def composed(methods):
    term = st.builds(lambda w, loss: w * loss, st.floats(0, 1e9), plain_losses | st.builds(cs.Content, target=methods))
    losses = st.lists(term, min_size=1, max_size=3).map(lambda terms: sum(terms[1:], terms[0]))
    return st.builds(lambda a, b: a >> b, methods, methods) | st.builds(
        cs.Optimize, loss=losses, init=methods | st.just("white")
    )


@given(st.recursive(simple, composed, max_leaves=4))
def test_any_combination_survives_a_file(method):
    assert build(parse(cs.to_toml(method), "test").method, "test") == method


@pytest.mark.parametrize("path", sorted(STORED.glob("recipe-*")), ids=lambda path: path.name)
def test_what_a_release_stored_still_opens(path, content, style):
    assert cs.stylize(content, style, path, size=40, effort=0.02).pixels.shape == (27, 40, 3)


@pytest.mark.parametrize("path", sorted((STORED / "0.2.0").glob("*.png")), ids=lambda path: path.stem)
def test_a_stored_recipe_still_makes_its_picture(path):
    content, style, *_ = (EXAMPLES / f"{name}.jpg" for name in path.stem.split("-"))
    again = cs.stylize(content, style, path, device="cpu").image
    assert np.abs(np.asarray(again, float) - np.asarray(Image.open(path), float)).mean() < 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('method = "optimise"', "did you mean optimize"),
        ('method = "optimize"', "loss: is missing"),
        (
            'method = "optimize"\n[loss.gram]\nwieght = 2',
            "loss.gram: gram has no setting 'wieght'; did you mean weight",
        ),
        ('method = "optimize"\n[loss.gram]\nweight = -1', "loss.gram.weight: should be greater"),
        ('method = "optimize"\n[loss.gram]\nweight = nan', "loss.gram.weight"),
        ('method = "optimize"\n[loss.gram]\nlayers = ["conv1_1"]', "loss.gram.layers.1: 'conv1_1' is not a layer"),
        ('method = "optimize"\n[loss.gram]\nlayers = ["relu3_4"]', "no layer relu3_4"),
        ('stages = ["color", {method = "wct", alpha = 7}]', "stages.2.alpha"),
        ('stages = ["colour"]', "did you mean color"),
        ("stages = []", "stages"),
        ("stages = [" + '"color",' * 65 + "]", "64 stages"),
        ('version = 2\nmethod = "color"', "upgrade"),
        ('method = "color"\n[options]\nweights = "x"', "options.weights: no such option"),
        ('method = "color"\n[options]\nstrength = 3', "options.strength"),
        ("method = color", "line 1"),
        ("version = 1\nmethod = “color”", r"method = \u201ccolor"),
        ('method = "WCT"', "did you mean wct"),
        ("", "needs method"),
    ],
)
def test_an_error_names_the_key(text, cause, folder, refusal):
    (folder / "r.toml").write_text(text, encoding="utf-8")
    assert cause in refusal("run c.png s.png -o out.png --recipe r.toml")


def test_a_file_from_windows_is_read(tmp_path):
    (tmp_path / "R.TOML").write_bytes(b'\xef\xbb\xbfrecipe = "art"\r\nsteps = 3\r\n')
    assert cs.load_recipe(tmp_path / "R.TOML") == cs.load_recipe("art").changed(steps=[3])


def test_set_gives_a_value_to_a_setting_that_has_none():
    assert cs.load_recipe("linear", {"share": "0.5"}).share == 0.5
    chain = cs.AdaIN(share=0.3) >> cs.Linear()
    assert [stage.share for stage in with_settings(chain, {"share": "0.5"}).stages] == [0.5, None]


def test_set_reaches_every_match_or_one_stage():
    chain = cs.load_recipe("gatys >> art")
    for key, expected in {
        "gram.weight": [True, True],
        "2.gram.weight": [False, True],
        "gatys.loss.gram.weight": [True, False],
    }.items():
        assert [stage.loss.terms["gram"].weight == 7 for stage in with_settings(chain, {key: "7"}).stages] == expected
    assert with_settings(chain, {"steps": "4,5", "gram.layers": "relu1_1"}).stages[0].steps == (4, 5)
    with pytest.raises(cs.StyleError, match=r"did you mean gram\.weight"):
        with_settings(chain, {"gram.wieght": "7"})


def test_an_output_restores_its_options_and_given_ones_win(folder):
    first = cs.stylize(
        "c.png", "s.png", "fast", size=40, strength=0.5, keep_colors=True, set=["swap=0.2"], output="a.png"
    )
    assert cs.stylize("c.png", "s.png", "a.png").recipe == first.recipe
    assert cs.stylize("c.png", "s.png", "a.png", size=50).recipe == first.recipe.replace("size = 40", "size = 50")


def test_recipes_lists_prints_and_advises(command, folder):
    assert [entry["name"] for entry in json.loads(command("recipes --json")[1])] == names()
    (folder / "printed.toml").write_text(command("recipes sst-a")[1])
    assert cs.load_recipe("printed.toml") == cs.load_recipe("sst-a")
    advice = command("recipes", "avatar >> adain")[1]
    assert "avatar distorts the content" in advice and "adain will do little" in advice
    assert "will do little" not in command("recipes", "linear >> cnnmrf")[1]


def test_a_small_stage_recolors_what_the_stage_before_it_made():
    content, style = example("palace", (256, 171)), example("church", (102, 128))
    painted, whole, small = (
        cs.stylize(content, style, method).pixels
        for method in (cs.Fast(), cs.Fast() >> cs.Color(), cs.Fast() >> cs.Color(work_size=64))
    )
    assert np.abs(small - whole).mean() < 0.02
    assert np.corrcoef(np.diff(painted, axis=1).ravel(), np.diff(small, axis=1).ravel())[0, 1] > 0.9


def test_the_recipe_itself_can_be_varied(content, style):
    entries = cs.compare(content, style, vary="recipe=color,fast", size=64).entries
    assert [(entry.label, entry.result.stages[0].name) for entry in entries] == [("color",) * 2, ("fast",) * 2]


def test_a_subclass_with_no_name_stays_itself(content, style, tmp_path):
    class Idle(cs.Gram):
        def bind(self, job, context):
            return lambda view: 0 * view["pixels"].sum()

    result = cs.stylize(content, style, cs.Optimize(loss=Idle(), steps=2), set={"gram.weight": 2})
    assert np.abs(result.pixels - np.asarray(content) / 255).max() < 1e-6
    assert type(cs.load_recipe(result.save(tmp_path / "out.png")).loss.terms["gram"]) is Idle


def test_a_custom_losss_targets_are_pooled_as_its_recipe_says(content):
    class Same(cs.Loss):
        layers: tuple[str, ...] = ("relu2_1",)

        def bind(self, job, context):
            goal = context.backbone(job.content.pixels, self.layers)["relu2_1"]
            return lambda view: (view["relu2_1"] - goal).abs().mean()

    (stage,) = cs.stylize(content, content, cs.Optimize(loss=Same(), steps=1, pooling="average")).stages
    assert stage.losses["Same"][0][1] < 1e-5
