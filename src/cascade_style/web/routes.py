"""The page's HTTP interface."""

import itertools
import mimetypes
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Annotated, Any
from urllib.parse import quote

from fastapi import Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, StreamingResponse
from fastapi.staticfiles import StaticFiles

from ..api.regions import masks_for
from ..errors import StyleError, first_problem
from . import folder as data
from .bench import Bench, Refusal
from .catalogue import catalogue, loaded_recipe
from .guard import refusal
from .masks import adopt
from .order import Order, State
from .record import Record
from .runs import Runs
from .shelf import SMALL_SIDE, Entry, display
from .words import problem


async def _body(request: Request) -> bytes:
    return await request.body()


Upload = Annotated[bytes, Depends(_body)]


def _picture(content: bytes, lasting: bool = True) -> Response:
    kind = "image/png" if content.startswith(b"\x89PNG") else "image/jpeg"
    return Response(content, 200, {"Cache-Control": "private, max-age=86400" if lasting else "no-store"}, kind)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(2**20), b"")


def _picture_routes(app: FastAPI, bench: Bench) -> None:
    shelf = bench.shelf

    @app.post("/api/uploads/picture")
    def add_picture(content: Upload, name: str = "") -> Entry:
        return shelf.add(content, name)

    @app.post("/api/uploads/mask")
    def add_mask(content: Upload, picture: str, name: str = "mask") -> Entry:
        return adopt(content, name, shelf.entry(picture), shelf)

    @app.post("/api/uploads/recipe")
    def read_recipe(content: Upload, name: str = "recipe.toml") -> dict[str, Any]:
        return loaded_recipe(content, name)

    @app.get("/api/pictures/{key}/thumbnail")
    def thumbnail(key: str) -> Response:
        return _picture(shelf.thumbnail(key))

    @app.get("/api/pictures/{key}")
    def picture(key: str, side: Annotated[int, Query(ge=16, le=8192)] = SMALL_SIDE) -> Response:
        source = shelf.small(key) if side <= SMALL_SIDE else shelf.whole(key)
        return _picture(display(source, side, lossless=shelf.entry(key).kind == "mask"))

    @app.post("/api/regions")
    def find_regions(keys: list[str]) -> list[Entry]:
        found = masks_for([shelf.photo(key, small=True) for key in keys], bench.machine.get("device", "auto"))
        return [adopt(mask.encode(), "mask", shelf.entry(key), shelf) for key, mask in zip(keys, found, strict=True)]

    @app.post("/api/check")
    def check(order: Order) -> dict[str, Any]:
        return bench.check(order)

    @app.post("/api/preview")
    def preview(order: Order, side: Annotated[int, Query(ge=16, le=SMALL_SIDE)] = 768) -> Response:
        return _picture(bench.preview(order, side), lasting=False)


def _kept_routes(app: FastAPI, folder: data.Folder, bench: Bench, runs: Runs) -> None:
    ticks = itertools.count()

    @app.get("/api/kept")
    def kept() -> dict[str, Any]:
        """Every change answers with this. Its `tick` tells the page which of two answers is the newer."""
        return {
            "tick": next(ticks),
            "stamp": folder.state.stamp if folder.state else 0,
            "pictures": bench.shelf.styles | bench.shelf.entries,
            "runs": [run.summary() for run in runs.all.values()],
        }

    @app.get("/api/room")
    def room() -> dict[str, Any]:
        return {"used": folder.used(), "most": data.MOST_BYTES, "folder": str(folder.path)}

    @app.get("/api/state")
    def state() -> State | None:
        return folder.state

    @app.put("/api/state")
    def save(state: State) -> None:
        folder.save(state)

    @app.post("/api/runs")
    def submit(order: Order) -> dict[str, Any]:
        return {"id": runs.submit(order).record.id} | kept()

    @app.post("/api/runs/{key}/cancel")
    def cancel(key: str) -> dict[str, Any]:
        runs.stop(key)
        return kept()

    @app.delete("/api/runs/{key}")
    def delete_run(key: str) -> dict[str, Any]:
        runs.delete(key)
        return kept()

    @app.delete("/api/pictures/{key}")
    def delete_picture(key: str) -> dict[str, Any]:
        runs.delete_picture(key)
        return kept()

    @app.delete("/api/kept")
    def delete_everything() -> dict[str, Any]:
        runs.delete_everything()
        return kept()


def _result_routes(app: FastAPI, runs: Runs) -> None:
    @app.get("/api/runs/{key}")
    def record(key: str) -> Record:
        return runs[key].record

    @app.get("/api/runs/{key}/frame")
    def frame(key: str) -> Response:
        return _picture(runs[key].frame(), lasting=False)

    @app.get("/api/runs/{key}/views/{photo}/{name}")
    def view(key: str, photo: int, name: str) -> Response:
        """A view that was not needed, such as "full", is the picture itself."""
        run = runs[key]
        if photo not in run.record.made:
            raise StyleError("this result has no such picture")
        views = {path.name: path for path in run.folder.glob(f"{photo}-*")}
        return _picture(views.get(f"{photo}-{name}", run.folder / run.record.made[photo].name).read_bytes())

    @app.get("/api/runs/{key}/files/{name}")
    def download(key: str, name: str) -> Response:
        return FileResponse(runs.file(key, name), filename=name)

    @app.get("/api/runs/{key}/zip")
    def archive(key: str, everything: bool = False) -> Response:
        name, file = runs.archive(key, everything)
        headers = {"Content-Disposition": f"attachment; filename*=utf-8''{quote(name)}"}
        return StreamingResponse(_chunks(file), 200, headers, "application/zip")


def create_app(folder: data.Folder, bench: Bench, runs: Runs) -> FastAPI:
    app, parts = FastAPI(openapi_url=None), catalogue(bench.machine) | {"folder": folder.id}

    @app.exception_handler(StyleError)
    def refused(request: Request, error: StyleError) -> Response:
        return JSONResponse({"problems": error.problems if isinstance(error, Refusal) else [problem(error)]}, 400)

    app.exception_handler(RequestValidationError)(
        lambda _, error: refusal(": ".join(first_problem(error.errors())), 400)
    )
    app.get("/api/catalogue")(lambda: parts)
    _picture_routes(app, bench)
    _kept_routes(app, folder, bench, runs)
    _result_routes(app, runs)
    for suffix, kind in ((".js", "text/javascript"), (".css", "text/css"), (".svg", "image/svg+xml")):
        mimetypes.add_type(kind, suffix)  # Windows's registry may call them text/plain, which a browser refuses.
    app.mount("/examples", StaticFiles(directory=Path(__file__).with_name("examples")))
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app
