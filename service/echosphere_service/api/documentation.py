"""The OpenAPI document, and its viewer at /docs, which needs no internet.

Every address in either is relative, so that both work under whatever prefix a proxy adds.
"""

from importlib.resources import files
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

_ASSETS = "console/swagger"  # under the console's folder, which needs no key
_PAGE = (files(__package__) / "viewer.html").read_bytes()
_HOW_TO_TRY = (
    "Open each call and press Execute, from the top down. The calls make a model named `example`, "
    "teach it three aircraft and measure its threshold. They unlearn one aircraft, roll that back, "
    "and recognise an echo of the jet. For `import`, choose the file that `export` gave. The last "
    "call deletes the model, so that you can start again."
)


async def _viewer(_: Request) -> Response:
    # The page can delete models, so no other may frame it.
    return HTMLResponse(_PAGE, headers={"Content-Security-Policy": "frame-ancestors 'none'"})


async def _to_viewer(_: Request) -> Response:
    return RedirectResponse("../docs")


class DocumentedApi(FastAPI):
    """An application whose calls can be tried in a browser."""

    def __init__(self, **options: Any) -> None:
        super().__init__(
            description=_HOW_TO_TRY,
            servers=[{"url": ".", "description": "this service"}],
            docs_url=None,
            redoc_url=None,
            **options,
        )
        self.add_route("/docs", _viewer, include_in_schema=False)
        self.add_route("/docs/", _to_viewer, include_in_schema=False)
        self.mount(f"/{_ASSETS}", StaticFiles(directory=str(files("fastapi_offline") / "static")))

    def openapi(self) -> dict[str, Any]:
        if self.openapi_schema is not None:
            return self.openapi_schema
        document = super().openapi()
        # The key that `Gate` checks, so that the viewer can send it.
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"key": []}, {}]
        operations = [each for path in document["paths"].values() for each in path.values()]
        for operation in operations:
            # FastAPI gives an error its route's media type, but every error is JSON.
            error = operation["responses"]["default"]
            [content] = error["content"].values()
            error["content"] = {"application/json": content}
        # The viewer fills a field from `example`, where FastAPI writes only `examples`.
        for parameter in (each for one in operations for each in one.get("parameters", ())):
            if examples := parameter["schema"].get("examples"):
                parameter["example"] = examples[0]
        # Deleting the model is shown last, or the examples after it would find none.
        tags = dict.fromkeys(tag for operation in operations for tag in operation["tags"])
        document["paths"]["/v1/models/{name}"]["delete"]["tags"] = ["removal"]
        document["tags"] = [{"name": tag} for tag in (*tags, "removal")]
        return document
