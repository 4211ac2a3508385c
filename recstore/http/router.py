"""Answers the API's routes itself, since FastAPI's way to them costs more than a read.

FastAPI is left to describe them in OpenAPI, and to serve everything else.
"""

import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import orjson
from fastapi import FastAPI, HTTPException, Request
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json
from starlette.exceptions import HTTPException as StarletteError
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from recstore.client.aio import AsyncClient
from recstore.domain.events import describe
from recstore.errors import InvalidInput, RecstoreError, WaitTimeout
from recstore.http.metrics import Latencies
from recstore.http.schemas import NoQuery

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 4 * 2**20
_LONGEST_NAME_SHOWN = 64
_JSON_PARAMETERS = ("where", "max_per", "changes")


class Reply(NamedTuple):
    """A handler returns one, or any other value as JSON with the status 200."""

    body: bytes
    status: int = 200
    content_type: bytes = b"application/json"


_Handler = Callable[..., Awaitable[Any]]
_Model = type[NoQuery]


class _Route(NamedTuple):
    handler: _Handler
    model: _Model
    is_repeatable: dict[str, bool]
    """By parameter."""
    body: str | None
    """What the request's body holds: "parameters", or "data" for the handler."""
    observe: Callable[[float], None]


class Router:
    """A handler takes the client of the namespace that was asked for, and the checked query."""

    def __init__(
        self, app: FastAPI, clients: Mapping[str, AsyncClient], latencies: Latencies
    ) -> None:
        self._app, self._latencies = app, latencies
        self.clients, self._first = clients, next(iter(clients))
        self._routes: dict[tuple[str, str], _Route] = {}

    def get(
        self, path: str, query: _Model, response: type[BaseModel] | None, **options: Any
    ) -> Callable[[_Handler], _Handler]:
        return self._adding("GET", path, query, None, response_model=response, **options)

    def read(
        self, path: str, query: _Model, response: type[BaseModel]
    ) -> Callable[[_Handler], Any]:
        """By GET, and by POST with the parameters as a JSON body."""
        posted = self.write(path, query, response)
        return lambda handler: posted(self.get(path, query, response)(handler))

    def write(
        self, path: str, query: _Model, response: type[BaseModel]
    ) -> Callable[[_Handler], _Handler]:
        """Only by POST, with the parameters as a JSON body."""
        return self._adding("POST", path, query, "parameters", response_model=response)

    def post(
        self, path: str, query: _Model, schema: dict[str, Any], **options: Any
    ) -> Callable[[_Handler], _Handler]:
        """The handler also takes the body, as bytes."""
        return self._adding("POST", path, query, "data", schema, **options)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = self._routes.get((scope.get("method", ""), scope.get("path", "")))
        if route is None:
            await self._app(scope, receive, send)
            return
        started = time.perf_counter()
        try:
            value = await self._answer(route, scope, receive)
            reply = value if type(value) is Reply else Reply(orjson.dumps(value))
        except Exception as error:
            reply = failure(error)
        headers = [
            (b"content-type", reply.content_type),
            (b"content-length", b"%d" % len(reply.body)),
        ]
        await send({"type": "http.response.start", "status": reply.status, "headers": headers})
        await send({"type": "http.response.body", "body": reply.body})
        route.observe(time.perf_counter() - started)

    async def _answer(self, route: _Route, scope: Scope, receive: Receive) -> Any:
        given: dict[str, Any] = {}
        for name, value in parse_qsl(scope["query_string"].decode("latin-1"), True):
            if route.is_repeatable.get(name):
                given.setdefault(name, []).append(value)
            elif given.get(name, value) != value:
                raise InvalidInput(
                    f"{name[:_LONGEST_NAME_SHOWN]!r} is given twice, but takes one value"
                )
            else:
                given[name] = value
        data = [await _read_body(Request(scope, receive))] if route.body else []
        if route.body == "parameters":
            if not isinstance(parameters := parsed(data.pop() or b"{}"), dict):
                raise InvalidInput("the body must be a JSON object of the parameters")
            given |= parameters
        for name in given:
            if name not in route.is_repeatable:
                raise _unknown(name[:_LONGEST_NAME_SHOWN], list(route.is_repeatable))
        query = route.model.model_validate(given)
        if (client := self.clients.get(query.namespace or self._first)) is None:
            raise HTTPException(404, "this server was not started with that --namespace")
        return await route.handler(client, query, *data)

    def _adding(
        self,
        method: str,
        path: str,
        model: _Model,
        body: str | None,
        schema: dict[str, Any] | None = None,
        **options: Any,
    ) -> Callable[[_Handler], _Handler]:
        fields = (whole := model.model_json_schema())["properties"]
        described: dict[str, Any] = {}
        if body:
            content = {"application/json": {"schema": schema or whole}}
            described["requestBody"] = {"required": True, "content": content}
        if body != "parameters":
            described["parameters"] = [
                _parameter(name, fields[name], field.is_required())
                for name, field in model.model_fields.items()
            ]
        is_repeatable = {name: field.get("type") == "array" for name, field in fields.items()}

        def add(handler: _Handler) -> _Handler:
            observe = self._latencies.observer(path)
            self._routes[method, path] = _Route(handler, model, is_repeatable, body, observe)
            if method == "GET":
                self._routes["HEAD", path] = self._routes[method, path]
            self._app.add_api_route(
                path,
                lambda: None,
                methods=[method],
                name=handler.__name__,
                description=handler.__doc__,
                openapi_extra=described,
                **options,
            )
            return handler

        return add


def parsed(body: bytes) -> Any:
    try:
        return from_json(body)  # not orjson, which reads a numeric id past 64 bits as a float
    except ValueError as error:
        raise HTTPException(400, f"the body is not JSON: {error}") from None


def failure(error: Exception) -> Reply:
    if isinstance(error, StarletteError):
        cause, status = error.detail, error.status_code
    elif isinstance(error, ValidationError):
        cause, status = describe(error.errors()), 422
    elif isinstance(error, InvalidInput):
        cause, status = str(error), 422
    elif isinstance(error, RecstoreError):
        cause, status = str(error), 504 if isinstance(error, WaitTimeout) else 503
    else:
        log.error("a request failed", exc_info=error)
        cause, status = "an internal error; the server's log has the details", 500
    return Reply(orjson.dumps({"error": cause}), status)


async def _read_body(request: Request) -> bytes:
    body, announced = bytearray(), int(request.headers.get("content-length", 0))
    try:
        async for part in request.stream():
            body += part
            if max(announced, len(body)) > MAX_BODY_BYTES:
                raise HTTPException(413, f"the body is over {MAX_BODY_BYTES >> 20} MB; split it")
    except ClientDisconnect:
        raise HTTPException(400, "the body was cut short") from None
    return bytes(body)


def _parameter(name: str, schema: dict[str, Any], is_required: bool) -> dict[str, Any]:
    shape: dict[str, Any] = {"schema": schema}
    if name in _JSON_PARAMETERS:
        shape = {"content": {"application/json": shape}}
    return {"name": name, "in": "query", "required": is_required, **shape}


def _unknown(name: str, known: list[str]) -> InvalidInput:
    (nearest,) = get_close_matches(name.lower(), known, n=1, cutoff=0)
    return InvalidInput(f"there is no parameter {name!r}; did you mean {nearest!r}?")
