"""Each item's best neighbours, a few more than are published, kept exact by one-entry patches.

Within row i the order depends only on the key c(i,j) / n(j)^(1-asymmetry), so an event on j
changes row j, and in any other row the entry for j alone. The invariant: a row lists exactly
those items that rank before its bound. A row is derived again only when it runs short.
"""

from typing import NamedTuple

import numpy as np

from recstore.domain.rows import Array
from recstore.domain.scoring import divisors
from recstore.model.arrays import prefetch_row
from recstore.model.jit import helper, kernel, share_with_kernels
from recstore.model.ranking import Lists, Scratch, select_best
from recstore.model.sources.counters import ROUNDING_MARGIN, Counters, Sieve, load_row

PATCH = np.dtype([("item", "u4"), ("member", "u4"), ("counter", "f8")], align=True)

_PATCHES_AHEAD = 8
_NEARBY_ROWS_SHIFT = 6  # rows that share cache lines go to the same thread

share_with_kernels(divisors)


class Candidates(NamedTuple):
    published: int
    """How many of a row's candidates are its neighbours."""
    size: Array
    members: Array
    counts: Array
    keys: Array
    bound_key: Array
    """0 where the row lists every possible neighbour."""
    bound_member: Array
    norm: Array
    """0 for an item that the model does not know."""
    row_divisor: Array
    """n(i)^asymmetry."""
    divisor: Array
    """n(j)^(1-asymmetry), or infinity for an item that cannot be a neighbour."""
    has_new_norm: Array
    """Of a changed item: whether its entries move even where their counters do not."""
    touched: Array
    """Rows whose neighbours or scores may have changed."""


@helper
def set_norm(rows: Candidates, item: int, norm: float, asymmetry: float, is_hidden: bool) -> None:
    rows.row_divisor[item], divisor = divisors(norm, asymmetry)
    divisor = np.inf if is_hidden or not norm else divisor
    rows.has_new_norm[item] = norm != rows.norm[item] or divisor != rows.divisor[item]
    rows.norm[item], rows.divisor[item] = norm, divisor


@kernel
def rank_rows(
    counters: Counters,
    rows: Candidates,
    items: Array,
    ranks: Array,
    scratch: Scratch,
    lane: int,
    lanes: int,
) -> None:
    best = Sieve(0.0, rows.divisor, np.nan, rows.bound_key, rows.members.shape[1] + 1)
    for at in range(lane, len(items), lanes):
        item = items[at]
        rows.bound_key[item] = 0.0
        _rank_row(rows, item, load_row(counters, item, best, scratch), ranks, scratch)


@helper
def _rank_row(rows: Candidates, item: int, count: int, ranks: Array, scratch: Scratch) -> None:
    for at in range(count):
        scratch.keys[at] = scratch.values[at] / rows.divisor[scratch.members[at]]
    width, size = rows.members.shape[1], 0
    for at in scratch.best[: select_best(scratch, count, width + 1, ranks)]:
        member, key = scratch.members[at], scratch.keys[at]
        if not _qualifies(rows, item, member, key, ranks):
            break
        if size == width:
            rows.bound_key[item], rows.bound_member[item] = key, member
        else:
            rows.members[item, size], rows.keys[item, size] = member, key
            rows.counts[item, size] = scratch.values[at]
            size += 1
    rows.size[item], rows.touched[item] = size, True


@helper
def evict(rows: Candidates, items: Array, changed: Array) -> None:
    """Take changed items out of rows where their counter may have fallen, even to nothing."""
    for item in items:
        size = 0
        for at in range(rows.size[item]):
            if not changed[rows.members[item, at]]:
                _shift(rows, item, at, size)
                size += 1
            elif at < rows.published:
                rows.touched[item] = True
        rows.size[item] = size


@kernel
def rank_changed_rows(
    counters: Counters,
    rows: Candidates,
    items: Array,
    old_divisors: Array,
    changed: Array,
    ranks: Array,
    scratch: Scratch,
    patches: Array,
    first: int,
    step: int,
) -> tuple[int, int]:
    """Rank each changed item's own row, and list its entries to correct in unchanged rows.

    Stops before `patches` could overflow. Returns where to go on, and how many it listed.
    """
    listed = 0
    for at in range(first, len(items), step):
        if listed + len(changed) > len(patches):
            return at, listed
        item = items[at]
        divisor = rows.divisor[item]
        # After `evict`, no listed counter has fallen, so this caps both the old and the new key.
        cap = ROUNDING_MARGIN / (divisor if divisor < old_divisors[at] else old_divisors[at])
        sieve = Sieve(rows.bound_key[item] / ROUNDING_MARGIN, rows.divisor, cap, rows.bound_key, 0)
        count = load_row(counters, item, sieve, scratch)
        _rank_row(rows, item, count, ranks, scratch)
        for entry in range(count):
            other, counter = scratch.members[entry], scratch.mirror_values[entry]
            if counter * cap >= rows.bound_key[other] and not changed[other]:
                patch = patches[listed]
                patch.item, patch.member, patch.counter = other, item, counter
                listed += 1
    return len(items), listed


@kernel
def apply_patches(rows: Candidates, patches: Array, ranks: Array, lane: int, lanes: int) -> None:
    for at, patch in enumerate(patches):
        ahead = patches[min(at + _PATCHES_AHEAD, len(patches) - 1)].item
        if (ahead >> _NEARBY_ROWS_SHIFT) % lanes == lane:
            prefetch_row(rows.members, ahead)
            prefetch_row(rows.counts, ahead)
        if (patch.item >> _NEARBY_ROWS_SHIFT) % lanes == lane:
            place(rows, patch.item, patch.member, patch.counter, ranks)


@helper
def place(rows: Candidates, item: int, member: int, counter: float, ranks: Array) -> None:
    """Put a member where its new counter belongs in the item's row, which may be outside."""
    key = np.float32(counter / rows.divisor[member])
    members, keys, size = rows.members[item], rows.keys[item], rows.size[item]
    at = 0
    while at < size and members[at] != member:
        at += 1
    if at < size and rows.counts[item, at] == counter and not rows.has_new_norm[member]:
        return
    was_published = at < size and at < rows.published
    if not _qualifies(rows, item, member, key, ranks):
        if at < size:
            for later in range(at + 1, size):
                _shift(rows, item, later, later - 1)
            rows.size[item] = size - 1
            rows.touched[item] |= was_published
        return
    if at == len(members):
        at -= 1
        if not _beats(key, member, keys[at], members[at], ranks):
            rows.bound_key[item], rows.bound_member[item] = key, member
            return
        rows.bound_key[item], rows.bound_member[item] = keys[at], members[at]
    elif at == size:
        rows.size[item] = size = size + 1
    while at > 0 and _beats(key, member, keys[at - 1], members[at - 1], ranks):
        _shift(rows, item, at - 1, at)
        at -= 1
    while at + 1 < size and not _beats(key, member, keys[at + 1], members[at + 1], ranks):
        _shift(rows, item, at + 1, at)
        at += 1
    members[at], keys[at], rows.counts[item, at] = member, key, counter
    rows.touched[item] |= was_published or at < rows.published


@helper
def _qualifies(rows: Candidates, item: int, member: int, key: np.float32, ranks: Array) -> bool:
    return bool(key > 0) and _beats(
        key, member, rows.bound_key[item], rows.bound_member[item], ranks
    )


@helper
def _beats(key: np.float32, member: int, other_key: np.float32, other: int, ranks: Array) -> bool:
    return bool(key > other_key or (key == other_key and ranks[member] < ranks[other]))


@helper
def _shift(rows: Candidates, item: int, source: int, target: int) -> None:
    rows.members[item, target] = rows.members[item, source]
    rows.counts[item, target] = rows.counts[item, source]
    rows.keys[item, target] = rows.keys[item, source]


@helper
def neighbour_count(rows: Candidates, item: int) -> int:
    size: int = rows.size[item]
    return size if size < rows.published else rows.published


@kernel
def fill_similarities(rows: Candidates, lists: Lists) -> None:
    for at, item in enumerate(lists.owners):
        lists.size[at] = neighbour_count(rows, item)
        for rank in range(lists.size[at]):
            lists.members[at, rank] = rows.members[item, rank]
            lists.scores[at, rank] = similarity(rows, item, rank)


@helper
def similarity(rows: Candidates, item: int, rank: int) -> float:
    divisor = rows.row_divisor[item] * rows.divisor[rows.members[item, rank]]
    return float(rows.counts[item, rank] / divisor)


@kernel
def mark_listers(rows: Candidates, is_listed: Array, marks: Array) -> None:
    """Mark the items that have one of these among their neighbours."""
    for item in range(len(rows.size)):
        for member in rows.members[item, : neighbour_count(rows, item)]:
            marks[item] |= is_listed[member]
