"""Which records a log of events must leave, by following each event through the rest of the log.

It shares no rule with recstore: it keeps no tombstones, no clock and no state between events. Every
given time must be earlier than the time of queueing. `{"time": None}` is a file row that has none.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

Event = Mapping[str, Any]
Moment = tuple[int, float]
_UNTIMED_ROW, _GIVEN, _QUEUED = range(3)
_CAP = 32
_REMOVALS = {"remove": ("user", "item", "type"), "forget_user": ("user",), "delete_item": ("item",)}


class Kept(NamedTuple):
    item: str
    type: str
    value: float | None
    time: float | str | None
    """The given time, or "queued"."""
    times_seen: int = 1


def occurrences(log: Sequence[Event]) -> dict[str, list[Kept]]:
    """Each user's distinct events that are left, oldest first."""
    distinct: dict[tuple[Any, ...], tuple[Any, ...]] = {}
    for index, event in enumerate(log):
        is_stored = event.get("op", "add") == "add" and _type(event) != "impression"
        if is_stored and (fate := _follow(log, index)):
            user, arrivals = fate
            moment, value, kind = _moment(log, index), event.get("value"), _type(event)
            merit = (moment, (value or 0) if moment[0] == _GIVEN else 0, arrivals)
            kept = Kept(event["item"], kind, value, event.get("time", "queued"))
            key = (user, kept.item, kind, value is None, moment)
            if key not in distinct or merit > distinct[key][0]:
                distinct[key] = (merit, kept)
    found: dict[str, list[Kept]] = {}
    for (user, *_), (_, kept) in sorted(distinct.items(), key=lambda pair: pair[1][0]):
        found.setdefault(user, []).append(kept)
    return found


def histories(log: Sequence[Event]) -> dict[str, list[Kept]]:
    """Each user's records, oldest first. Those with the same moment are in no particular order."""
    found = {}
    for user, events in occurrences(log).items():
        records: dict[tuple[Any, ...], Kept] = {}
        for event in events:
            earlier = records.pop(kind := (event.item, event.type, event.value is None), None)
            count = min(earlier.times_seen + 1, _CAP) if earlier else 1
            records[kind] = event._replace(times_seen=count)
        found[user] = list(records.values())
    return found


def _follow(log: Sequence[Event], index: int) -> tuple[str, list[int]] | None:
    """Who holds the event in the end, and when it changed hands, latest first."""
    record, moment = {**log[index], "type": _type(log[index])}, _moment(log, index)

    def is_removed_by(others: range) -> bool:
        return any(_removes(log[n], record) and moment <= _moment(log, n) for n in others)

    was_merged_away = any(_is_merge_of(event, record["user"]) for event in log[:index])
    if was_merged_away and moment[0] != _QUEUED:
        return None
    arrivals = [index]
    for later in range(index + 1, len(log)):
        if _is_merge_of(log[later], record["user"]):
            if is_removed_by(range(later)):
                return None
            record["user"] = log[later]["into"]
            arrivals.insert(0, later)
    return None if is_removed_by(range(len(log))) else (record["user"], arrivals)


def _moment(log: Sequence[Event], index: int) -> Moment:
    if "time" not in log[index]:
        return _QUEUED, index
    return (_UNTIMED_ROW, 0) if log[index]["time"] is None else (_GIVEN, log[index]["time"])


def _type(event: Event) -> str:
    return event.get("type") or "view"


def _is_merge_of(event: Event, user: str) -> bool:
    return event.get("op") == "merge_user" and event["user"] == user


def _removes(event: Event, record: Event) -> bool:
    scope = _REMOVALS.get(event.get("op", "add"))
    return bool(scope) and all(event.get(name) in (None, record[name]) for name in scope or ())


def agrees(
    history: Sequence[Mapping[str, Any]], expected: Sequence[Kept], queued_from: float
) -> bool:
    """For what `Client.history` gives. Times from `queued_from` on must come in queue order."""
    found = [
        Kept(item, kind, value, "queued" if time and time >= queued_from else time, count)
        for item, kind, value, time, count in (record.values() for record in reversed(history))
    ]
    queued = [[kept for kept in each if kept.time == "queued"] for each in (found, expected)]
    return sorted(found, key=repr) == sorted(expected, key=repr) and queued[0] == queued[1]
