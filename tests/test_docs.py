"""The manual's commands and code run, at a small size and effort."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from conftest import EXAMPLES, slow
from PIL import Image, ImageOps

import cascade_style as cs
from cascade_style.cli import main
from cascade_style.cli.commands import app
from cascade_style.recipes.documents import names
from docs.reference import PAGE, reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LONG = "recipes", "styles", "embedding-training", "photographs", "masks"


@pytest.mark.parametrize("page", [slow(x)[0] if x.stem in LONG else x for x in PAGES], ids=lambda page: page.name)
def test_a_pages_examples_run_and_its_links_lead_somewhere(page, folder, monkeypatch):
    Path("examples").mkdir()
    for path in EXAMPLES.glob("*.jpg"):
        ImageOps.contain(Image.open(path), (256, 256)).save(Path("examples", path.name), quality=95)
    cs.load_recipe("color")  # The built-in names must be registered before the registries are copied.
    for kind in (cs.Loss, cs.Method):
        monkeypatch.setattr(kind, "registry", dict(kind.registry))
    text, scope = page.read_text(encoding="utf-8"), {"__name__": "manual"}
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        lines = [
            shlex.split(re.sub(r"--size \d+", "--size 96", line), comments=True)[1:]
            for line in block.splitlines()
            if line.startswith("cascade-style")
        ]
        if language == "python":
            exec(block, scope)
        elif language == "csv":
            Path("list.csv").write_text(block)
        elif language == "toml":
            Path("r.toml").write_text(block)
            cs.stylize("c.png", "s.png", "r.toml", effort=0.05)
        for words in lines:
            if language == "bash":  # These need a server, a cluster or the reader's own files.
                app.parse_args(words, exit_on_error=False)
            else:
                small = ["--effort", "0.03"] + ["--size", "64"] * ("--size" not in words)
                assert main(words + small * (words[0] in ("run", "compare", "batch"))) == 0, words
    for link in re.findall(r"]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists(), link


def test_every_recipe_is_in_the_manual():
    for page in ("recipes.md", "methods.md"):
        assert not [name for name in names() if f"`{name}`" not in (ROOT / "docs" / page).read_text(encoding="utf-8")]


def test_the_reference_is_up_to_date_and_describes_every_setting():
    text = reference()
    assert text == PAGE.read_text(encoding="utf-8"), "run make reference"
    assert not re.search(r"\|  \|$", text, re.MULTILINE)


@pytest.mark.slow
def test_the_manuals_scripts_learn_and_its_service_answers(folder):
    shutil.copytree(ROOT / "examples", "examples")
    gatys, training, service, _ = (
        block
        for page in ("training", "service")
        for block in re.findall(
            r"```python\n(.*?)```", (ROOT / f"docs/embedding-{page}.md").read_text("utf-8"), re.DOTALL
        )
    )
    exec(gatys + training + service, scope := {})
    match, batch = scope["match"], scope["batch"]
    assert len([line for line in gatys.splitlines() if line]) <= 10
    assert match(scope["x"]) < match(scope["content"]) / 2 and match(batch + scope["net"](batch)) < match(batch)
    assert [scope["paint"](data).status_code for data in (Path("c.png").read_bytes(), b"no")] == [200, 400]
