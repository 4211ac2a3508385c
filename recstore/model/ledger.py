"""The occurrences of every user's records, oldest first: the latest few of each kind."""

from operator import add
from typing import NamedTuple

import numpy as np

from recstore.domain.records import MAX_REPEATS
from recstore.domain.rows import Array
from recstore.domain.stamps import NO_STAMP, PROVISIONAL
from recstore.model.arrays import NOTHING, Arena, Ragged, cells_of, grown, runs
from recstore.model.jit import helper, inlined, kernel

RECORD = np.dtype([("stamp", "i8"), ("value", "f8"), ("item", "i4"), ("type", "i4")], align=True)
ANY = -1
_BEATEN = _EMPTY = -1
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


class Scope(NamedTuple):
    """Which records: those with a stamp from `since` to `until`, and of that item and type."""

    since: int
    until: int
    item: int = ANY
    type: int = ANY
    until_by_item: Array = NOTHING
    """If given, a further limit for each item."""


class Sizes(NamedTuple):
    """How many of each have a record."""

    users: int
    items: int
    pairs: int


class _Tallies(NamedTuple):
    holders: Array
    type_counts: Array
    is_met: Array
    """By item, and false between uses."""


class Ledger:
    def __init__(self) -> None:
        self.records = Ragged(RECORD)
        self.holders = np.zeros(0, np.int64)
        """For each item, how many users have a record of it."""
        self.type_counts = np.zeros(0, np.int64)
        self.sizes = Sizes(0, 0, 0)
        self._tallies = _Tallies(self.holders, self.type_counts, np.zeros(0, np.bool_))

    def grow(self, users: int, items: int, types: int) -> None:
        self.records.grow(users)
        self.holders = grown(self.holders, items)
        self.type_counts = grown(self.type_counts, types)
        self._tallies = _Tallies(self.holders, self.type_counts, np.zeros(items, np.bool_))

    def add(self, user: Array, records: Array) -> Array:
        """Merge in records that come in queue order. Returns their distinct users."""
        if len(user) > 1 and not _is_in_order(user, records):
            order = np.lexsort((records["stamp"], user))
            user, records = user[order], records.take(order)
        users, bounds = runs(user)
        longest = self.records.extend(users, bounds)
        slots, newness = np.empty(4 * longest, np.int64), np.empty(longest, np.int64)
        self._resize(
            _add(self.records.arena, users, bounds, records, slots, newness, self._tallies)
        )
        return users

    def latest_stamps(self, users: int) -> Array:
        """Of that many first users. One with no record comes before all others."""
        start, size, cells = self.records.arena
        stamps = np.full(users, NO_STAMP - 1)
        has_any = size[:users].nonzero()[0]
        stamps[has_any] = cells["stamp"][start[has_any] + size[has_any] - 1]
        return stamps

    def count(self, users: Array, scope: Scope) -> Array:
        """How many of each user's records are in the scope."""
        counts = np.zeros(len(users), np.int64)
        _count(self.records.arena, users, scope, counts)
        return counts

    def drop(self, users: Array, scope: Scope) -> None:
        self._resize(_drop(self.records.arena, users, scope, self._tallies))

    def _resize(self, change: tuple[int, int, int]) -> None:
        self.sizes = Sizes(*map(add, self.sizes, change))


@kernel
def _is_in_order(user: Array, records: Array) -> bool:
    is_in_order = True
    for at in range(1, len(user)):
        is_later = records[at].stamp >= records[at - 1].stamp
        is_in_order &= user[at] > user[at - 1] or (user[at] == user[at - 1] and is_later)
    return is_in_order


@kernel
def _add(
    arena: Arena,
    users: Array,
    bounds: Array,
    incoming: Array,
    slots: Array,
    newness: Array,
    tallies: _Tallies,
) -> tuple[int, int, int]:
    change = _tally(arena, users, -1, tallies, (0, 0, 0))
    _merge(arena, users, bounds, incoming, slots, newness)
    return _tally(arena, users, 1, tallies, change)


@helper
def _merge(
    arena: Arena,
    users: Array,
    bounds: Array,
    incoming: Array,
    slots: Array,
    newness: Array,
) -> None:
    """Merge from the newest end, so that the first met of each kind are those to keep."""
    for run in range(len(users)):
        user, new = users[run], bounds[run + 1] - 1
        old = arena.size[user] - 1
        arena.size[user] += bounds[run + 1] - bounds[run]
        row = cells_of(arena, user)
        mask = _clear_slots(slots, len(row))
        for at in range(len(row) - 1, -1, -1):
            if new >= bounds[run] and (old < 0 or incoming[new].stamp >= row[old].stamp):
                row[at] = incoming[new]
                new -= 1
            else:
                row[at] = row[old]
                old -= 1
            record, slot = row[at], _slot_of(row, at, slots, mask)
            later = slots[slot]
            if later != _EMPTY and row[later].stamp == record.stamp:
                # The same event. Of two given values the larger wins; with no time, the later row.
                if record.stamp != NO_STAMP and record.value > row[later].value:
                    row[later].value = record.value
                record.item = _BEATEN
            elif later != _EMPTY and (newness[later] == MAX_REPEATS or record.stamp & PROVISIONAL):
                # A provisional one cannot be told from its own retry, so any later one replaces it.
                record.item = _BEATEN
            else:
                slots[slot], newness[at] = at, 1 if later == _EMPTY else newness[later] + 1
        size = 0
        for at in range(len(row)):
            if row[at].item != _BEATEN:
                row[size] = row[at]
                size += 1
        arena.size[user] = size


@helper
def fill_newness(row: Array, slots: Array, newness: Array) -> None:
    """1 for the newest occurrence of each kind, 2 for the one before it, and so on."""
    mask = _clear_slots(slots, len(row))
    for at in range(len(row) - 1, -1, -1):
        slot = _slot_of(row, at, slots, mask)
        slots[slot], newness[at] = at, 1 if slots[slot] == _EMPTY else newness[slots[slot]] + 1


@helper
def _clear_slots(slots: Array, records: int) -> int:
    """Empty a hash table that this many records fill to half at most. Returns its mask."""
    size = 2
    while size < 2 * records:
        size *= 2
    for slot in range(size):
        slots[slot] = _EMPTY
    return size - 1


@helper
def _slot_of(row: Array, at: int, slots: Array, mask: int) -> int:
    """The slot that points to a record of the same kind, or the empty one where it would."""
    record = row[at]
    kind = (np.uint64(record.item) << np.uint64(32)) + np.uint64(record.type)
    mixed = kind * _GOLDEN_RATIO
    slot = int(np.int64((mixed ^ (mixed >> np.uint64(32))) * _GOLDEN_RATIO >> np.uint64(32))) & mask
    while slots[slot] != _EMPTY:
        other = row[slots[slot]]
        is_alike = other.item == record.item and other.type == record.type
        if is_alike and np.isnan(other.value) == np.isnan(record.value):
            break
        slot = (slot + 1) & mask
    return slot


@helper
def _is_in(scope: Scope, stamp: int, item: int, event_type: int) -> bool:
    return bool(
        scope.since <= stamp <= scope.until
        and (scope.item == ANY or scope.item == item)
        and (scope.type == ANY or scope.type == event_type)
        and (not len(scope.until_by_item) or stamp <= scope.until_by_item[item])
    )


@kernel
def _count(arena: Arena, users: Array, scope: Scope, counts: Array) -> None:
    for position in range(len(users)):
        for record in cells_of(arena, users[position]):
            if record.stamp > scope.until:
                break
            counts[position] += _is_in(scope, record.stamp, record.item, record.type)


@kernel
def _drop(arena: Arena, users: Array, scope: Scope, tallies: _Tallies) -> tuple[int, int, int]:
    change = _tally(arena, users, -1, tallies, (0, 0, 0))
    for user in users:
        row, size = cells_of(arena, user), 0
        for record in row:
            if not _is_in(scope, record.stamp, record.item, record.type):
                row[size] = record
                size += 1
        arena.size[user] = size
    return _tally(arena, users, 1, tallies, change)


@inlined
def _tally(
    arena: Arena, users: Array, sign: int, tallies: _Tallies, change: tuple[int, int, int]
) -> tuple[int, int, int]:
    """Count these users in or out. Returns the change of the `Sizes` so far."""
    (holders, type_counts, is_met), (present, items, pairs) = tallies, change
    for user in users:
        row = cells_of(arena, user)
        present += sign * (len(row) > 0)
        for record in row:
            type_counts[record.type] += sign
            if not is_met[record.item]:
                is_met[record.item] = True
                items -= holders[record.item] > 0
                holders[record.item] += sign
                items += holders[record.item] > 0
                pairs += sign
        for record in row:
            is_met[record.item] = False
    return present, items, pairs
