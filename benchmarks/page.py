"""Use the studio's server as its page does, and time the page's previews.

python -m benchmarks.page examples/palace.jpg
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.request import Request, urlopen

import cyclopts

import cascade_style as cs
from cascade_style.styles import built_in

from .step import measure

_SHOWN = "([which, count]) => [...document.querySelectorAll(which)].filter((x) => x.naturalWidth).length === count"


class Page:
    def __init__(self, address: str) -> None:
        self.address = address

    def _fetch(self, path: str, body: bytes | None = None) -> bytes:
        with urlopen(Request(f"{self.address}api/{path}", body, {"Content-Type": "application/json"})) as reply:
            return reply.read()

    def seconds(self, pair: list[Path], recipe: str, **options: object) -> float:
        """Time a run, from sending its pictures to having downloaded its result."""
        urlopen(Request(f"{self.address}api/kept", method="DELETE")).close()
        table, started = cs.load_recipe(recipe).table(), time.perf_counter()
        ids = [json.loads(self._fetch(f"uploads/picture?name={x.name}", x.read_bytes()))["id"] for x in pair]
        order = {"photos": [{"id": ids[0]}], "styles": [{"id": ids[1]}], "stages": [table], "options": options}
        (run,) = json.loads(self._fetch("runs", json.dumps(order).encode()))["runs"]
        while run["status"] in ("waiting", "running"):
            time.sleep(min(0.2, (time.perf_counter() - started) / 10))
            (run,) = json.loads(self._fetch("kept"))["runs"]
        self._fetch(f"runs/{run['id']}/views/0/full")
        return time.perf_counter() - started


@contextmanager
def served(device: str) -> Iterator[Page]:
    words = [sys.executable, "-m", "cascade_style", "serve", "--port", "0", "--no-open", "--device", device]
    with (
        tempfile.TemporaryDirectory() as data,
        subprocess.Popen([*words, "--data", data], stderr=subprocess.PIPE, text=True) as server,
    ):
        try:
            yield Page(re.search(r"http://\S+", server.stderr.readline())[0])
        finally:
            server.terminate()


def previews(*photographs: Path, style: str = "starry-night") -> None:
    """Time the previews in Chromium, for each photograph in a studio that has only just started."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for photograph in photographs:
            unit = measure()
            with served("cpu") as studio, browser.new_page() as page:
                page.goto(studio.address)
                page.wait_for_timeout(3000)  # A person takes longer to find a photograph.
                started = time.perf_counter()
                page.set_input_files("#choose + input", photograph)
                page.wait_for_function(_SHOWN, arg=["img.tried", len(built_in())])
                chosen = time.perf_counter()
                page.click(f"#style-{style}")
                page.wait_for_function(_SHOWN, arg=["#viewer:has(#download) #after", 1])
                each, one = (chosen - started) / unit, (time.perf_counter() - chosen) / unit
            print(f"{photograph.name}: all the styles {each:.2f} P, then one {one:.2f} P. P = {unit:.2f} s", flush=True)


if __name__ == "__main__":
    cyclopts.run(previews)
