"""Checks everything that is published against a computation from scratch on the records."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from recstore.domain.catalogue import Details
from recstore.domain.meanings import OF_LIKES
from recstore.domain.rows import Rows
from recstore.model.reference import Ranked, Reference
from recstore.operations.holding import read_consistently
from recstore.store.formats.counters import decode_counters
from recstore.store.formats.details import decode_details
from recstore.store.formats.lists import list_columns
from recstore.store.formats.ranking import decode_sort_key, merit_of_time, shelves_of
from recstore.store.formats.records_scan import scan_records
from recstore.store.formats.standings import decode_standing
from recstore.store.hashes import whole
from recstore.store.keys import POPULAR_FIELD
from recstore.store.state import State
from recstore.store.stream import Stream

TOLERANCE = 0.002
_EXAMPLES = 10
_LEAST_POPULAR = 100
_LISTS = ("similar", "next", "recs", "similar_users", "popular")
_COUNTERS = {"similar": "counters", "next": "next_counters"}


class _Stored(NamedTuple):
    state: State
    records: Rows
    hashes: dict[str, dict[str, bytes]]
    rankings: dict[str | None, list[bytes]]
    """By meaning, or "time"."""


def verify(stream: Stream, await_fresh: Callable[[str | None], None]) -> dict[str, Any]:
    stored = read_consistently(stream, lambda: _read(stream), await_fresh)
    hashes, state = stored.hashes, stored.state
    details = {item: decode_details(blob) for item, blob in hashes["details"].items()}
    reference = Reference(stored.records, state.settings, details)
    popular, counts = reference.popular()
    top = (popular[:_LEAST_POPULAR], counts[:_LEAST_POPULAR])
    differences = [
        *(line for name in _COUNTERS for line in _compare_table(name, hashes, reference)),
        *_compare("recs", hashes["recs"], reference.recommendations()),
        *_compare("similar_users", hashes["similar_users"], reference.similar_users()),
        *_compare("popular", hashes["popular"], [(POPULAR_FIELD, top)] if popular else []),
        *_compare("norms", hashes["norms"], _standings(reference), _as_standing),
    ]
    for name, members in stored.rankings.items():
        found = [_as_ranked(member, name == "time") for member in members]
        if found != _ranking(name, reference, details):
            differences.append(f"ranking: the order of items by {name or 'popularity'} differs")
    if reference.sizes != (state.users, state.items, state.interactions):
        differences.append(
            f"state: the records hold {reference.sizes} users, items and interactions"
        )
    if reference.ratings_above_max != state.ratings_above_max:
        differences.append(f"state: {reference.ratings_above_max} ratings are above rating_max")
    return {
        "ok": not differences,
        "records": len(stored.records),
        "lists": {name: len(hashes[name]) for name in _LISTS},
        "differences": len(differences),
        "examples": differences[:_EXAMPLES],
    }


def _read(stream: Stream) -> _Stored:
    connection, keys = stream.connection, stream.keys
    hashes = {
        name: {
            field.decode(errors="replace"): value
            for field, value in whole(connection, getattr(keys, name)).items()
        }
        for name in ("details", "norms", *_LISTS, *_COUNTERS.values())
    }
    ranked: dict[str | None, str] = {by: keys.ranking_of(by) for by in (None, *OF_LIKES)}
    ranked["time"] = keys.latest
    rankings = {by: sorted(whole(connection, key, "ZSCAN")) for by, key in ranked.items()}
    records = Rows.joined(scan_records(connection, keys))
    return _Stored(stream.state(), records, hashes, rankings)


def _ranking(
    by: str | None, reference: Reference, details: dict[str, Details]
) -> list[tuple[bytes, str, float]]:
    """Each member's shelf, item and score."""
    if by == "time":
        times = {item: held.published for item, held in details.items() if not held.hidden}
        dated = sorted((-time, item.encode()) for item, time in times.items() if time is not None)
        scored = [(item.decode(), float(merit_of_time(-time))) for time, item in dated]
    else:
        scored = list(zip(*reference.popular(by), strict=True))
    ranked = [(on, item, score) for item, score in scored for on in shelves_of(details.get(item))]
    return sorted(ranked, key=lambda member: member[0] + b"\xff")


def _as_ranked(member: bytes, is_by_time: bool) -> tuple[bytes, str, float]:
    shelf, _, key = member.partition(b"\xff")
    item, merit = decode_sort_key(key)
    return shelf, item, merit if is_by_time else merit >> 32


def _compare_table(
    source: str, hashes: dict[str, dict[str, bytes]], reference: Reference
) -> Iterator[str]:
    yield from _compare(source, hashes[source], reference.neighbours(source))
    name, rows = _COUNTERS[source], reference.counters(source)
    expected = ((item, _by_id(dict(zip(*row, strict=True)))) for item, row in rows)
    yield from _compare(name, hashes[name], expected, lambda held: _by_id(decode_counters(held)))


def _by_id(counters: dict[str, float]) -> Ranked:
    return sorted(counters), [counters[item] for item in sorted(counters)]


def _standings(reference: Reference) -> Iterator[tuple[str, Ranked]]:
    return ((item, ([], fields)) for item, fields in reference.standings())


def _as_standing(stored: bytes) -> Ranked:
    return [], list(decode_standing(stored))


def _compare(
    name: str,
    stored: dict[str, bytes],
    expected: Iterable[tuple[str, Ranked]],
    decode: Callable[[bytes], Ranked] = list_columns,
) -> Iterator[str]:
    unexpected = set(stored)
    for owner, (members, scores) in expected:
        unexpected.discard(owner)
        try:
            found_members, found_scores = decode(stored[owner])
            pairs = zip(found_scores, scores, strict=True)
            if found_members != members:
                yield f"{name} of {owner!r}: has {found_members}, should have {members}"
            elif not all(math.isclose(found, due, rel_tol=TOLERANCE) for found, due in pairs):
                yield f"{name} of {owner!r}: has scores {found_scores}, should have {scores}"
        except KeyError:
            yield f"{name} of {owner!r}: is missing"
        except Exception:  # whatever the damage, it is a difference to report
            yield f"{name} of {owner!r}: cannot be read"
    yield from (f"{name} of {owner!r}: should not exist" for owner in sorted(unexpected))
