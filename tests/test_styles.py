"""The built-in styles."""

import json
import shutil
from pathlib import Path

import numpy as np
from PIL import Image

import cascade_style as cs
from cascade_style.styles import built_in


def test_they_are_listed_with_credit_and_shown_and_are_small(command):
    listed = json.loads(command("styles --json -o sheet.png")[1])
    assert {"starry-night", "great-wave", "pencil"} < {each["name"] for each in listed} and len(listed) >= 12
    assert all(all(each.values()) for each in listed) and Image.open("sheet.png").width > 1000
    assert sum(each.path.stat().st_size for each in built_in().values()) < 5e6


def test_a_name_serves_wherever_a_style_does_and_a_file_wins(command, refusal):
    Path("list.csv").write_text("content,style\nc.png,ink\n")
    for line in (
        "run c.png Ink -o a.png --recipe color",
        "batch list.csv -o out --recipe color",
        "masks c.png ink -o m",
    ):
        assert command(line)[0] == 0
    assert (
        np.array_equal(Image.open("a.png"), Image.open("out/c.png--ink.png"))
        and command("score c.png ink a.png --size 64")[0] == 0
    )
    assert "did you mean starry-night" in refusal("run c.png stary-night -o b.png")
    shutil.copy("s.png", "ink")
    assert np.array_equal(cs.stylize("c.png", "ink", "color"), cs.stylize("c.png", "s.png", "color"))


def test_compare_tries_several_styles_or_all(command, content):
    assert command("compare c.png pencil s.png -o sheet.png --recipe color --size 64")[1].count(": color") == 2
    entries = cs.compare(content, None, ["color"], size=48).entries
    assert [entry.label for entry in entries] == [f"{name}: color" for name in built_in()]
    assert np.array_equal(entries[3].result, cs.stylize(content, list(built_in())[3], "color", size=48))
