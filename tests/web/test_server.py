"""Who may use the studio, and what it keeps."""

import json
import mimetypes
import os
import re
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import pyvips
from conftest import example
from studio import Served, ask, assert_remade, until

from cascade_style.io.read import open_bytes
from cascade_style.web import folder as data

STORED = Path(__file__).parents[1] / "stored/studio-v1"


@pytest.fixture
def order(served):
    return {"photos": [served.slot("c.png")], "styles": [served.slot("s.png")], "stages": [{"recipe": "color"}]}


def test_no_route_answers_without_the_token_or_to_another_page(served):
    root, token = served.address[:-1].rsplit("/", 1)
    (mount,) = served.app.routes
    routes = [(method, route.path) for route in mount.app.routes for method in getattr(route, "methods", ["GET"])]
    assert len(routes) > 20
    for method, path in [*routes, ("GET", "/"), ("GET", "/main.js"), ("GET", "/%C3%A9")]:
        for start in (root, f"{root}/{token[:-1]}", f"{root}/{token}0"):
            assert ask(start, method, re.sub(r"{.*?}", "0", path) or "/")[0] == 403
    assert ask(served.address, "GET", "api/kept")[0] == 200
    for headers in (
        {"Host": "example.test"},
        {"Origin": "http://example.test"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site"},
    ):
        assert ask(served.address, "GET", "api/kept", **headers)[0] == 403


def test_no_request_names_a_file(served, order, folder):
    assert ask(served.address, "POST", "api/uploads/picture", Content_Length="200000001")[0] == 413
    assert ask(served.address, "GET", "../server.py")[0] == ask(served.address, "GET", "docs")[0] == 404
    assert ask(served.address, "POST", "api/preview", order)[0] == 200
    Path("r.toml").write_text('method = "color"')
    path = str(folder / "c.png")
    changes = [{"options": {name: path}} for name in ("init", "weights", "only", "content_mask")]
    changes += [{"photos": [{"id": path}]}, {"photos": [order["photos"][0] | {"mask": path}]}]
    for change in [*changes, {"stages": [{"recipe": str(folder / "r.toml")}]}]:
        assert ask(served.address, "POST", "api/runs", order | change)[0] == 400
    key = served.json("POST", "runs", order)["id"]
    assert served.ended(key)["status"] == "done"
    assert ask(served.address, "GET", f"api/runs/{key}/files/run.json")[0] == 400


def test_scripts_are_served_as_scripts_whatever_the_system_calls_them(folder):
    mimetypes.add_type("text/plain", ".js")
    Served(folder / "data").stop()
    assert mimetypes.guess_type("main.js")[0] == "text/javascript"


def test_a_full_folder_refuses_more_and_drops_nothing(served, order, monkeypatch):
    key = served.json("POST", "runs", order)["id"]
    served.ended(key)
    monkeypatch.setattr(data, "MOST_BYTES", served.json("GET", "room")["used"] + 10)
    for path, body in (
        ("runs", order | {"options": {"seed": 1}}),
        ("uploads/picture?name=x", Path("c.png").read_bytes()),
    ):
        assert "delete some results" in served.json("POST", path, body)["problems"][0]["error"]
    assert [run["id"] for run in served.json("GET", "kept")["runs"]] == [key]


def test_a_late_state_does_not_replace_a_newer_one(served, order):
    for stamp in (2, 1):
        served.json("PUT", "state", {"stamp": stamp, "order": order, "view": {"photo": stamp}})
    assert served.json("GET", "state")["view"]["photo"] == 2


def test_problems_and_notices_are_in_the_pages_words_at_their_controls(served, order):
    def problem(**change):
        return served.json("POST", "runs", order | change)["problems"][0]

    assert problem(options={"effort": "x"}) == {"at": ["options", "effort"], "error": "Give a number."}
    inner = {"stages": [{"method": "color"}, {"recipe": "gatys", "steps": [3, 1.5]}], "title": "two"}
    assert problem(stages=[{"recipe": "fast"}, inner]) == {
        "at": ["stages", 1, "stages", 1, "steps"],
        "error": "Give a whole number.",
    }
    weightless = problem(styles=[order["styles"][0] | {"weight": 0}] * 2)
    assert weightless == {"at": ["styles"], "error": "give at least one style a weight"}
    example("palace", (1100, 40)).save("wide.png")
    key = served.json("POST", "runs", order | {"photos": [served.slot("wide.png")], "stages": [{"recipe": "fast"}]})[
        "id"
    ]
    assert served.ended(key)["made"]["0"]["notices"] == ["The output is 1024 × 37; choose a Size for a larger one."]


def test_a_photograph_that_fails_does_not_stop_the_others(served, order):
    first = served.slot("s.png")
    (served.data / "pictures" / (bad := served.slot(shutil.copy("c.png", "bad.png")))["id"] / "file").write_text("no")
    record = served.ended(served.json("POST", "runs", order | {"photos": [first, bad, first], "one_look": False})["id"])
    assert list(record["made"]) == ["0", "2"] and record["errors"][0].startswith("bad.png: not a picture")


def test_one_look_gives_the_same_colours_in_any_colour_space(served, order):
    pyvips.Image.new_from_file("c.png").icc_transform("p3", input_profile="srgb").write_to_file("wide.png")
    photos = [served.slot(name) for name in ("wide.png", "wide.png", "c.png")]
    record = served.ended(served.json("POST", "runs", order | {"photos": photos})["id"])
    wide, _, usual = (
        open_bytes(ask(served.address, "GET", f"api/runs/{record['id']}/files/{made['name']}")[1], "made")
        for made in record["made"].values()
    )
    assert wide.profile != usual.profile
    assert np.abs(wide.pixels(wide.size, None)[0] - usual.pixels(usual.size, None)[0]).mean() < 1.5 / 255


def test_a_folder_of_version_1_opens_whole(folder):
    served = Served(shutil.copytree(STORED, folder / "data"))
    try:
        (run,) = served.json("GET", "kept")["runs"]
        record = served.json("GET", f"runs/{run['id']}")
        assert record == json.loads(next(STORED.glob("runs/*/run.json")).read_text())
        assert served.json("GET", "state") == json.loads((STORED / "state.json").read_text())
        assert served.json("POST", "check", record["order"])["advice"] == []
        for name in [(made := record["made"]["0"])["name"], *(file["name"] for file in made["files"])]:
            Path(name).write_bytes(ask(served.address, "GET", f"api/runs/{run['id']}/files/{name}")[1])
        assert_remade(made["command"], folder / made["name"], levels=1)
    finally:
        served.stop()


def test_a_folder_that_is_in_use_another_programs_or_newer_is_left_alone(served, refusal):
    assert "another studio is using" in refusal("serve --port 0 --data data")
    assert "holds other files" in refusal("serve --port 0 --data .")
    Path("new").mkdir()
    Path("new/cascade-style-studio.json").write_text('{"version": 2}')
    assert "upgrade cascade-style" in refusal("serve --port 0 --data new")


def test_serve_opens_its_address_by_a_private_file_and_a_kill_loses_nothing(folder):
    Path("browser").write_text('#!/bin/sh\necho "$1" > opening && mv opening opened\n')
    Path("browser").chmod(0o700)
    environment = os.environ | {"XDG_DATA_HOME": str(folder / "home"), "BROWSER": str(folder / "browser")}
    line, kept = [sys.executable, "-m", "cascade_style", "serve", "--port", "0"], folder / "home/cascade-style/studio"
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            address = re.search(r"http://\S+", server.stderr.readline())[0]
            photo = json.loads(ask(address, "POST", "api/uploads/picture?name=c", Path("c.png").read_bytes())[1])
            order = {"photos": [{"id": photo["id"]}], "styles": [{"id": "ink"}], "stages": [{"recipe": "gatys"}]}
            assert ask(address, "POST", "api/runs", order | {"options": {"effort": 1000}})[0] == 200
            until(Path("opened").exists)
        finally:
            server.kill()
    assert Path("opened").read_text().strip() == (kept / "open.html").as_uri()
    assert address in (kept / "open.html").read_text() and stat.S_IMODE(kept.stat().st_mode) == 0o700
    served = Served(kept)
    found = served.json("GET", "kept")
    served.stop()
    assert photo["id"] in found["pictures"] and [run["status"] for run in found["runs"]] == ["stopped"]
