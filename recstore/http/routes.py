"""The routes. Each is a thin call of `AsyncClient`."""

from typing import Any

import orjson
from fastapi import HTTPException

from recstore.client.aio import AsyncClient
from recstore.client.results import title_of
from recstore.client.writes import checked_entries
from recstore.domain.events import checked_id
from recstore.errors import InvalidInput
from recstore.http import schemas
from recstore.http.router import Reply, Router, parsed
from recstore.operations.status import status as read_status
from recstore.operations.status import via_report
from recstore.store.state import read_state

MAX_EVENTS = 10_000


def add_lists(router: Router) -> None:
    @router.read("/recommendations", schemas.RecommendQuery, schemas.Results)
    async def recommendations(client: AsyncClient, given: schemas.RecommendQuery) -> Any:
        """For a user, a visit, a basket of items, or someone's friends."""
        results = await client.recommend(
            given.user,
            given.n,
            fallback=given.fallback,
            visit=given.visit or None,
            items=given.item or None,
            friends=given.friend or None,
            **given.filters(),
        )
        return {"results": results}

    @router.read("/similar", schemas.NeighboursQuery, schemas.Results)
    async def similar(client: AsyncClient, given: schemas.NeighboursQuery) -> Any:
        """An item's neighbours."""
        return {
            "results": await client.similar(given.item, given.n, user=given.user, **given.filters())
        }

    @router.read("/next", schemas.NeighboursQuery, schemas.Results)
    async def next(client: AsyncClient, given: schemas.NeighboursQuery) -> Any:
        """What people take after an item."""
        return {
            "results": await client.next(given.item, given.n, user=given.user, **given.filters())
        }

    @router.read("/popular", schemas.PopularQuery, schemas.Results)
    async def popular(client: AsyncClient, given: schemas.PopularQuery) -> Any:
        """The items that were liked most lately."""
        results = await client.popular(given.n, type=given.type, user=given.user, **given.filters())
        return {"results": results}

    @router.read("/latest", schemas.UnseenQuery, schemas.Results)
    async def latest(client: AsyncClient, given: schemas.UnseenQuery) -> Any:
        """The items that were published last."""
        return {"results": await client.latest(given.n, user=given.user, **given.filters())}

    @router.read("/again", schemas.AgainQuery, schemas.Results)
    async def again(client: AsyncClient, given: schemas.AgainQuery) -> Any:
        """The user's own purchases, by how often and how lately."""
        return {"results": await client.again(given.user, given.n, **given.filters())}


def add_other_reads(router: Router) -> None:
    @router.read("/similar-users", schemas.SimilarUsersQuery, schemas.SimilarUsers)
    async def similar_users(client: AsyncClient, given: schemas.SimilarUsersQuery) -> Any:
        """Only under scorer=users."""
        return {"results": await client.similar_users(given.user, given.n)}

    @router.read("/explain", schemas.ExplainQuery, schemas.Explanation)
    async def explain(client: AsyncClient, given: schemas.ExplainQuery) -> Any:
        """The contributions add up to the score."""
        return await client.explain(given.user, given.item)

    @router.read("/history", schemas.HistoryQuery, schemas.History)
    async def history(client: AsyncClient, given: schemas.HistoryQuery) -> Any:
        """The user's records, newest first."""
        records = await client.history(given.user, given.n)
        details = await client.run(client.calls.reader.details([each.item for each in records]))
        return {"results": [r | title_of(d) for r, d in zip(records, details, strict=True)]}

    @router.read("/item", schemas.ItemQuery, schemas.Item)
    async def item(client: AsyncClient, given: schemas.ItemQuery) -> Any:
        """An item's details."""
        name = checked_id("item", given.item)
        (details,) = await client.run(client.calls.reader.details([name]))
        return {"item": name} | details.described()

    @router.read("/via", schemas.ViaQuery, schemas.Via)
    async def via(client: AsyncClient, given: schemas.ViaQuery) -> Any:
        """Events and click rates for each widget or variant, and by day."""
        return {"via": await client.run(via_report(client.calls.outbox.keys, given.days))}

    @router.read("/status", schemas.NoQuery, schemas.Status)
    async def status(client: AsyncClient, _: schemas.NoQuery) -> Any:
        """What `recstore status --json` prints."""
        return await client.run(read_status(client.calls.outbox.keys))

    @router.get("/health", schemas.NoQuery, schemas.Health)
    async def health(client: AsyncClient, _: schemas.NoQuery) -> Any:
        """200 while Redis answers. Reads need no worker, so a failing one is only reported."""
        state = await client.run(read_state(client.calls.outbox.keys, brief=True))
        errors = [worker.error for worker in state.workers if worker.error]
        verdict = "failing" if errors and not state.holder else "ok"
        figures = {"workers": len(state.workers), "pending": state.pending}
        return {"status": verdict, **figures, "errors": errors}


def add_writes(router: Router) -> None:
    event = schemas.event_schema()

    @router.post(
        "/events",
        schemas.EventsQuery,
        {"oneOf": [event, {"type": "array", "items": event, "maxItems": MAX_EVENTS}]},
        response_model=schemas.Receipt,
        status_code=202,
        responses={200: {"model": schemas.Receipt, "description": "Visible"}},
    )
    async def events(client: AsyncClient, given: schemas.EventsQuery, body: bytes) -> Reply:
        """One event or an array, all or none. With `wait`, answers once they are visible."""
        if not isinstance(sent := parsed(body), dict | list):
            raise InvalidInput("the body must be an event object, or an array of them")
        if len(sent := [sent] if isinstance(sent, dict) else sent) > MAX_EVENTS:
            raise HTTPException(413, f"send at most {MAX_EVENTS:,} events in one request")
        others = [name for name, each in router.clients.items() if each is not client]
        if any(isinstance(fields, dict) and fields.get("namespace") in others for fields in sent):
            raise InvalidInput("an event cannot name its namespace; send it to /events?namespace=")
        entries = await client.run(checked_entries(sent))
        receipt = await client.run(client.calls.outbox.append(entries))
        if given.wait:
            await client.wait(receipt)
        answer = orjson.dumps({"receipt": receipt, "accepted": len(sent)})
        return Reply(answer, 200 if given.wait else 202)
