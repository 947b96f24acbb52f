"""Start the studio, on loopback only."""

import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import uvicorn

from ..api.devices import choose_device
from ..api.options import Options
from ..api.stylize import stylize
from ..errors import StyleError
from ..io.files import write_bytes
from .bench import Bench
from .catalogue import GALLERY_SIDE
from .folder import opened, usual_folder
from .guard import guarded
from .routes import create_app
from .runs import Runs
from .shelf import Shelf


class Studio(NamedTuple):
    address: str
    server: uvicorn.Server
    listener: socket.socket
    bench: Bench


def _warm_up(bench: Bench) -> None:
    """Prepare the built-in styles while the user looks for a photograph. Any failure shows again on first use."""
    with suppress(StyleError):
        strip = np.zeros((32, GALLERY_SIDE, 3), np.uint8)  # The long side decides at what size a style is read.
        for name in bench.shelf.styles:
            stylize(strip, bench.shelf.small(name), "fast", **bench.machine)
        stylize(strip, strip, "look", **bench.machine)


def _open_in_browser(address: str, data: Path) -> None:
    """Go by way of a private file, since other accounts can read a browser's arguments."""
    page = data.absolute() / "open.html"
    write_bytes(page, f'<meta http-equiv="refresh" content="0;url={address}"><a href="{address}">Studio</a>'.encode())
    threading.Thread(target=webbrowser.open, args=(page.as_uri(),), daemon=True).start()


@contextmanager
def studio(port: int, data: Path, machine: dict[str, Any]) -> Iterator[Studio]:
    """Yield a server that is ready to run. Port 0 takes any free one."""
    choose_device(Options.of(machine).device)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise StyleError(f"--port {port}: cannot listen there; choose another") from error
    with listener, opened(data) as folder:
        port, token, bench = listener.getsockname()[1], secrets.token_hex(16), Bench(Shelf(folder), machine)
        with closing(Runs(folder, bench)) as runs:
            app = guarded(create_app(folder, bench, runs), port, token)
            server = uvicorn.Server(uvicorn.Config(app, log_level="warning", server_header=False))
            yield Studio(f"http://127.0.0.1:{port}/{token}/", server, listener, bench)


def serve(port: int, data: Path | None, browse: bool, machine: dict[str, Any], notify: Callable[[str], None]) -> None:
    """Serve until interrupted."""
    data = data or usual_folder()
    with studio(port, data, machine) as (address, server, listener, bench):
        threading.Thread(target=_warm_up, args=(bench,), daemon=True).start()
        notify(f"The studio is at {address} (Ctrl-C stops it)")
        if browse:
            _open_in_browser(address, data)
        server.run([listener])
