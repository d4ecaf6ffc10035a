"""What OpenAPI cannot infer from the routes, and the page at /docs, which needs no other host."""

from functools import cache
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel

from foveate.app.schemas import Problem

Json = dict[str, Any]

DESCRIPTION = """
Learns your objects from a few pictures, then finds, names and searches for them.

An image is the multipart field `image`, or else the raw body. Boxes are in pixels of the upright,
full-size image. Long work answers `202` with a job. If the server has a key, press **Authorize**.
"""
BINARY = {"type": "string", "format": "binary"}
PROBLEMS: dict[int | str, Json] = {
    "4XX": {"model": Problem, "description": "A refusal, whose `detail` names the cause and what to do"},
    "5XX": {"model": Problem, "description": "Busy (503, with `Retry-After`), or out of disk space (507)"},
}


def upload(field: str, *, required: bool = True, many: bool = False, **texts: str) -> Json:
    """A body that is a file, raw or in a form. `texts` describe the form's other fields."""
    properties: Json = {field: {"type": "array", "items": BINARY} if many else BINARY}
    properties |= {name: {"type": "string", "description": text} for name, text in texts.items()}
    form = {"type": "object", "properties": properties, "required": [field] if required else []}
    raw = {} if many else {"application/octet-stream": {"schema": BINARY}}
    return {"requestBody": {"required": required, "content": {"multipart/form-data": {"schema": form}} | raw}}


def query(kind: type[BaseModel]) -> Json:
    """The parameters of a route that reads its query by itself."""
    return {
        "parameters": [
            {"name": name, "in": "query", "description": schema["description"], "schema": schema}
            for name, schema in kind.model_json_schema()["properties"].items()
        ]
    }


def also(*media_types: str) -> dict[int | str, Json]:
    """The other formats of a route's reply."""
    return {200: {"content": {media_type: {"schema": BINARY} for media_type in media_types}}}


def document(app: FastAPI) -> None:
    inferred = app.openapi

    @cache
    def schema() -> Json:
        found = inferred()
        found["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        found["security"] = [{}, {"key": []}]
        for path, operations in found["paths"].items():
            for operation in operations.values() if "/vision/" not in path else ():
                for status in PROBLEMS:
                    content = {"schema": {"$ref": "#/components/schemas/Problem"}}
                    operation["responses"][status]["content"] = {"application/problem+json": content}
        return found

    app.openapi = schema  # type: ignore[method-assign]

    @app.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        return get_swagger_ui_html(
            openapi_url="openapi.json",
            title="Foveate's API",
            swagger_js_url="docs/swagger-ui-bundle.js",
            swagger_css_url="docs/swagger-ui.css",
            swagger_favicon_url="docs/favicon.png",
            swagger_ui_parameters={
                "tryItOutEnabled": True,
                "validatorUrl": None,
                "defaultModelsExpandDepth": 0,
            },
        )

    app.mount("/docs", StaticFiles(packages=[("fastapi_offline", "static")]))
