"""Weights come from a local server that stands in for the hub."""

import hashlib
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import huggingface_hub
import pytest
import torch
from safetensors.torch import load_file, save

import cascade_style as cs
from cascade_style.nn import hub

WEIGHTS = {"features.0.weight": torch.arange(50_000.0), "head.weight": torch.ones(500_000)}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        start, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        body = server.data[start : last + 1] if server.ranges else server.data
        self.send_response(206 if server.ranges else 200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        server.sent += len(body[: server.most])
        self.wfile.write(body[: server.most])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(folder, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.data, server.ranges, server.most, server.sent = save(WEIGHTS), True, None, 0
        server.handle_error = lambda *_: None  # The client hangs up once it has what it wants.
        monkeypatch.setattr(huggingface_hub, "hf_hub_url", lambda *_, **__: f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(folder / "cache"))
        monkeypatch.setattr(hub, "_DIGESTS", {})
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def assert_whole(path):
    assert list(load_file(path)) == ["features.0.weight"]
    assert torch.equal(load_file(path)["features.0.weight"], WEIGHTS["features.0.weight"])


@pytest.mark.parametrize("ranges", [True, False])
def test_only_the_tensors_that_are_used_come_and_only_once(ranges, server):
    server.ranges = ranges
    assert_whole(hub.weights_file("vgg16"))
    sent = server.sent
    assert (sent < 201_000 or not ranges) and hub.weights_file("vgg16") and server.sent == sent


def test_an_interrupted_download_goes_on_and_a_file_cut_short_comes_again(server):
    server.most = 150_000
    with pytest.raises(cs.StyleError, match="cannot download"):
        hub.weights_file("vgg16")
    assert_whole(path := hub.weights_file("vgg16"))
    assert server.sent < 300_000
    server.most = None
    path.write_bytes(path.read_bytes()[:999])
    assert_whole(hub.weights_file("vgg16"))


def test_other_bytes_than_the_pinned_ones_are_not_kept(server):
    path = hub.weights_file("vgg16")
    hub._DIGESTS["vgg16"] = hashlib.sha256(path.read_bytes()).hexdigest()
    path.unlink()
    server.data = save(WEIGHTS | {"features.0.weight": torch.zeros(50_000)})
    with pytest.raises(cs.StyleError, match="WrongDigest"):
        hub.weights_file("vgg16")
    server.data = save(WEIGHTS)
    assert_whole(hub.weights_file("vgg16"))


def test_the_command_fetches_what_is_missing_and_a_whole_file_serves(server, command):
    hub._place("dinov2").parent.mkdir(parents=True)
    hub._place("dinov2").write_bytes(server.data)
    assert command("download")[0] == 0 and len(list(Path("cache").rglob("*.safetensors"))) == 3
    assert server.sent < 202_000 + len(server.data)  # A part of VGG's file, and all of SAM's.
