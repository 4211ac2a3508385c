"""How often each item was liked, lately and ever."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from recstore.domain.meanings import Meaning
from recstore.domain.rows import Array
from recstore.domain.stamps import NO_TIME, PLACE_BITS, time_of
from recstore.domain.strength import CODES, Rules, judged
from recstore.model.arrays import Arena, cells_of
from recstore.model.graph import Graph, time_of_like
from recstore.model.jit import kernel

_SLACK = 1.25
_SAMPLED_RECORDS = 20_000
_EVER = NO_TIME + 1


class Popularity(NamedTuple):
    recent: Array
    ever: Array

    def merits(self) -> Array:
        merits: Array = (self.recent << 32) + self.ever
        return merits

    def best(self, limit: int, ranks: Array, hidden: Array) -> Array:
        merit = np.where(hidden, 0, self.merits())
        items = merit.nonzero()[0]
        if len(items) > limit:
            items = items[merit[items] >= np.partition(merit[items], -limit)[-limit]]
        return items[np.lexsort((ranks[items], -merit[items]))[:limit]]


class Newest(NamedTuple):
    """Some number of the newest likes at least, or else all that have a time."""

    times: Array
    items: Array
    likers: Array
    """By item, of all likes."""

    def time_at(self, place: int) -> int:
        """Of the like at that place from the newest, which is 1."""
        if place > len(self.times):
            return NO_TIME
        return int(np.partition(self.times, -place)[-place])

    def counts_since(self, time: int) -> Array:
        if time == NO_TIME:
            return self.likers
        return np.bincount(self.items[self.times >= time], minlength=len(self.likers))


class NewestFinder:
    """Remembers how far back it had to look, which spares reading every like.

    With a meaning, only likes that have it count, each at the time of its latest such event.
    """

    def __init__(self, meaning: Meaning | None = None) -> None:
        self._code = None if meaning is None else CODES[meaning]
        self._since, self._room = _EVER, 0

    def popularity(self, records: Arena, graph: Graph, window: int) -> Popularity:
        recent = likers = self._likers(graph)
        if likers.sum() > window:
            newest = self.find(records, graph, window)
            recent = newest.counts_since(newest.time_at(window))
        return Popularity(recent, likers)

    def find(self, records: Arena, graph: Graph, count: int) -> Newest:
        found, times, items = self._collect(records, graph)
        if found > self._room or (found < count and self._since > _EVER):
            for since in _ever_earlier(records, count):
                self._since = since
                found, times, items = self._collect(records, graph)
                if found >= count:
                    break
        if found > self._room:
            self._room = found
            found, times, items = self._collect(records, graph)
        newest = Newest(times[:found], items[:found], self._likers(graph))
        self._since = max(self._since, newest.time_at(int(_SLACK * count)))
        self._room = 3 * int((newest.times >= self._since).sum()) + 1000
        return newest

    def _likers(self, graph: Graph) -> Array:
        if self._code is None:
            return graph.by_item.arena.size
        return graph.likers_by_meaning[:, self._code].astype(np.int64)

    def _collect(self, records: Arena, graph: Graph) -> tuple[int, Array, Array]:
        """Counts them all, and lists the times and items of as many as there is room for."""
        likes, (times, items) = graph.by_user.arena, np.empty((2, self._room), np.int64)
        if self._code is None:
            return _collect(records, likes, self._since, times, items), times, items
        wanted = _Wanted(self._code, graph.meanings.arena, graph.rules, self._since)
        is_open = np.zeros(len(graph.returners), np.bool_)
        return _collect_by_meaning(records, likes, wanted, is_open, times, items), times, items


def _ever_earlier(records: Arena, count: int) -> Iterator[int]:
    """Times since which a sample shows twice that many records, then eight times, and so on."""
    ends = records.size.cumsum()
    step = 1 + ends[-1] // _SAMPLED_RECORDS
    places = np.arange(0, ends[-1], step)
    user = ends.searchsorted(places, "right")
    cells = records.start[user] + records.size[user] - (ends[user] - places)
    times, place = np.sort(time_of(records.cells["stamp"][cells])), 2 * count // step + 1
    while place < len(times) and times[-place] > _EVER:
        yield int(times[-place])
        place *= 4
    yield _EVER


class _Wanted(NamedTuple):
    code: int
    meanings: Arena
    rules: Rules
    since: int


@kernel
def _collect(records: Arena, likes: Arena, since: int, times: Array, items: Array) -> int:
    found = 0
    for user in range(len(likes.size)):
        history = cells_of(records, user)
        for like in cells_of(likes, user):
            time = time_of_like(history, like)
            if time < since:
                break
            if found < len(times):
                times[found], items[found] = time, like.other
            found += 1
    return found


@kernel
def _collect_by_meaning(
    records: Arena, likes: Arena, wanted: _Wanted, is_open: Array, times: Array, items: Array
) -> int:
    found = 0
    for user in range(len(likes.size)):
        history, row, lately = cells_of(records, user), cells_of(likes, user), 0
        while lately < len(row) and time_of_like(history, row[lately]) >= wanted.since:
            bits = cells_of(wanted.meanings, user)[lately]
            is_open[row[lately].other] = bits >> wanted.code & 1
            lately += 1
        if not lately:
            continue
        for record in history[::-1]:
            if record.stamp >> PLACE_BITS < wanted.since:
                break
            if is_open[record.item] and judged(record, 1, wanted.rules)[0] == wanted.code:
                if found < len(times):
                    times[found], items[found] = record.stamp >> PLACE_BITS, record.item
                found, is_open[record.item] = found + 1, False
        for like in row[:lately]:
            is_open[like.other] = False
    return found
