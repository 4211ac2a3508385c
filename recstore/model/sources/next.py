"""What people take after an item: pairs of likes that are a few steps apart in one history."""

from typing import NamedTuple

import numpy as np

from recstore.domain.rows import Array
from recstore.domain.settings import Settings
from recstore.domain.stamps import NO_STAMP
from recstore.model.arrays import Arena, Ragged, cells_of, prefetch_walk
from recstore.model.graph import stamp_of_like
from recstore.model.jit import helper, implements, kernel
from recstore.model.sources.base import Batch, Context, Marks, Source
from recstore.model.sources.counters import NO_SLOT, Dense, Tally, tally_likers
from recstore.model.tags import Tags

# A like's step is how many of the user's likes are earlier. Those with no time have none.
_STEP = np.dtype([("item", "u4"), ("step", "i4")], align=True)
_UNIT = 1 / 1024  # sums of its multiples are exact in a float, so they can be taken apart again
_FAR = 2**40


class _Paths(NamedTuple):
    by_item: Arena
    by_user: Arena
    """Oldest first."""
    window: int
    weights: Array
    """For each distance from minus the window to the window."""


class _Scratch(NamedTuple):
    """For one user at a time. Those by item are all zero between uses."""

    old_step: Array
    new_step: Array
    """By item, and counted from 1."""
    has_moved: Array
    path: Array


class Next(Source):
    is_symmetric = by_strength = False
    dense_bytes_per_like, least_dense_bytes = 6, 38_000_000

    def __init__(
        self, by_item: Ragged, by_user: Ragged, tags: Tags, settings: Settings, asymmetry: float
    ) -> None:
        super().__init__(by_item, by_user, tags, settings, asymmetry)
        self._paths = Ragged(_STEP)
        distance = np.arange(-settings.next_window, settings.next_window + 1)
        weights = np.maximum(1.0, abs(distance)) ** -settings.next_decay
        weights[distance < 0] *= settings.next_backward
        self._weights = _UNIT * np.maximum(1, np.round(weights / _UNIT))

    def grow(self) -> None:
        super().grow()
        self._paths.grow(len(self._by_user.arena.size))
        items = len(self.rows.size)
        old_step, new_step = np.zeros((2, items), np.int64)
        self._tracing = _Scratch(
            old_step, new_step, np.zeros(items, np.bool_), np.empty(items, _STEP)
        )

    def _start(self, context: Context) -> None:
        likes = self._by_user.arena
        self._paths.reserve(np.arange(len(likes.size)), likes.size)
        _trace_all(context.records, likes, self._paths.arena)

    def _absorb(self, batch: Batch, context: Context) -> None:
        likes, users, dense = self._by_user.arena, batch.users, self._heavy.dense
        self._paths.reserve(users, likes.size[users])
        _absorb(self._walk(), dense, context.records, likes, users, self._marks, self._tracing)

    def _walk(self) -> _Paths:
        window = self._settings.next_window
        return _Paths(self._by_item.arena, self._paths.arena, window, self._weights)


@implements(tally_likers, _Paths)
def _tally_likers(walk: _Paths, item: int, tally: Tally, members: Array) -> np.uint64:
    count, likers = np.uint64(0), cells_of(walk.by_item, item)
    for number, liker in enumerate(likers):
        prefetch_walk(walk.by_user, likers, number)
        path = cells_of(walk.by_user, liker.other)
        at = 0
        while at < len(path) and path[at].item != item:
            at += 1
        if at == len(path):
            continue
        first, end = _within_reach(path, at, walk.window)
        for other in path[first:end]:
            distance = other.step - path[at].step
            if len(members):
                members[count] = other.item
                count += np.uint64(tally.sums[other.item] == 0)
            tally.sums[other.item] += walk.weights[walk.window + distance]
            tally.mirror_sums[other.item] += walk.weights[walk.window - distance]
            if len(tally.common):
                tally.common[other.item] += 1
    return count


@helper
def _within_reach(path: Array, at: int, window: int) -> tuple[int, int]:
    first, end, step = at, at + 1, path[at].step
    while first > 0 and step - path[first - 1].step <= window:
        first -= 1
    while end < len(path) and path[end].step - step <= window:
        end += 1
    return first, end


@helper
def _trace(history: Array, likes: Array, path: Array) -> int:
    """Write a user's path, and return its length."""
    size, step, latest = 0, 0, NO_STAMP
    for like in likes[::-1]:
        stamp = stamp_of_like(history, like)
        if stamp != NO_STAMP:
            step, latest = step if stamp == latest else size, stamp
            path[size].item, path[size].step = like.other, step
            size += 1
    return size


@kernel
def _trace_all(records: Arena, likes: Arena, paths: Arena) -> None:
    for user in range(len(likes.size)):
        room = paths.cells[paths.start[user] :]
        paths.size[user] = _trace(cells_of(records, user), cells_of(likes, user), room)


@kernel
def _absorb(
    walk: _Paths,
    dense: Dense,
    records: Arena,
    likes: Arena,
    users: Array,
    marks: Marks,
    scratch: _Scratch,
) -> None:
    """Compare each user's old path with the new, and exchange the pairs of those that moved."""
    paths = walk.by_user
    for user in users:
        old = cells_of(paths, user)
        new = scratch.path[: _trace(cells_of(records, user), cells_of(likes, user), scratch.path)]
        for like in old:
            scratch.old_step[like.item] = like.step + 1
        for like in new:
            scratch.new_step[like.item] = like.step + 1
        for path in (old, new):
            _mark_moved(path, walk.window, scratch)
        for path, sign in ((old, -1), (new, 1)):
            _count_pairs(walk, dense, path, sign, scratch.has_moved, marks)
        for path in (old, new):
            for like in path:
                scratch.old_step[like.item] = scratch.new_step[like.item] = 0
                scratch.has_moved[like.item] = False
        for at, like in enumerate(new):
            paths.cells[paths.start[user] + at] = like
        paths.size[user] = len(new)


@helper
def _mark_moved(path: Array, window: int, scratch: _Scratch) -> None:
    """Those that came or went, and the later of any two in reach whose steps shifted unequally.

    So a like at the end moves alone, and one in the middle takes a window's length with it.
    """
    shift, previous, last_of_other_shift = 0, -_FAR, -_FAR
    for like in path:
        old, new = scratch.old_step[like.item], scratch.new_step[like.item]
        if old and new:
            if new - old != shift:
                shift, last_of_other_shift = new - old, previous
            previous = like.step
        if not (old and new) or like.step - last_of_other_shift <= window:
            scratch.has_moved[like.item] = True


@helper
def _count_pairs(
    walk: _Paths, dense: Dense, path: Array, sign: int, has_moved: Array, marks: Marks
) -> None:
    for at, like in enumerate(path):
        if not has_moved[like.item]:
            continue
        marks.changed[like.item] = True
        first, end = _within_reach(path, at, walk.window)
        for other in path[first:end]:
            distance = other.step - like.step
            marks.exposed[other.item] |= sign < 0
            _count_pair(walk, dense, like.item, other.item, distance, sign)
            if not has_moved[other.item]:
                _count_pair(walk, dense, other.item, like.item, -distance, sign)


@helper
def _count_pair(
    walk: _Paths, dense: Dense, item: int, other: int, distance: int, sign: int
) -> None:
    slot = dense.slot[item]
    if slot != NO_SLOT:
        dense.sums[slot, other] += sign * walk.weights[walk.window + distance]
        dense.mirror_sums[slot, other] += sign * walk.weights[walk.window - distance]
        if dense.common.shape[1]:
            dense.common[slot, other] += sign
