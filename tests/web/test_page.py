"""The studio, through a real server and headless Chromium."""

import http.client
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from conftest import example
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from cascade_style.cli import main

MARKUP = "<img src=x onerror=alert(1)> it's $(me).png"
expect.set_options(timeout=60_000)


@contextmanager
def serving(temporary):
    line = [sys.executable, "-m", "cascade_style", "serve", "--port", "0"]
    with subprocess.Popen(
        line, stderr=subprocess.PIPE, text=True, env=os.environ | {"TMPDIR": str(temporary)}
    ) as server:
        try:
            yield int(re.search(r"127.0.0.1:(\d+)", server.stderr.readline())[1])
        finally:
            server.send_signal(signal.SIGINT)
            server.communicate(timeout=60)


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    temporary = tmp_path_factory.mktemp("server")
    with serving(temporary) as port:
        yield port
    assert not list(temporary.glob("cascade-style-*"))


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking", "--disable-quic"]
        )


@pytest.fixture
def page(browser, port, folder):
    page, faults, home = browser.new_page(), [], f"http://127.0.0.1:{port}/"
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("request", lambda request: request.url.removeprefix("blob:").startswith(home) or faults.append(request.url))
    page.goto(home)
    yield page
    page.close()
    assert not faults


def upload(page, *names):
    for slot, name in enumerate(names):
        page.locator(f"#slot-{slot} + input").set_input_files(name)
        expect(page.locator(".slot .name").nth(slot)).to_have_text(name)
    expect(page.locator("#showing")).to_contain_text("Quick preview")


def run(page):
    page.click("#run")
    expect(page.locator("#details")).to_be_visible()


def ask(port, method, path, body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    body = json.dumps(body) if isinstance(body, dict) else body
    connection.request(
        method, path, body, {"Content-Type": "application/json", **{k.replace("_", "-"): v for k, v in headers.items()}}
    )
    response = connection.getresponse()
    return response.status, response.read()


def test_upload_paint_run_and_the_download_equals_what_the_command_makes(page):
    example("palace", (150, 100)).save(MARKUP)
    upload(page, MARKUP, "s.png")
    page.get_by_text("Photograph").click()
    page.click("#edit-regions")
    for canvas in page.locator("canvas").all():
        box = canvas.bounding_box()
        page.mouse.move(box["x"] + 3, box["y"] + 8)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] - 3, box["y"] + 8)
        page.mouse.up()
    page.get_by_label("Region 3").check(force=True)
    page.locator("canvas").first.press("Space")
    page.click("#undo")
    page.click("#regions-done")
    expect(page.locator("#regions-state")).to_have_text("Regions are painted")
    run(page)
    expect(page.locator("#notices li").first).to_have_text("Regions paired: #004080, #0000ff.")
    for link in page.locator("#downloads a").all():
        with page.expect_download() as download:
            link.click()
        download.value.save_as(download.value.suggested_filename)
    Path("result.png").rename("downloaded.png")
    assert main(shlex.split(page.inner_text("#command code"))[1:]) == 0
    assert np.array_equal(Image.open("downloaded.png"), Image.open("result.png")) and Path("look.cube").exists()


def test_a_cube_file_is_a_style_and_not_a_content(page):
    Path("negative.cube").write_text("LUT_1D_SIZE 2\n1 1 1\n0 0 0\n")
    upload(page, "c.png", "negative.cube")
    run(page)
    with page.expect_download() as download:
        page.locator("#downloads a").first.click()
    assert np.array_equal(Image.open(download.value.path()), 255 - np.asarray(Image.open("c.png")))
    page.locator("#slot-0 + input").set_input_files("negative.cube")
    expect(page.locator(".slot .name").first).to_have_text("negative.cube")
    page.click("#run")
    expect(page.locator("#run-error")).to_contain_text("not a picture")


def test_a_reload_finds_the_run_which_can_be_cancelled(page):
    upload(page, "c.png", "s.png")
    page.select_option("#size", "1024")
    page.click("#run")
    expect(page.locator("#showing")).to_contain_text("Running")
    page.reload()
    expect(page.locator(".slot .name")).to_have_text(["c.png", "s.png"])
    page.click("#cancel")
    expect(page.locator("#showing")).to_have_text("Cancelled")
    expect(page.locator("#run")).to_be_enabled()


def test_changing_a_late_stage_keeps_the_early_ones_and_errors_show_in_place(page):
    upload(page, "c.png", "s.png")
    page.select_option("#size", "")
    page.select_option("#new-stage", "avatar")
    page.click("#add-stage")
    page.get_by_label("Move up avatar").click()
    expect(page.locator("#advice")).to_contain_text("avatar distorts the content")
    run(page)
    page.get_by_text("2. art", exact=True).click()
    weight = page.get_by_role("spinbutton", name="gram", exact=True)
    weight.fill("-1")
    weight.press("Tab")
    expect(page.locator("#cascade-error")).to_contain_text("gram.weight")
    weight.fill("3")
    weight.press("Tab")
    expect(page.locator("#showing")).to_contain_text("Quick preview")
    run(page)
    page.reload()
    expect(page.locator("figcaption")).to_have_text([re.compile("avatar · kept"), re.compile(r"art · \d")])
    expect(page.get_by_label("Loss curves")).to_be_visible()


def test_a_corrupt_upload_is_explained(page):
    Path("bad.jpg").write_text("not a photo")
    page.locator("#slot-0 + input").set_input_files("bad.jpg")
    expect(page.locator("#picture-error")).to_contain_text("bad.jpg: not a picture")


def test_the_server_answers_only_its_own_page_and_reads_no_path(port, folder):
    assert ask(port, "GET", "/api/jobs")[0] == 200
    for headers in (
        {"Host": "example.test"},
        {"Origin": "http://example.test"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site"},
    ):
        assert ask(port, "GET", "/api/jobs", **headers)[0] == 403
    assert ask(port, "POST", "/api/pictures", Content_Length="200000001")[0] == 413
    assert ask(port, "GET", "/../server.py")[0] == ask(port, "GET", "/docs")[0] == 404
    path, key = (
        str(folder / "c.png"),
        json.loads(ask(port, "POST", "/api/pictures", Path("c.png").read_bytes())[1])["id"],
    )
    order = {"content": key, "styles": [key], "recipe": {"method": "color"}}
    assert ask(port, "POST", "/api/preview", order)[0] == 200
    (folder / "r.toml").write_text('method = "color"')
    for change in (
        {"content": path},
        {"options": {"init": path}},
        {"options": {"weights": path}},
        {"recipe": {"recipe": str(folder / "r.toml")}},
    ):
        assert ask(port, "POST", "/api/jobs", order | change)[0] == 400
