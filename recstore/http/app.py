"""Puts the HTTP service together."""

import asyncio
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from recstore.client.aio import AsyncClient
from recstore.http import schemas
from recstore.http.console_routes import add_lookups, add_settings
from recstore.http.guards import OPEN_PATHS, Guard
from recstore.http.metrics import Latencies, Scrape, read_samples
from recstore.http.router import Reply, Router, failure
from recstore.http.routes import add_lists, add_other_reads, add_writes

_STATIC = Path(__file__).parent / "static"
_CONSOLE_POLICY = "default-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'"
_ALWAYS_ASK = {"Cache-Control": "no-cache"}  # or a browser could mix two releases' files
_ERROR = {"content": {"application/json": {"schema": schemas.Error.model_json_schema()}}}


class _ConsoleFiles(StaticFiles):
    def file_response(self, *given: Any, **named: Any) -> Response:
        response = super().file_response(*given, **named)
        response.headers.update(_ALWAYS_ASK)
        return response


def create_app(clients: Mapping[str, AsyncClient], key: str | None) -> ASGIApp:
    """By namespace. The first answers a request that names none."""
    app = FastAPI(
        title="recstore",
        version=version("recstore"),
        docs_url=None,  # both pages load scripts from the internet
        redoc_url=None,
        responses={"4XX": _ERROR, "5XX": _ERROR},
        exception_handlers={HTTPException: _as_json},
    )
    router = Router(app, clients, latencies := Latencies())
    for add in (add_lists, add_other_reads, add_writes, add_lookups, add_settings):
        add(router)

    @router.read("/namespaces", schemas.NoQuery, schemas.Namespaces)
    async def namespaces(*_: object) -> Any:
        """Those that this server was started with."""
        return {"namespaces": list(clients)}

    @router.get("/metrics", schemas.NoQuery, None, response_class=PlainTextResponse)
    async def metrics(*_: object) -> Reply:
        """Of every namespace, in Prometheus's text format."""
        reads = (each.run(read_samples(each.calls.outbox.keys)) for each in clients.values())
        scrape = Scrape(dict(zip(clients, await asyncio.gather(*reads), strict=True)), latencies)
        return Reply(scrape.text(), content_type=CONTENT_TYPE_LATEST.encode())

    @app.get("/", include_in_schema=False)
    def console() -> Response:
        headers = {"Content-Security-Policy": _CONSOLE_POLICY, **_ALWAYS_ASK}
        return FileResponse(_STATIC / "index.html", headers=headers)

    app.mount("/static", _ConsoleFiles(directory=_STATIC))
    if key:
        schema = app.openapi()
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"key": []}]
        for path in OPEN_PATHS & schema["paths"].keys():
            schema["paths"][path]["get"]["security"] = []
    return Guard(router, key)


async def _as_json(_: Request, error: Exception) -> Response:
    reply = failure(error)
    return Response(reply.body, reply.status, media_type="application/json")
