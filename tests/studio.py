"""A studio in this process, and a person at its page."""

import http.client
import json
import os
import shlex
import shutil
import threading
import time
from contextlib import ExitStack, chdir
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import cascade_style as cs
from cascade_style.cli import main
from cascade_style.web.server import studio

expect.set_options(timeout=30_000)


def until(found, pause=lambda: time.sleep(0.02)):
    deadline = time.monotonic() + 60
    while not found():
        assert time.monotonic() < deadline
        pause()


def ask(address, method, path, body=None, **headers):
    place = urlsplit(address)
    connection = http.client.HTTPConnection(place.netloc)
    body = json.dumps(body) if isinstance(body, dict | list) else body
    headers = {"Content-Type": "application/json", **{k.replace("_", "-"): v for k, v in headers.items()}}
    connection.request(method, place.path + path, body, headers)
    response = connection.getresponse()
    return response.status, response.read()


class Served:
    def __init__(self, data):
        self.data, self.port = data, 0
        self.start()

    def start(self):
        self._stack = ExitStack()
        self.address, self._server, listener, _ = self._stack.enter_context(studio(self.port, self.data, {}))
        self.port, self._thread = (
            listener.getsockname()[1],
            threading.Thread(target=self._server.run, args=([listener],)),
        )
        self.app = self._server.config.app
        self._thread.start()

    def stop(self):
        self._server.should_exit = True
        self._thread.join()
        self._stack.close()

    def json(self, method, path, body=None):
        return json.loads(ask(self.address, method, f"api/{path}", body)[1])

    def slot(self, name):
        return {"id": self.json("POST", f"uploads/picture?name={name}", Path(name).read_bytes())["id"], "name": name}

    def ended(self, key):
        until(lambda: self.json("GET", f"runs/{key}")["status"] not in ("waiting", "running"))
        return self.json("GET", f"runs/{key}")


@pytest.fixture
def served(folder):
    served = Served(folder / "data")
    yield served
    served.stop()


@pytest.fixture
def gate(monkeypatch):
    """While it is clear, the method `color` goes on working."""
    gate, apply = threading.Event(), cs.Color.apply

    def waiting(self, job, context):
        while not gate.wait(0.02):
            context.progress.advance(0, job.content.pixels)
        return apply(self, job, context)

    gate.set()
    monkeypatch.setattr(cs.Color, "apply", waiting)
    yield gate
    gate.set()


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking", "--disable-quic"]
        )


class Person:
    def __init__(self, browser, served, gallery=False, **device):
        self.served, self.faults = served, []
        self.page = page = browser.new_context(**device).new_page()
        home = f"http://127.0.0.1:{served.port}/"
        page.on("pageerror", lambda error: self.faults.append(error))
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else self.faults.append(dialog))
        page.on("request", lambda x: x.url.removeprefix("blob:").startswith(home) or self.faults.append(x.url))
        if not gallery:  # It takes longer than most tests.
            page.add_init_script(
                "{ const real = fetch; fetch = (to, how) => /side=320/.test(to) ? Promise.reject() : real(to, how) }"
            )
        page.goto(served.address)

    def leave(self):
        self.page.context.close()
        assert not self.faults

    def sees(self, selector, text):
        """A list is the whole text of each match."""
        found = expect(self.page.locator(selector))
        (found.to_have_text if isinstance(text, list) else found.to_contain_text)(text)

    def give(self, selector, *names):
        self.page.locator(f"{selector} + input").set_input_files(list(names))

    def begin(self, look="Quick painting", photos=("c.png",), styles=("s.png",)):
        self.page.get_by_role("radio", name=look, exact=True).check()
        self.give("#add-photos", *photos)
        self.give("#add-styles", *styles)
        self.sees("#showing", "Quick preview")

    def add_stage(self, name):
        self.page.select_option("#new-stage", name)
        self.page.click("#add-stage")

    def run(self):
        self.page.click("#run")
        expect(self.page.locator("#delete")).to_be_visible()

    def restart(self):
        self.served.stop()
        self.served.start()
        self.page.goto(self.served.address)

    def hold(self, path):
        """Keep back the requests to a path, and return what lets them go and waits for an answer."""
        held, pattern = [], f"**/api/{path}*"
        self.page.route(pattern, lambda route: held.append(route))

        def release():
            until(lambda: held, lambda: self.page.wait_for_timeout(20))
            with self.page.expect_response(pattern):
                self.page.unroute(pattern)
            self.page.wait_for_timeout(150)

        return release

    def stroke(self, board, height=0.1, **how):
        box = self.page.locator("canvas").nth(board).bounding_box()
        self.page.mouse.move(box["x"] + 3, box["y"] + height * box["height"])
        self.page.mouse.down(**how)
        self.page.mouse.move(box["x"] + box["width"] - 3, box["y"] + height * box["height"])
        self.page.mouse.up(**how)

    def painted(self):
        """Return, for each picture in the dialog, whether any of it is painted."""
        return self.page.locator("canvas").evaluate_all(
            "all => all.map((c) => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some(Boolean))"
        )

    def drop(self, selector, name):
        files = self.page.evaluate_handle(
            """([name, bytes]) => {
              const dropped = new DataTransfer();
              dropped.items.add(new File([new Uint8Array(bytes)], name));
              return dropped;
            }""",
            [name, list(Path(name).read_bytes())],
        )
        self.page.locator(selector).first.dispatch_event("drop", {"dataTransfer": files})

    def download(self, link):
        with self.page.expect_download() as download:
            (self.page.locator(link) if isinstance(link, str) else link).click()
        download.value.save_as(path := Path("downloads", download.value.suggested_filename).absolute())
        return path

    def remakes(self):
        """Run the offered command beside the downloads, and return the picture, which must be the same."""
        picture = self.download("#download")
        for link in self.page.locator("#downloads a:not(#everything)").all():
            self.download(link)
        assert_remade(self.page.inner_text("#command code"), picture)
        return picture


def assert_remade(command, picture, levels=0):
    words = shlex.split(command)
    again = picture.parent / words[words.index("-o") + 1]
    with chdir(picture.parent):
        assert main(words[1:]) == 0
    assert np.abs(np.asarray(Image.open(picture), int) - Image.open(again)).max() <= levels
    again.unlink()


@pytest.fixture
def person(browser, served):
    person = Person(browser, served)
    yield person
    person.leave()
