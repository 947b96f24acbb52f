"""The page's HTTP interface. It listens on loopback, and answers only its own page."""

import mimetypes
import socket
import tempfile
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from ..api.devices import choose_device
from ..api.options import Options
from ..api.regions import find_masks
from ..core.regions import COLORS
from ..errors import StyleError, first_problem
from ..recipes.advice import advise
from ..recipes.build import build
from ..recipes.documents import from_table
from .catalogue import EXAMPLES, catalogue
from .jobs import Order, StudioJob
from .shelf import MAX_UPLOAD, Upload, display
from .studio import Studio

_LARGEST_ORDER = 1_000_000
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def _refusal(text: str, status: int) -> Response:
    return JSONResponse({"error": text}, status)


def _picture(data: bytes) -> Response:
    return Response(data, media_type="image/png" if data.startswith(b"\x89PNG") else "image/jpeg")


def _guard(app: FastAPI, port: int) -> None:
    hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}

    @app.middleware("http")
    async def guard(request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
        host, headers = request.headers.get("host"), request.headers
        foreign = headers.get("sec-fetch-site", "none") not in ("same-origin", "none") and request.url.path != "/"
        if host not in hosts or headers.get("origin", f"http://{host}") != f"http://{host}" or foreign:
            return _refusal("this server answers only its own page", 403)
        limit = MAX_UPLOAD if request.url.path == "/api/pictures" else _LARGEST_ORDER
        if "transfer-encoding" in headers:
            return _refusal("a request must state its length", 411)
        if int(headers.get("content-length", 0)) > limit:
            return _refusal(f"too large: the limit is {limit // 1_000_000} MB", 413)
        response = await respond(request)
        response.headers.update(_HEADERS)
        return response

    app.exception_handler(StyleError)(lambda request, error: _refusal(str(error), 400))
    app.exception_handler(RequestValidationError)(
        lambda request, error: _refusal(": ".join(first_problem(error.errors())), 400)
    )


def _picture_routes(app: FastAPI, studio: Studio) -> None:
    def described(upload: Upload) -> dict[str, Any]:
        return {"id": upload.id, "name": upload.name, "height": upload.size[0], "width": upload.size[1]}

    @app.post("/api/pictures")
    async def add_picture(request: Request, name: str = "") -> dict[str, Any]:
        return described(await run_in_threadpool(studio.shelf.add, await request.body(), name))

    @app.get("/api/pictures/{key}")
    def picture(key: str, side: int = 1280, lossless: bool = False) -> Response:
        response = _picture(display(studio.shelf.shown(key), min(max(side, 16), 8192), lossless))
        response.headers["Cache-Control"] = "private, max-age=86400"
        return response

    @app.get("/api/pictures/{key}/about")
    def about(key: str) -> dict[str, Any]:
        return described(studio.shelf[key])

    @app.post("/api/masks")
    def masks(content: str, style: str) -> list[dict[str, Any]]:
        found = find_masks(
            studio.shelf.source(content), studio.shelf.source(style), studio.machine.get("device", "auto")
        )
        return [described(studio.shelf.add(mask.encode(), "mask.png")) for mask in found]


def _job_routes(app: FastAPI, studio: Studio) -> None:
    def job(key: str) -> StudioJob:
        if key not in studio.jobs:
            raise StyleError("that run is no longer here")
        return studio.jobs[key]

    @app.post("/api/advice")
    def advice(recipe: dict[str, Any]) -> dict[str, Any]:
        table = from_table(recipe, "the cascade").method
        build(table, "the cascade")
        return {"advice": advise(table)}

    @app.post("/api/preview")
    def preview(order: Order) -> Response:
        return _picture(studio.preview(order))

    @app.post("/api/jobs")
    def submit(order: Order) -> dict[str, Any]:
        return studio.submit(order).summary()

    @app.get("/api/jobs")
    def jobs() -> list[dict[str, Any]]:
        return [each.summary() for each in list(studio.jobs.values())]

    @app.delete("/api/jobs/{key}")
    def cancel(key: str) -> None:
        studio.cancel(job(key))

    @app.get("/api/jobs/{key}/frame")
    def frame(key: str) -> Response:
        return _picture(job(key).frame())

    @app.get("/api/jobs/{key}/files/{name}")
    def download(key: str, name: str) -> Response:
        if name not in job(key).files:
            raise StyleError("this run has no such file")
        return (
            _picture(job(key).files[name].read_bytes())
            if name.startswith("stage-")
            else FileResponse(job(key).files[name])
        )


def _warm_up(studio: Studio) -> None:
    """Load the networks while the user is still choosing pictures. Any failure shows again, in place, on first use."""
    from ..api.stylize import stylize

    with suppress(StyleError):
        for recipe in ("fast", "look"):
            stylize(EXAMPLES["cat"], EXAMPLES["cafe"], recipe, size=64, **studio.machine)


def create_app(port: int, machine: dict[str, Any]) -> FastAPI:
    """Return the application. Its files live in a temporary folder that goes when it stops."""
    folder = tempfile.TemporaryDirectory(prefix="cascade-style-")
    studio = Studio(Path(folder.name), machine)
    parts = catalogue() | {"colours": COLORS}

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        threading.Thread(target=_warm_up, args=(studio,), daemon=True).start()
        with folder:
            yield
            studio.close()

    app = FastAPI(lifespan=lifespan, openapi_url=None, docs_url=None, redoc_url=None)
    _guard(app, port)
    _picture_routes(app, studio)
    _job_routes(app, studio)
    app.get("/api/catalogue")(lambda: parts)
    for suffix, kind in ((".js", "text/javascript"), (".css", "text/css"), (".svg", "image/svg+xml")):
        mimetypes.add_type(kind, suffix)  # Windows's registry may call them text/plain, which a browser refuses.
    app.mount("/examples", StaticFiles(directory=Path(__file__).with_name("examples")))
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


def serve(port: int, machine: dict[str, Any], notify: Callable[[str], None]) -> None:
    """Serve until interrupted. Port 0 takes any free one."""
    choose_device(Options.of(machine).device)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise StyleError(f"--port {port}: cannot listen there; choose another") from error
    with listener:
        port = listener.getsockname()[1]
        app = create_app(port, machine)
        notify(f"The studio is at http://127.0.0.1:{port}/ (Ctrl-C stops it)")
        uvicorn.Server(uvicorn.Config(app, log_level="warning", server_header=False)).run([listener])
