"""The server answers only its own page, at an address that holds its token."""

import secrets
from collections.abc import Awaitable, Callable

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse

from .shelf import MAX_UPLOAD

_LARGEST_STATE = 8_000_000
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}
_NO_TOKEN = "Open the whole address that cascade-style serve printed. It is a new one each time the studio starts."


def refusal(text: str, status: int) -> Response:
    return JSONResponse({"problems": [{"at": [], "error": text}]}, status)


def guarded(studio: FastAPI, port: int, token: str) -> FastAPI:
    """Serve the studio under `/TOKEN/`. A cookie would be sent to every port of this machine, whoever listens there."""
    hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}
    app = FastAPI(openapi_url=None)
    app.mount(f"/{token}", studio)

    @app.middleware("http")
    async def guard(request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
        host, headers = request.headers.get("host"), request.headers
        given, _, path = request.scope["path"].removeprefix("/").partition("/")
        if not secrets.compare_digest(given.encode(), token.encode()):
            return PlainTextResponse(_NO_TOKEN, 403)
        foreign = headers.get("sec-fetch-site", "none") not in ("same-origin", "none") and path != ""
        if host not in hosts or headers.get("origin", f"http://{host}") != f"http://{host}" or foreign:
            return refusal("this server answers only its own page", 403)
        limit = MAX_UPLOAD if path.startswith("api/uploads/") else _LARGEST_STATE
        if "transfer-encoding" in headers:
            return refusal("a request must state its length", 411)
        if int(headers.get("content-length", 0)) > limit:
            return refusal(f"too large: the limit is {limit // 1_000_000} MB", 413)
        response = await respond(request)
        response.headers.update(_HEADERS)
        return response

    return app
