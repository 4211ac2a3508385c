"""A record is a user's events of one kind: one item, one type, and all with a value or none."""

from collections import Counter
from collections.abc import Sequence
from math import isnan
from typing import NamedTuple

from recstore.domain.fields import Fields
from recstore.domain.stamps import NO_STAMP, time_of

MAX_REPEATS = 32
"""How many occurrences of a record are kept: the newest."""


class Occurrence(NamedTuple):
    item: str
    type: str
    value: float
    """NaN for none."""
    stamp: int


class Record(Fields):
    item: str
    type: str
    value: float | None
    time: float | None
    """Of the latest occurrence, as is the value. Unix seconds, or None for a file row with none."""
    count: int


def newness_of(occurrences: Sequence[Occurrence]) -> list[int]:
    """For each, oldest first: 1 for the newest of its kind, 2 for the one before, and so on."""
    if len({each.item for each in occurrences}) == len(occurrences):
        return [1] * len(occurrences)
    met, newness = Counter[tuple[str, str, bool]](), []
    for item, event_type, value, _ in reversed(occurrences):
        met[kind := (item, event_type, isnan(value))] += 1
        newness.append(met[kind])
    return newness[::-1]


def records_of(occurrences: Sequence[Occurrence]) -> list[Record]:
    """Newest first, from occurrences that come oldest first."""
    kinds: dict[tuple[str, str, bool], list[Occurrence]] = {}
    for each in reversed(occurrences):
        kinds.setdefault((each.item, each.type, isnan(each.value)), []).append(each)
    return [
        Record(
            item=item,
            type=event_type,
            value=None if isnan(value) else value,
            time=None if stamp == NO_STAMP else time_of(stamp) / 1000,
            count=1 + len(earlier),
        )
        for (item, event_type, value, stamp), *earlier in kinds.values()
    ]
