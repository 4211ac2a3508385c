"""Items that the same users like: a cosine. With the graph's sides swapped it is user-user."""

from typing import NamedTuple

import numpy as np

from recstore.domain.rows import Array
from recstore.model.arrays import Arena, cells_of, grown, prefetch_walk, runs, take_marked
from recstore.model.graph import Changes
from recstore.model.jit import helper, implements, kernel, prefetch
from recstore.model.ranking import Scratch
from recstore.model.sources.base import Batch, Context, Marks, Source
from recstore.model.sources.candidates import Candidates, place
from recstore.model.sources.counters import NO_SLOT, Dense, Tally, store_rows, tally_likers

_LIKES_AHEAD = 8


class _Likes(NamedTuple):
    by_item: Arena
    by_user: Arena
    user_weight: Array


class _Traces(NamedTuple):
    """What a batch leaves to be done, all zero between batches."""

    lowered: Array
    """By item: one of its strengths fell."""
    weight_lost: Array
    """By user, where a history has doubled."""
    change_of: Array
    """By item, for one user at a time."""


class Similar(Source):
    is_symmetric = by_strength = True
    dense_bytes_per_like, least_dense_bytes = 14, 128_000_000
    _user_weight = np.zeros(0)

    def grow(self) -> None:
        super().grow()
        items, users = len(self.rows.size), len(self._by_user.arena.size)
        self._user_weight = grown(self._user_weight, users, fill=1)
        self._traces = _Traces(
            np.zeros(items, np.bool_), np.zeros(users), np.zeros(items, np.int64)
        )

    def _start(self, context: Context) -> None:
        _weigh_users(self._walk(), self._settings.damping)

    def _absorb(self, batch: Batch, context: Context) -> None:
        walk, dense, marks, traces = self._walk(), self._heavy.dense, self._marks, self._traces
        users, bounds = runs(batch.changes.user)
        has_fallen, has_doubled = _absorb(
            walk, dense, batch.changes, bounds, self._settings.damping, marks, traces
        )
        if has_doubled:
            _lighten(walk, users, traces, self.rows, marks, context.ranks, self._scratch[0])
        if has_fallen:
            # On one thread, since one item's column crosses another's row.
            lowered, heavy = take_marked(traces.lowered), (dense.slot != NO_SLOT).nonzero()[0]
            store_rows(self._counters(), lowered, heavy, self._scratch[0], 0, 1)

    def _walk(self) -> _Likes:
        return _Likes(self._by_item.arena, self._by_user.arena, self._user_weight)


@implements(tally_likers, _Likes)
def _tally_likers(walk: _Likes, item: int, tally: Tally, members: Array) -> np.uint64:
    count, sums, likers = np.uint64(0), tally.sums, cells_of(walk.by_item, item)
    for at, liker in enumerate(likers):
        prefetch_walk(walk.by_user, likers, at)
        likes = cells_of(walk.by_user, liker.other)
        factor = walk.user_weight[liker.other] * liker.strength
        if len(members):
            for like in likes:
                before = sums[like.other]
                sums[like.other], members[count] = before + factor * like.strength, like.other
                count += np.uint64(before == 0)
        else:
            for like in likes:
                sums[like.other] += factor * like.strength
        if len(tally.common):
            for like in likes:
                tally.common[like.other] += 1
    return count


@kernel
def _weigh_users(walk: _Likes, damping: float) -> None:
    for user, likes in enumerate(walk.by_user.size):
        walk.user_weight[user] = _weight(likes, damping)


@helper
def _weight(likes: int, damping: float) -> float:
    power = 1.0
    while 2 * power <= likes:
        power *= 2
    return power**-damping


@kernel
def _absorb(
    walk: _Likes,
    dense: Dense,
    changes: Changes,
    bounds: Array,
    damping: float,
    marks: Marks,
    traces: _Traces,
) -> tuple[bool, bool]:
    """Mark what the changes reach, and patch the dense rows for strengths that rose.

    A strength that fell is never subtracted, since 1e12 added and taken away leaves a ghost
    in a float: `store_rows` overwrites its row and column. A damping step only rescales terms
    that stay in the sum, which loses no precision.
    """
    with_common, change_of = dense.common.shape[1] > 0, traces.change_of
    has_fallen = has_doubled = False
    for run in range(len(bounds) - 1):
        first, end = bounds[run], bounds[run + 1]
        user, fell = changes.user[first], False
        likes = cells_of(walk.by_user, user)
        old_weight, weight = walk.user_weight[user], _weight(len(likes), damping)
        walk.user_weight[user] = weight
        # Under `min_common` a listed counter may not hold this user's term at all.
        is_lighter = weight < old_weight and not with_common
        if is_lighter:
            traces.weight_lost[user], has_doubled = old_weight - weight, True
        for at in range(first, end):
            change_of[changes.item[at]] = at + 1
            if changes.new[at] < changes.old[at]:
                traces.lowered[changes.item[at]] = fell = has_fallen = True
        for place_of_like, like in enumerate(likes):
            item, ahead = like.other, likes[min(place_of_like + _LIKES_AHEAD, len(likes) - 1)].other
            for at in range(first, end if dense.slot[ahead] != NO_SLOT else first):
                prefetch(dense.sums, dense.slot[ahead] * dense.sums.shape[1] + changes.item[at])
            marks.exposed[item] |= fell or is_lighter
            marks.changed[item] |= weight != old_weight and not is_lighter
            slot = dense.slot[item]
            if slot == NO_SLOT:
                continue
            new = weight * like.strength
            old = old_weight * (
                changes.old[change_of[item] - 1] if change_of[item] else like.strength
            )
            if change_of[item] or weight != old_weight:
                for other in likes:
                    at = change_of[other.other] - 1
                    before = old * (changes.old[at] if at >= 0 else other.strength)
                    dense.sums[slot, other.other] += new * other.strength - before
                    if with_common and not before:
                        dense.common[slot, other.other] += 1
            else:
                for at in range(first, end):
                    dense.sums[slot, changes.item[at]] += new * (changes.new[at] - changes.old[at])
                    if with_common and not changes.old[at]:
                        dense.common[slot, changes.item[at]] += 1
        for at in range(first, end):
            change_of[changes.item[at]] = 0
    return has_fallen, has_doubled


@kernel
def _lighten(
    walk: _Likes,
    users: Array,
    traces: _Traces,
    rows: Candidates,
    marks: Marks,
    ranks: Array,
    scratch: Scratch,
) -> None:
    """When a history doubles its counters only fall, so those that no row lists stay unlisted.

    That spares deriving a row for each of the user's likes.
    """
    strength = scratch.sums
    for user in users:
        lost, traces.weight_lost[user] = traces.weight_lost[user], 0.0
        if not lost:
            continue
        likes = cells_of(walk.by_user, user)
        for like in likes:
            strength[like.other] = 0.0 if marks.changed[like.other] else like.strength
        for like in likes:
            item, found = like.other, 0
            for at in range(rows.size[item] if strength[item] else 0):
                member = rows.members[item, at]
                if strength[member]:
                    fall = lost * like.strength * strength[member]
                    scratch.members[found] = member
                    scratch.values[found] = rows.counts[item, at] - fall
                    found += 1
            for at in range(found):
                place(rows, item, scratch.members[at], scratch.values[at], ranks)
        for like in likes:
            strength[like.other] = 0.0
