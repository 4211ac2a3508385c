"""How often each item was liked, lately and ever."""

from typing import NamedTuple

import numpy as np

from recstore.domain.meanings import Meaning
from recstore.domain.rows import Array
from recstore.domain.stamps import NO_TIME, PLACE_BITS
from recstore.domain.strength import CODES, Rules, judged
from recstore.model.arrays import Arena, cells_of
from recstore.model.graph import Graph, time_of_like
from recstore.model.jit import kernel

_SLACK = 1.25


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
        self._since, self._room = NO_TIME + 1, 0

    def popularity(self, records: Arena, graph: Graph, window: int) -> Popularity:
        recent = likers = self._likers(graph)
        if likers.sum() > window:
            newest = self.find(records, graph, window)
            recent = newest.counts_since(newest.time_at(window))
        return Popularity(recent, likers)

    def find(self, records: Arena, graph: Graph, count: int) -> Newest:
        while True:
            times, items = np.empty(self._room, np.int64), np.empty(self._room, np.int64)
            found = self._collect(records, graph, times, items)
            if found > self._room:
                self._room = int(_SLACK * found)
            elif found < count and self._since > NO_TIME + 1:
                self._since = NO_TIME + 1
            else:
                newest = Newest(times[:found], items[:found], self._likers(graph))
                self._since = max(self._since, newest.time_at(int(_SLACK * count)))
                self._room = 2 * int((newest.times >= self._since).sum()) + 1000
                return newest

    def _likers(self, graph: Graph) -> Array:
        if self._code is None:
            return graph.by_item.arena.size
        return graph.likers_by_meaning[:, self._code].astype(np.int64)

    def _collect(self, records: Arena, graph: Graph, times: Array, items: Array) -> int:
        """Counts them all, and lists as many as there is room for."""
        likes = graph.by_user.arena
        if self._code is None:
            return _collect(records, likes, self._since, times, items)
        wanted = _Wanted(self._code, graph.meanings.arena, graph.rules, self._since)
        is_open = np.zeros(len(graph.returners), np.bool_)
        return _collect_by_meaning(records, likes, wanted, is_open, times, items)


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
