"""Reads all records into columns."""

from collections.abc import Iterator, Mapping

import numpy as np
import orjson

from recstore.domain.events import DEFAULT_TYPE
from recstore.domain.rows import Array, Numbering, Rows
from recstore.store.formats.records import NUMBER_BYTES, Columns, columns_of, is_outdated
from recstore.store.hashes import scan
from recstore.store.keys import Keys
from recstore.store.transport import Connection

_ROWS_PER_PAGE, _ROWS_PER_ITEM = 400_000, 6
_ROWS_WORTH_A_KERNEL = 200_000


def scan_records(
    connection: Connection, keys: Keys, outdated: list[str] | None = None
) -> Iterator[Rows]:
    """In pages. Each user comes once, whole. Those in an older format are added to `outdated`."""
    met: set[str] = set()
    page: dict[str, Columns] = {}
    size, page_size = 0, _ROWS_PER_PAGE
    for found in scan(connection, keys.records):
        for field, stored in found.items():
            if (user := field.decode()) not in met:
                met.add(user)
                page[user] = columns = columns_of(stored)
                size += len(columns.stamps) // NUMBER_BYTES
                if outdated is not None and is_outdated(stored):
                    outdated.append(user)
        if size >= page_size:
            yield (rows := _as_rows(page))
            # Each page's items are looked up, so a large catalogue calls for large pages.
            page, size, page_size = {}, 0, max(_ROWS_PER_PAGE, _ROWS_PER_ITEM * len(rows.items))
    if page:
        yield _as_rows(page)


def rows_of(stored: Mapping[str, bytes]) -> Rows:
    """From users' values, of which some may be empty."""
    page = {user: columns_of(value) for user, value in stored.items() if value}
    return _as_rows(page) if page else Rows.joined([])


def _as_rows(page: dict[str, Columns]) -> Rows:
    stamps, values, items, types = zip(*page.values(), strict=True)
    sizes = np.fromiter(map(len, stamps), np.int64) // NUMBER_BYTES
    numbering, kind = Numbering(), np.full(sizes.sum(), 0)
    numbering.numbers([""])
    has_types = np.repeat(np.fromiter(map(bool, types), np.bool_), sizes)
    names, numbers = _numbered(types, int(has_types.sum()))
    kind[has_types] = numbering.numbers(names)[numbers]
    names, numbers = _numbered(items, len(kind))
    return Rows(
        list(page),
        names,
        [name or DEFAULT_TYPE for name in numbering.names],
        np.repeat(np.arange(len(page)), sizes),
        numbers,
        kind,
        np.frombuffer(b"".join(values), "<f8"),
        np.frombuffer(b"".join(stamps), "<i8"),
    )


def _numbered(arrays: tuple[bytes, ...], count: int) -> tuple[list[str], Array]:
    """The names in the JSON arrays, and for each of their `count` elements, its place there."""
    joined = b"[%b]" % b",".join([array[1:-1] for array in arrays if array])
    if count < _ROWS_WORTH_A_KERNEL:
        return orjson.loads(joined), np.arange(count)
    from recstore.store.formats.names_reader import without_repeats

    distinct, numbers = without_repeats(joined, count)
    return orjson.loads(distinct), numbers
