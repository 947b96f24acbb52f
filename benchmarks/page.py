"""Use the studio's server as its page does."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.request import Request, urlopen

import cascade_style as cs


class Page:
    def __init__(self, address: str) -> None:
        self._address = address

    def _fetch(self, path: str, body: bytes | None = None) -> bytes:
        with urlopen(Request(f"{self._address}api/{path}", body, {"Content-Type": "application/json"})) as reply:
            return reply.read()

    def seconds(self, pair: list[Path], recipe: str, **options: object) -> float:
        """Time a run, from sending its pictures to having downloaded its result."""
        table, started = cs.load_recipe(recipe).table(), time.perf_counter()
        content, style = (json.loads(self._fetch(f"pictures?name={x.name}", x.read_bytes()))["id"] for x in pair)
        order = {"content": content, "styles": [style], "recipe": table, "options": options}
        job = json.loads(self._fetch("jobs", json.dumps(order).encode()))
        while job["status"] in ("waiting", "running"):
            time.sleep(min(0.25, (time.perf_counter() - started) / 10))
            job = next(each for each in json.loads(self._fetch("jobs")) if each["id"] == job["id"])
        self._fetch(f"jobs/{job['id']}/files/result.png")
        return time.perf_counter() - started


@contextmanager
def served(device: str) -> Iterator[Page]:
    words = [sys.executable, "-m", "cascade_style", "serve", "--port", "0", "--device", device]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield Page(re.search(r"http://\S+", server.stderr.readline())[0])
        finally:
            server.terminate()
