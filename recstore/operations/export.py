"""Exports records or lists, without holding them all in memory."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np

from recstore.domain.stamps import NO_TIME, place_of
from recstore.files.table import EXPORT_PLACE
from recstore.files.writing import MILLISECONDS, NUMBER, TEXT, WHOLE, write_table
from recstore.store.formats.lists import list_columns
from recstore.store.formats.records_scan import scan_records
from recstore.store.hashes import scan
from recstore.store.stream import Stream

_ROWS_PER_PAGE = 5000


def export(stream: Stream, what: Literal["events", "recs", "similar", "next"], path: Path) -> int:
    """Returns the number of rows."""
    if what == "events":
        kinds = {"user": TEXT, "item": TEXT, "type": TEXT, "value": NUMBER, "time": MILLISECONDS}
        return write_table(path, kinds | {EXPORT_PLACE: WHOLE}, _events(stream))
    owner, member = ("user", "item") if what == "recs" else ("item", what)
    kinds = {owner: TEXT, "rank": WHOLE, member: TEXT, "score": NUMBER}
    pages = _lists(stream, getattr(stream.keys, what))
    return write_table(path, kinds, (dict(zip(kinds, page, strict=True)) for page in pages))


def _events(stream: Stream) -> Iterator[dict[str, Any]]:
    for rows in scan_records(stream.connection, stream.keys):
        users, items, types = (np.array(n, object) for n in (rows.users, rows.items, rows.types))
        for first in range(0, len(rows), _ROWS_PER_PAGE):
            page = rows.take(slice(first, first + _ROWS_PER_PAGE))
            yield {
                "user": users[page.user].tolist(),
                "item": items[page.item].tolist(),
                "type": types[page.type].tolist(),
                "value": page.value.copy(),
                "time": [None if time == NO_TIME else time for time in page.time.tolist()],
                EXPORT_PLACE: place_of(page.stamp),
            }


def _lists(stream: Stream, key: str) -> Iterator[tuple[list[Any], ...]]:
    met: set[bytes] = set()
    for stored in scan(stream.connection, key):
        page: tuple[list[Any], ...] = ([], [], [], [])
        for owner in stored.keys() - met:
            members, scores = list_columns(stored[owner])
            ranks = range(1, len(members) + 1)
            parts: tuple[Iterable[Any], ...] = (
                [owner.decode()] * len(members),
                ranks,
                members,
                scores,
            )
            for column, part in zip(page, parts, strict=True):
                column += part
            if len(page[0]) >= _ROWS_PER_PAGE:
                yield page
                page = ([], [], [], [])
        met.update(stored)
        yield page
