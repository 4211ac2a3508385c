"""A table's counters. A row is derived from the likes; only heavy items keep theirs.

Pairs grow with the square of a history, so storing them all is not an option. Row i holds each
c(i,j), and its mirror each c(j,i).
"""

from typing import Any, NamedTuple

import numpy as np

from recstore.domain.rows import Array
from recstore.model.arrays import Arena, cells_of
from recstore.model.jit import helper, inlined, kernel
from recstore.model.ranking import Scratch, floor_of_best
from recstore.model.tags import TagLinks

NO_SLOT = -1
ROUNDING_MARGIN = 1 + 1e-6
_BLOCK = 32
_ITEMS_SWEPT_PER_LIKER = 150  # beyond this, listing the items that were met is cheaper
_KEPT_PER_WANTED = 4
_HEAVY_PASSES = 0.5  # a step through the graph costs several steps along a dense row


class Tally(NamedTuple):
    """Where one item's counters are summed."""

    sums: Array
    mirror_sums: Array
    common: Array
    """How many users stand behind each. It is empty unless `min_common` needs it."""


def tally_likers(walk: Any, item: int, tally: Tally, members: Array) -> np.uint64:
    """Add up what the item's likers contribute. Each source implements it for its own `walk`.

    Unless `members` is empty, lists there the items whose sum was 0, and returns how many.
    """
    raise NotImplementedError


class Dense(NamedTuple):
    slot: Array
    """Each heavy item's row in the other arrays, which are those of a `Tally`."""
    sums: Array
    mirror_sums: Array
    common: Array


class Counters(NamedTuple):
    walk: Any
    dense: Dense
    min_common: int
    tags: TagLinks
    tag_strength: Array
    """How strongly a tag likes each item."""


class Sieve(NamedTuple):
    """Lets through the counters that may matter to an item's own list, or to the other's."""

    least_key: float
    divisor: Array
    cap: float
    """Times the mirrored counter, this is at least the item's key in the other's list. Or NaN."""
    bound_key: Array
    wanted: int
    """If not 0, only that many with the best keys matter."""


class HeavyRows:
    """Hands out dense rows, within a memory budget, to the items that cost most to derive."""

    def __init__(self, capacity: int, budget: int, is_symmetric: bool, min_common: int) -> None:
        self._sides, common = 1 if is_symmetric else 2, capacity if min_common > 1 else 0
        slots = min(capacity, budget // max(1, 8 * self._sides * capacity + 4 * common))
        sums = np.zeros((self._sides, slots, capacity))
        slot = np.full(capacity, NO_SLOT, np.int64)
        self.dense = Dense(slot, sums[0], sums[-1], np.zeros((slots, common), np.int32))
        self._used = 0

    def admit(self, items: Array, by_item: Arena, history_sizes: Array) -> Array:
        """Give slots to those of the items that deserve one. The caller must fill them."""
        slot, free = self.dense.slot, len(self.dense.sums) - self._used
        if not free:
            return items[:0]
        cost, least = np.zeros(len(items), np.int64), _HEAVY_PASSES * self._sides * len(slot)
        if _measure_cost(by_item, history_sizes, items, slot, cost) <= least:
            return items[:0]
        heavy = (cost > least).nonzero()[0]
        items = items[heavy[(-cost[heavy]).argsort()[:free]]]
        slot[items] = np.arange(self._used, self._used + len(items))
        self._used += len(items)
        return items


@kernel
def _measure_cost(by_item: Arena, sizes: Array, items: Array, slot: Array, cost: Array) -> int:
    """Of the items with no slot. Returns the highest."""
    highest = 0
    for at, item in enumerate(items):
        if slot[item] == NO_SLOT:
            for liker in cells_of(by_item, item):
                cost[at] += sizes[liker.other]
            highest = max(highest, cost[at])
    return highest


@inlined
def _tally_of(counters: Counters, item: int, scratch: Scratch) -> Tally:
    dense, slot = counters.dense, counters.dense.slot[item]
    if slot != NO_SLOT:
        return Tally(dense.sums[slot], dense.mirror_sums[slot], dense.common[slot])
    return Tally(scratch.sums, scratch.mirror_sums, scratch.common[: dense.common.shape[1]])


@kernel
def store_rows(
    counters: Counters, items: Array, heavy: Array, scratch: Scratch, lane: int, lanes: int
) -> None:
    """Derive the items' rows afresh into their own dense rows and into the columns of `heavy`."""
    dense = counters.dense
    for at in range(lane, len(items), lanes):
        item = items[at]
        tally = _tally_of(counters, item, scratch)
        if dense.slot[item] != NO_SLOT:
            _clear(tally)
        tally_likers(counters.walk, item, tally, scratch.members[:0])
        for other in heavy:
            slot = dense.slot[other]
            dense.sums[slot, item] = tally.mirror_sums[other]
            dense.mirror_sums[slot, item] = tally.sums[other]
            if len(tally.common):
                dense.common[slot, item] = tally.common[other]
        if dense.slot[item] == NO_SLOT:
            _clear(tally)


@helper
def _clear(tally: Tally) -> None:
    for sums in (tally.sums, tally.mirror_sums):
        for at in range(len(sums)):
            sums[at] = 0.0
    for at in range(len(tally.common)):
        tally.common[at] = 0


@helper
def load_row(counters: Counters, item: int, sieve: Sieve, scratch: Scratch) -> int:
    """List those of the item's counters that pass the sieve, in `members` and the `values`."""
    tally, members, kept = _tally_of(counters, item, scratch), scratch.members, 0
    is_plain = not counters.tags.mass[item] and counters.min_common == 1
    is_stored = counters.dense.slot[item] != NO_SLOT
    if is_stored or _ITEMS_SWEPT_PER_LIKER * counters.walk.by_item.size[item] > len(tally.sums):
        if not is_stored:
            tally_likers(counters.walk, item, tally, members[:0])
        _tally_tags(counters, item, scratch, tally, np.uint64(0))
        kept = _sweep(counters, item, tally, sieve, scratch, is_plain)
        if not is_stored:
            _clear(tally)
        return kept

    tally.sums[item] = 1.0  # not zero, so the item is never listed as its own neighbour
    count = tally_likers(counters.walk, item, tally, members)
    count = _tally_tags(counters, item, scratch, tally, count)
    members[count] = item  # only to be cleared
    least, room = sieve.least_key, _KEPT_PER_WANTED * sieve.wanted
    for other in members[: np.int64(count) + 1]:
        counter, mirrored = tally.sums[other], tally.mirror_sums[other]
        if not is_plain:
            counter, mirrored = _adjusted(counters, other, tally, scratch.extra)
            scratch.common[other] = 0
        tally.sums[other] = tally.mirror_sums[other] = 0.0
        if _passes(sieve, least, other, counter, mirrored) and other != item:
            kept = _keep(scratch, kept, other, counter, mirrored)
            if kept == room:
                kept, least, room = _tighten(sieve, scratch, kept)
    return kept


@helper
def _sweep(
    counters: Counters, item: int, tally: Tally, sieve: Sieve, scratch: Scratch, is_plain: bool
) -> int:
    """Goes along a whole row. A block is first tested as one, which takes vector instructions."""
    kept, least, room = 0, sieve.least_key, _KEPT_PER_WANTED * sieve.wanted
    for first in range(0, len(sieve.divisor), _BLOCK):
        start, end = np.uint64(first), np.uint64(min(first + _BLOCK, len(sieve.divisor)))
        is_any = False
        for other in range(start, end):
            is_any |= _passes(sieve, least, other, tally.sums[other], tally.mirror_sums[other])
        for other in range(start, start if is_plain else end):
            is_any |= scratch.extra[other] > 0
        for other in range(start, end if is_any else start):
            counter, mirrored = tally.sums[other], tally.mirror_sums[other]
            if not is_plain:
                counter, mirrored = _adjusted(counters, other, tally, scratch.extra)
            if _passes(sieve, least, other, counter, mirrored) and other != item:
                kept = _keep(scratch, kept, other, counter, mirrored)
                if kept == room:
                    kept, least, room = _tighten(sieve, scratch, kept)
    return kept


@helper
def _tighten(sieve: Sieve, scratch: Scratch, count: int) -> tuple[int, float, int]:
    """Keeps those that may be among the wanted. Returns how many, their least key, and a limit."""
    for at in range(count):
        scratch.keys[at] = scratch.values[at] / sieve.divisor[scratch.members[at]]
    least, kept = floor_of_best(scratch, count, sieve.wanted) / ROUNDING_MARGIN, 0
    for at in range(count):
        if scratch.keys[at] >= least:
            kept = _keep(
                scratch, kept, scratch.members[at], scratch.values[at], scratch.mirror_values[at]
            )
    return kept, least, _KEPT_PER_WANTED * kept


@helper
def _tally_tags(
    counters: Counters, item: int, scratch: Scratch, tally: Tally, count: np.uint64
) -> np.uint64:
    """Sum shared tags in `extra`, and list the items that no liker has led to."""
    tags, extra = counters.tags, scratch.extra
    for tag in cells_of(tags.by_item, item):
        weight = tags.weight[tag.other] * counters.tag_strength[item]
        if weight:
            for mate in cells_of(tags.by_tag, tag.other):
                scratch.members[count] = mate.other
                count += np.uint64(extra[mate.other] == 0 and tally.sums[mate.other] == 0)
                extra[mate.other] += weight
    return count


@inlined
def _adjusted(counters: Counters, other: Any, tally: Tally, extra: Array) -> tuple[float, float]:
    """Too few users count as none, but tags count regardless. Clears `extra`."""
    by_tags, extra[other] = extra[other] * counters.tag_strength[other], 0.0
    if counters.min_common > 1 and tally.common[other] < counters.min_common:
        return by_tags, by_tags
    return tally.sums[other] + by_tags, tally.mirror_sums[other] + by_tags


@inlined
def _passes(sieve: Sieve, least: float, other: Any, counter: float, mirrored: float) -> bool:
    is_near = counter >= least * sieve.divisor[other]
    return bool((counter > 0) & (is_near | (mirrored * sieve.cap >= sieve.bound_key[other])))


@inlined
def _keep(scratch: Scratch, kept: int, other: Any, counter: float, mirrored: float) -> int:
    scratch.members[kept] = other
    scratch.values[kept], scratch.mirror_values[kept] = counter, mirrored
    return kept + 1
