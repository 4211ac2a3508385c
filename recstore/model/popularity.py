"""How often each item was liked, lately and ever."""

from typing import NamedTuple

import numpy as np

from recstore.domain.rows import Array
from recstore.domain.stamps import NO_TIME
from recstore.model.arrays import Arena, cells_of
from recstore.model.graph import Graph, time_of_like
from recstore.model.jit import kernel

_SLACK = 1.25


class Popularity(NamedTuple):
    """Both counts are 0 for a hidden item."""

    recent: Array
    ever: Array

    def best(self, limit: int, ranks: Array) -> Array:
        merit = (self.recent << 32) + self.ever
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
    """Remembers how far back it had to look, which spares reading every like."""

    def __init__(self) -> None:
        self._since, self._room = NO_TIME + 1, 0

    def find(self, records: Arena, graph: Graph, count: int) -> Newest:
        while True:
            times, items = np.empty(self._room, np.int64), np.empty(self._room, np.int64)
            found = _collect(records, graph.by_user.arena, self._since, times, items)
            if found > self._room:
                self._room = int(_SLACK * found)
            elif found < count and self._since > NO_TIME + 1:
                self._since = NO_TIME + 1
            else:
                newest = Newest(times[:found], items[:found], graph.by_item.arena.size)
                self._since = max(self._since, newest.time_at(int(_SLACK * count)))
                self._room = 2 * int((newest.times >= self._since).sum()) + 1000
                return newest


def count_popularity(
    records: Arena, graph: Graph, finder: NewestFinder, window: int, hidden: Array
) -> Popularity:
    recent = likers = graph.by_item.arena.size
    if likers.sum() > window:
        newest = finder.find(records, graph, window)
        recent = newest.counts_since(newest.time_at(window))
    return Popularity(np.where(hidden, 0, recent), np.where(hidden, 0, likers))


@kernel
def _collect(records: Arena, likes: Arena, since: int, times: Array, items: Array) -> int:
    """Counts them all, and lists as many as there is room for."""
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
