"""Who likes what, and how strongly: derived from the records, held in both directions."""

from typing import Any, NamedTuple

import numpy as np

from recstore.domain.meanings import OF_LIKES
from recstore.domain.records import MAX_REPEATS
from recstore.domain.rows import Array
from recstore.domain.stamps import PLACE_BITS
from recstore.domain.strength import Pair, Rules, judged, moment_of, scaled, strength_of, weigh
from recstore.model.arrays import Arena, Ragged, cells_of, grown, runs
from recstore.model.jit import helper, kernel, share_with_kernels
from recstore.model.ledger import fill_newness

# `other` is the item in a user's row, and the user in an item's. `origin` packs where the pair's
# latest record stands among the user's records, and its number of repeats.
LIKE = np.dtype([("other", "u4"), ("origin", "u4"), ("strength", "f8")], align=True)
LIKER = np.dtype([("other", "u4"), ("strength", "f8")])
_MEANINGS = len(OF_LIKES)
_REPEAT_BITS = MAX_REPEATS.bit_length()

_PAIR_FIELDS = {name: type(zero) for name, zero in vars(Pair).items() if name[0] != "_"}
_PAIR = np.dtype(list(_PAIR_FIELDS.items()), align=True)

share_with_kernels(weigh, strength_of, judged, scaled, moment_of)


class Changes(NamedTuple):
    """Strengths that changed, grouped by user. A strength of 0 is no like."""

    user: Array
    item: Array
    old: Array
    new: Array

    def swapped(self) -> "Changes":
        """The same changes with users in the role of items."""
        if len(self.item) < 2:
            return Changes(self.item, self.user, self.old, self.new)
        order = self.item.argsort(kind="stable")
        return Changes(self.item[order], self.user[order], self.old[order], self.new[order])


class _Scratch(NamedTuple):
    pairs: Array
    """For each item; all zero between uses, as is `before`."""
    before: Array
    meanings: Array
    old_items: Array
    slots: Array
    newness: Array


class _Tallies(NamedTuple):
    ratings_above: Array
    """By user."""
    returners: Array
    meanings: Arena
    likers_by_meaning: Array


class Graph:
    rules: Rules
    """Those by which the likes were last derived."""

    def __init__(self, max_history: int) -> None:
        self.by_user = Ragged(LIKE)
        """Newest first."""
        self.by_item = Ragged(LIKER)
        self._max_history = max_history
        self.ratings_above_max = 0
        self.returners = np.zeros(0, np.int64)
        """For each item, how many of its likers have repeats."""
        self.meanings = Ragged(np.dtype(np.uint8))
        """Beside `by_user`: a bit for the code of each meaning that the like has."""
        self.likers_by_meaning = np.zeros((0, _MEANINGS), np.int32)
        self._ratings_above_by_user = np.zeros(0, np.int32)
        self._pairs = np.zeros(0, _PAIR)
        self._before = np.zeros(0)
        self._marked_users = np.zeros(0, np.bool_)

    def grow(self, users: int, items: int) -> None:
        self.by_user.grow(users)
        self.by_item.grow(items)
        self._ratings_above_by_user = grown(self._ratings_above_by_user, users)
        self.meanings.grow(users)
        self.likers_by_meaning = grown(self.likers_by_meaning, items)
        self._meanings, self._old_items = np.zeros(items, np.uint8), np.empty(items, np.int64)
        self.returners = grown(self.returners, items)
        self._pairs = np.zeros(items, _PAIR)
        self._before = grown(self._before, items)
        self._marked_users = grown(self._marked_users, users)

    def build(self, records: Arena, users: Array, rules: Rules, ranks: Array) -> None:
        """Fill an empty graph."""
        self._derive(records, users, rules, ranks, track=False)
        likers = np.zeros(len(self._pairs), np.int64)
        _count_likers(self.by_user.arena, users, likers)
        self.by_item.reserve(np.arange(len(likers)), likers)
        _transpose(self.by_user.arena, users, self.by_item.arena)

    def update(self, records: Arena, users: Array, rules: Rules, ranks: Array) -> Changes:
        """Derive these users' likes again."""
        changes = self._derive(records, users, rules, ranks, track=True)
        patch_rows(self.by_item, changes.swapped(), self._marked_users)
        return changes

    def _derive(
        self, records: Arena, users: Array, rules: Rules, ranks: Array, track: bool
    ) -> Changes:
        sizes, self.rules = records.size[users], rules
        if self.by_user.reserve(users, sizes):
            self.meanings.reserve(users, sizes)
        likes = self.by_user.arena
        longest, room = _measure(sizes, likes.size, users)
        user, item = np.empty(room * track, np.int64), np.empty(room * track, np.int64)
        changes = Changes(user, item, old := np.empty(room * track), new := np.empty(room * track))
        slots, newness = np.empty(4 * longest + 2, np.int64), np.empty(longest, np.int64)
        scratch = _Scratch(
            self._pairs, self._before, self._meanings, self._old_items, slots, newness
        )
        tallies = _Tallies(
            self._ratings_above_by_user, self.returners, self.meanings.arena, self.likers_by_meaning
        )
        count, more_above = _derive_likes(
            records, likes, users, rules, self._max_history, ranks, scratch, tallies, changes
        )
        self.ratings_above_max += more_above
        return Changes(user[:count], item[:count], old[:count], new[:count])


@kernel
def _measure(records: Array, likes: Array, users: Array) -> tuple[int, int]:
    """The longest history, and the most strengths that can change."""
    longest = total = 0
    for at, user in enumerate(users):
        longest, total = max(longest, records[at]), total + records[at] + likes[user]
    return longest, total


@kernel
def _derive_likes(
    records: Arena,
    likes: Arena,
    users: Array,
    rules: Rules,
    max_history: int,
    ranks: Array,
    scratch: _Scratch,
    tallies: _Tallies,
    changes: Changes,
) -> tuple[int, int]:
    """Rewrite the users' rows, and list the differences unless `changes` has no room at all."""
    count = more_above = 0
    before, old_items = scratch.before, scratch.old_items
    ratings_above = tallies.ratings_above
    for user in users:
        old_size = likes.size[user]
        for at, like in enumerate(cells_of(likes, user)):
            old_items[at], before[like.other] = like.other, like.strength
        _tally(tallies, user, cells_of(likes, user), -1)
        history = cells_of(records, user)
        fill_newness(history, scratch.slots, scratch.newness)
        above = weigh(history, scratch.newness, rules, scratch.pairs)
        more_above += above - ratings_above[user]
        ratings_above[user], likes.size[user] = above, len(history)
        row = cells_of(likes, user)
        size = _take_likes(history, row, scratch)
        if size > max_history:
            size = max_history
            _settle_cut(history, row, size, ranks)
        likes.size[user] = tallies.meanings.size[user] = size
        for at, like in enumerate(row[:size]):
            cells_of(tallies.meanings, user)[at] = scratch.meanings[like.other]
        _tally(tallies, user, row[:size], 1)
        if not len(changes.user):
            continue
        for like in row[:size]:
            if before[like.other] != like.strength:
                changes.user[count], changes.item[count] = user, like.other
                changes.old[count], changes.new[count] = before[like.other], like.strength
                count += 1
            before[like.other] = 0.0
        for item in old_items[:old_size]:
            if before[item]:
                changes.user[count], changes.item[count] = user, item
                changes.old[count], changes.new[count] = before[item], 0.0
                count += 1
                before[item] = 0.0
    return count, more_above


@helper
def _tally(tallies: _Tallies, user: int, likes: Array, sign: int) -> None:
    for at, bits in enumerate(cells_of(tallies.meanings, user)):
        item = likes[at].other
        if repeats_of(likes[at]) > 1:
            tallies.returners[item] += sign
        for code in range(_MEANINGS):
            tallies.likers_by_meaning[item, code] += sign * (bits >> code & 1)


@helper
def stamp_of_like(history: Array, like: Any) -> int:
    return int(history[like.origin >> _REPEAT_BITS].stamp)


@helper
def time_of_like(history: Array, like: Any) -> int:
    return stamp_of_like(history, like) >> PLACE_BITS


@helper
def repeats_of(like: Any) -> int:
    return int(like.origin & (2**_REPEAT_BITS - 1))


@helper
def _take_likes(history: Array, row: Array, scratch: _Scratch) -> int:
    """Newest first. Clears the pairs."""
    size = 0
    for at in range(len(history) - 1, -1, -1):
        item = history[at].item
        pair = scratch.pairs[item]
        if pair.latest > 0 and pair.latest != at + 1:
            continue
        strength = strength_of(pair)
        if strength > 0:
            like = row[size]
            like.other, like.strength = item, strength
            like.origin = (at << _REPEAT_BITS) + pair.repeats
            scratch.meanings[item] = pair.meanings
            size += 1
        pair.disliked = pair.rated = pair.like_undone = pair.cart_undone = pair.purchase_undone = 0
        pair.latest = pair.repeats = pair.meanings = pair.strength = 0
    if size < len(row):
        row[size].strength = 0.0  # marks the end
    return size


@helper
def _settle_cut(history: Array, row: Array, limit: int, ranks: Array) -> None:
    """Of the likes that tie in time across the cut, bring the smallest ids before it."""
    time = time_of_like(history, row[limit - 1])
    first = end = limit
    while first > 0 and time_of_like(history, row[first - 1]) == time:
        first -= 1
    while end < len(row) and row[end].strength > 0 and time_of_like(history, row[end]) == time:
        end += 1
    # Bisect for the rank that exactly fills the places left.
    low, high = 0, len(ranks)
    while low < high and end > limit:
        middle, smaller = (low + high) // 2, 0
        for like in row[first:end]:
            smaller += ranks[like.other] <= middle
        if smaller < limit - first:
            low = middle + 1
        else:
            high = middle
    for like in row[first:end]:
        if ranks[like.other] <= high:
            row[first] = like
            first += 1


@kernel
def _count_likers(by_user: Arena, users: Array, likers: Array) -> None:
    for user in users:
        for like in cells_of(by_user, user):
            likers[like.other] += 1


@kernel
def _transpose(by_user: Arena, users: Array, by_item: Arena) -> None:
    for user in users:
        for like in cells_of(by_user, user):
            liker = by_item.cells[by_item.start[like.other] + by_item.size[like.other]]
            liker.other, liker.strength = user, like.strength
            by_item.size[like.other] += 1


def patch_rows(rows: Ragged, changes: Changes, marked: Array) -> None:
    """Apply changes to the unordered rows that `changes.user` names. `marked` is scratch."""
    owners, bounds = runs(changes.user)
    rows.extend(owners, bounds)
    _patch_rows(rows.arena, changes, bounds, marked)


@kernel
def _patch_rows(rows: Arena, changes: Changes, bounds: Array, marked: Array) -> None:
    """One pass for each row, however many of its cells change."""
    for run in range(len(bounds) - 1):
        owner, has_leavers = changes.user[bounds[run]], False
        for at in range(bounds[run], bounds[run + 1]):
            if changes.old[at]:
                marked[changes.item[at]] = has_leavers = True
        row, size = rows.cells[rows.start[owner] :], rows.size[owner]
        if has_leavers:
            size = 0
            for cell in cells_of(rows, owner):
                if marked[cell.other]:
                    marked[cell.other] = False
                else:
                    row[size] = cell
                    size += 1
        for at in range(bounds[run], bounds[run + 1]):
            if changes.new[at]:
                row[size].other, row[size].strength = changes.item[at], changes.new[at]
                size += 1
        rows.size[owner] = size
