"""Backfill: files go through the stream in packed chunks, like any other event."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol

from recstore.client.client import Client
from recstore.client.writes import checked_entries
from recstore.domain.tombstones import Tombstones
from recstore.errors import StoreFull
from recstore.files.catalogue import Catalogue
from recstore.files.interactions import Interactions
from recstore.operations.types import described_types
from recstore.store.formats.chunks import pack_chunk
from recstore.store.formats.entries import CHUNK, LAST_CHUNK, Entry, Instruction
from recstore.store.formats.lists import decode_list
from recstore.store.formats.tombstones import decode_tombstone
from recstore.store.hashes import whole
from recstore.store.stream import Stream

_CHUNK_ROWS = 100_000
_CHUNKS_IN_FLIGHT = 4
_SAMPLED_ITEMS = 100
_TOP_NEIGHBOURS = 10


class Outlet(Protocol):
    def drain(self, most_pending: int) -> None:
        """Returns once no more than that many events are pending."""

    def expect(self, receipt: str) -> None:
        """The job has failed if Redis loses this write."""


def replay(
    stream: Stream, source: Interactions, outlet: Outlet | None, advance: Callable[[int], None]
) -> dict[str, Any]:
    """Safe to repeat or interrupt, since a row is known again. With no `outlet`, a dry run."""
    state = stream.state()
    called_for = source.rating_settings(state.settings)
    changes = {} if state.interactions else called_for
    settings = state.settings.updated(changes)
    if outlet and changes:
        instruction = Instruction(name="configure", changes=changes)
        outlet.expect(stream.instruct(instruction, changes_model=True))
    floor, stored = (
        state.settings.floor(state.now),
        whole(stream.connection, stream.keys.tombstones),
    )
    tombstones = Tombstones({scope: decode_tombstone(value) for scope, value in stored.items()})
    # A replay leaves at least half of the backlog to live traffic.
    size = max(1, min(_CHUNK_ROWS, state.settings.max_backlog // (2 * _CHUNKS_IN_FLIGHT + 2)))
    sent = covered = 0
    for rows in source.chunks(size):
        sent += len(rows)
        covered += int(tombstones.keep_out(rows, floor).sum())
        if outlet:
            kind = LAST_CHUNK if sent == source.report.accepted else CHUNK
            _send(
                stream, Entry(kind, pack_chunk(rows), len(rows)), outlet, _CHUNKS_IN_FLIGHT * size
            )
        advance(len(rows))
    summary = source.summary()
    held = settings.flat()
    meanings = {settings.sense(name).meaning for name in summary["types"]}
    has_ratings = "rating" in meanings or (held | called_for)["plain_values"] == "ratings"
    return summary | {
        "types": described_types(summary["types"], settings),
        "covered": covered,
        "settings": changes,
        "ratings_read_as_amounts": source.has_rating_column and not has_ratings,
        "suggested_settings": {
            key: value for key, value in called_for.items() if value != held[key]
        },
    }


def single_user_share(stream: Stream, source: Interactions) -> float:
    """Of some items' top neighbours, the share with which they have one user in the files."""
    items = source.sample_items(_SAMPLED_ITEMS)
    lists = stream.connection.call("HMGET", stream.keys.similar, *items)
    pairs = [
        (item, other)
        for item, stored in zip(items, lists, strict=True)
        for other, _ in decode_list(stored)[:_TOP_NEIGHBOURS]
    ]
    return round(source.common_users(pairs).count(1) / len(pairs), 3) if pairs else 0.0


def load_catalogue(
    client: Client, source: Catalogue, hide_missing: bool, outlet: Outlet
) -> dict[str, Any]:
    """With `hide_missing`, the file is the whole range: what it lists is shown, the rest hidden."""
    stream, missing = client.stream, set[str]()
    if hide_missing:
        outlet.drain(0)
        known = (whole(stream.connection, key) for key in (stream.keys.norms, stream.keys.details))
        missing = {item.decode() for fields in known for item in fields} - source.mentioned()

    def events() -> Iterator[dict[str, Any]]:
        for details in source.details():
            if hide_missing or len(details) == 1:
                details.setdefault("hidden", False)
            yield {"op": "set_item", **details}
        yield from ({"op": "set_item", "item": item, "hidden": True} for item in missing)

    for entry in stream.connection.run(checked_entries(events())):
        _send(stream, entry, outlet, _CHUNK_ROWS)
    return source.report.summary() | {"hidden_as_missing": len(missing)}


def _send(stream: Stream, entry: Entry, outlet: Outlet, in_flight: int) -> None:
    try:
        outlet.expect(stream.append([entry], limited=False))
    except StoreFull:
        outlet.drain(0)
        outlet.expect(stream.append([entry], limited=False))
    outlet.drain(in_flight)
