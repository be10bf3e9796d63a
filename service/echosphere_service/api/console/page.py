"""Adds the console to an application: its page and its view."""

from importlib.resources import files
from pathlib import PurePath

from fastapi import FastAPI, Request, Response

from echosphere_service.api.console import routes

_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    # The page can teach a model, so no other may frame it, and it runs only its own scripts.
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def attach(app: FastAPI) -> None:
    app.include_router(routes.router)
    for folder in ("", "panels/"):
        for file in (files(__package__) / "static" / folder).iterdir():
            if media_type := _MEDIA_TYPES.get(PurePath(file.name).suffix):
                path = "/" if file.name == "index.html" else f"/console/{folder}{file.name}"
                _serve(app, path, file.read_bytes(), media_type)


def _serve(app: FastAPI, path: str, content: bytes, media_type: str) -> None:
    async def page(_: Request) -> Response:
        return Response(content, headers=_HEADERS, media_type=media_type)

    app.add_route(path, page, include_in_schema=False)
