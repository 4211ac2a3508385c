"""The routes that the console needs beyond those of an app."""

from typing import Any, get_args

from recstore.client.aio import AsyncClient
from recstore.domain.meanings import Meaning
from recstore.domain.settings import PRESETS, Settings
from recstore.errors import InvalidInput, WaitTimeout, WriteLost
from recstore.http import console_schemas as schemas
from recstore.http.router import Router
from recstore.http.schemas import NoQuery
from recstore.operations import lookup
from recstore.operations.preview import preview
from recstore.store.formats.entries import Position

_FATES = {WaitTimeout: "queued", WriteLost: "lost", InvalidInput: "refused"}


def add_lookups(router: Router) -> None:
    @router.read("/recent-users", NoQuery, schemas.RecentUsers)
    async def recent_users(client: AsyncClient, _: NoQuery) -> Any:
        """Those who acted last, as of the latest refresh."""
        return {"results": await client.run(lookup.recent_users(client.calls.outbox.keys))}

    @router.read("/search", schemas.SearchQuery, schemas.Matches)
    async def search(client: AsyncClient, given: schemas.SearchQuery) -> Any:
        """Items of the catalogue whose title or id holds every word."""
        return await client.run(lookup.search(client.calls.outbox.keys, given.text, given.n))

    @router.read("/unknown", schemas.NamesQuery, schemas.UnknownNames)
    async def unknown(client: AsyncClient, given: schemas.NamesQuery) -> Any:
        """Which of these names nothing in the namespace has."""
        keys = client.calls.outbox.keys
        return await client.run(lookup.unknown_names(keys, given.item, given.tag, given.attribute))

    @router.read("/wait", schemas.WaitQuery, schemas.Fate)
    async def wait(client: AsyncClient, given: schemas.WaitQuery) -> Any:
        """What became of a write. It answers once that is settled, or at the timeout."""
        receipt = str(Position.parse(given.receipt))
        gave_up = f"gave up waiting after {given.timeout:g} s: "
        try:
            await client.wait(receipt, given.timeout)
        except (WaitTimeout, WriteLost, InvalidInput) as error:
            return {"fate": _FATES[type(error)], "reason": str(error).removeprefix(gave_up)}
        return {"fate": "visible"}


def add_settings(router: Router) -> None:
    @router.read("/settings", NoQuery, schemas.AllSettings)
    async def settings(client: AsyncClient, _: NoQuery) -> Any:
        """What `recstore config` prints, beside the defaults and the choices."""
        return {
            "settings": (await client.settings()).flat(),
            "defaults": Settings().flat(),
            "presets": list(PRESETS),
            "meanings": get_args(Meaning),
        }

    @router.read("/preview", schemas.Change, schemas.Preview)
    async def preview_change(client: AsyncClient, given: schemas.Change) -> Any:
        """What this change would do. It changes nothing."""
        keys = client.calls.outbox.keys
        return await client.run(preview(keys, given.changes, given.preset))

    @router.write("/configure", schemas.ConfirmedChange, schemas.Queued)
    async def configure(client: AsyncClient, given: schemas.ConfirmedChange) -> Any:
        """Queue a change. `/wait` tells whether the worker took it."""
        receipt = await client.configure(given.changes, preset=given.preset, confirm=given.confirm)
        return {"receipt": receipt}
