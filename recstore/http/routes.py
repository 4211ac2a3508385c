"""The routes. Each is a thin call of what `Client` calls."""

import asyncio
import time
from typing import Any

from fastapi import HTTPException, Request, Response
from pydantic_core import from_json

from recstore.client.client import Client, checked_entries
from recstore.client.query import Query
from recstore.client.results import as_json
from recstore.domain.events import checked_id
from recstore.errors import InvalidInput
from recstore.http import schemas
from recstore.http.lanes import Lanes
from recstore.http.router import Router, answer
from recstore.store.formats.entries import Entry
from recstore.store.plans import Plan
from recstore.store.waiting import Visibility, timed_out

MAX_BODY_BYTES = 4 * 2**20
MAX_EVENTS = 10_000
_WAIT_SECONDS = 30


def _listed(plan: Plan[list[Any]]) -> Plan[Response]:
    return answer({"results": [as_json(result) for result in (yield from plan)]})


def add_reads(router: Router, client: Client, lanes: Lanes) -> None:
    reader = client.reader

    @router.get("/recommendations", schemas.RecommendQuery, schemas.Results)
    async def recommendations(given: schemas.RecommendQuery) -> Response:
        """For a user, a visit, a basket of items, or someone's friends."""
        histories = (given.item or None, given.friend or None, given.visit or None)
        options = (given.fallback, given.include_seen, *histories)
        query = Query.checked(given.n, given.exclude or None, given.tag or None, *options)
        return await lanes.run(_listed(reader.recommend(given.user, query)))

    @router.get("/similar", schemas.SimilarQuery, schemas.Results)
    async def similar(given: schemas.SimilarQuery) -> Response:
        """An item's neighbours."""
        query = Query.checked(given.n, given.exclude or None, given.tag or None)
        return await lanes.run(_listed(reader.neighbours("similar", given.item, query)))

    @router.get("/next", schemas.SimilarQuery, schemas.Results)
    async def next(given: schemas.SimilarQuery) -> Response:
        """What people take after an item."""
        query = Query.checked(given.n, given.exclude or None, given.tag or None)
        return await lanes.run(_listed(reader.neighbours("next", given.item, query)))

    @router.get("/popular", schemas.ListQuery, schemas.Results)
    async def popular(given: schemas.ListQuery) -> Response:
        """The items that were liked most lately."""
        query = Query.checked(given.n, given.exclude or None, given.tag or None)
        return await lanes.run(_listed(reader.popular(query)))

    @router.get("/similar-users", schemas.SimilarUsersQuery, schemas.SimilarUsers)
    async def similar_users(given: schemas.SimilarUsersQuery) -> Response:
        """Only under scorer=users."""
        return await lanes.run(_listed(reader.similar_users(given.user, given.n)))

    @router.get("/explain", schemas.ExplainQuery, schemas.Explanation)
    async def explain(given: schemas.ExplainQuery) -> Response:
        """The contributions add up to the score."""
        return answer(as_json(await lanes.run(reader.explain(given.user, given.item))))

    def titled_history(user: str) -> Plan[Response]:
        records = yield from reader.history(user)
        details = yield from reader.details([record.item for record in records])
        titles = ({"title": each.title} if each.title else {} for each in details)
        return answer({"results": [r._asdict() | t for r, t in zip(records, titles, strict=True)]})

    @router.get("/history", schemas.UserQuery, schemas.History)
    async def history(given: schemas.UserQuery) -> Response:
        """The user's records, newest first."""
        return await lanes.run(titled_history(given.user))

    @router.get("/item", schemas.ItemQuery, schemas.Item)
    async def item(given: schemas.ItemQuery) -> Response:
        """An item's details."""
        (details,) = await lanes.run(reader.details([checked_id("item", given.item)]))
        title = {"title": details.title} if details.title else {}
        return answer({"item": given.item, **title, "tags": details.tags, "hidden": details.hidden})


def add_writes(router: Router, client: Client, lanes: Lanes) -> None:
    event = schemas.event_schema()
    body = {"oneOf": [event, {"type": "array", "items": event, "maxItems": MAX_EVENTS}]}

    @router.post(
        "/events",
        schemas.EventsQuery,
        schemas.Receipt,
        body,
        status_code=202,
        responses={200: {"model": schemas.Receipt, "description": "Visible"}},
    )
    async def events(given: schemas.EventsQuery, request: Request) -> Response:
        """One event or an array, all or none. With `wait`, answers once they are visible."""
        entries = await lanes.parse(_entries, await _read_body(request))
        receipt = await asyncio.to_thread(client.stream.append, entries)
        if given.wait:
            await await_visible(Visibility(client.stream, receipt))
        accepted = sum(entry.events for entry in entries)
        return answer({"receipt": receipt, "accepted": accepted}, 200 if given.wait else 202)

    async def await_visible(visibility: Visibility) -> None:
        """Polls, so that requests waiting on a dead worker cannot take every thread."""
        deadline, pause = time.monotonic() + _WAIT_SECONDS, 0.001
        while not await asyncio.to_thread(visibility.poll, 0):
            if time.monotonic() > deadline:
                raise await asyncio.to_thread(timed_out, client.stream, _WAIT_SECONDS)
            await asyncio.sleep(pause)
            pause = min(1.5 * pause, 0.1)


def _entries(body: bytes) -> list[Entry]:
    try:
        # Not orjson, which reads a numeric id past 64 bits as a float.
        parsed = from_json(body)
    except ValueError as error:
        raise HTTPException(400, f"the body is not JSON: {error}") from None
    if not isinstance(parsed, dict | list):
        raise InvalidInput("the body must be an event object, or an array of them")
    given = [parsed] if isinstance(parsed, dict) else parsed
    if len(given) > MAX_EVENTS:
        raise HTTPException(413, f"send at most {MAX_EVENTS:,} events in one request")
    return checked_entries(given)


async def _read_body(request: Request) -> bytes:
    body, announced = bytearray(), int(request.headers.get("content-length", 0))
    async for part in request.stream():
        body += part
        if max(announced, len(body)) > MAX_BODY_BYTES:
            raise HTTPException(413, f"the body is over {MAX_BODY_BYTES >> 20} MB; split it")
    return bytes(body)
