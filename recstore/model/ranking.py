"""Top-k selection under the one tie rule: float32 keys, then the ids' byte order."""

from typing import NamedTuple

import numpy as np

from recstore.domain.rows import Array
from recstore.model.jit import helper, inlined

_BUCKETS = 256
_BUCKET_SHIFT = 18  # 32 buckets for each halving of the key


class Lists(NamedTuple):
    """For owner number `n`: `size[n]` members and scores, best first."""

    owners: Array
    size: Array
    members: Array
    scores: Array

    @classmethod
    def empty(cls, owners: Array, width: int) -> "Lists":
        shape = (len(owners), width)
        size = np.zeros(len(owners), np.int64)
        return cls(owners, size, np.zeros(shape, np.uint32), np.zeros(shape))


class Scratch(NamedTuple):
    """One thread's working arrays. The first four are all zero between uses."""

    sums: Array
    mirror_sums: Array
    extra: Array
    common: Array
    members: Array
    values: Array
    mirror_values: Array
    keys: Array
    key_bits: Array
    best: Array
    order: Array
    histogram: Array

    @classmethod
    def of(cls, capacity: int, is_symmetric: bool = True) -> "Scratch":
        """Where a counter equals its mirror image, one array serves for both."""
        room = capacity + 1  # branch-free appends write one place past the end
        sums, values, keys = np.zeros(room), np.zeros(room), np.zeros(room, np.float32)
        return cls(
            sums=sums,
            mirror_sums=sums if is_symmetric else np.zeros(room),
            extra=np.zeros(room),
            common=np.zeros(room, np.int32),
            members=np.zeros(room, np.uint32),
            values=values,
            mirror_values=values if is_symmetric else np.zeros(room),
            keys=keys,
            key_bits=keys.view(np.int32),
            best=np.zeros(room, np.uint32),
            order=np.zeros(room, np.int64),
            histogram=np.zeros(_BUCKETS, np.int64),
        )


@inlined
def credit(scratch: Scratch, count: np.uint64, item: int, amount: float) -> np.uint64:
    """Add a positive amount to an item's sum, and list the item the first time."""
    before = scratch.sums[item]
    scratch.sums[item] = before + amount
    scratch.members[count] = item
    return count + np.uint64(before == 0)


@helper
def select_best(scratch: Scratch, count: int, limit: int, ranks: Array) -> int:
    """Put the positions of the best of `keys[:count]` into `best`, in order. Returns how many.

    Keys are not negative, so their bits sort as they do. A histogram of the leading bits
    finds the few that can qualify and nearly sorts them; insertion finishes the job.
    """
    bits, histogram, best = scratch.key_bits[:count], scratch.histogram, scratch.best
    top, floor, qualified = _survey(bits, histogram, limit)
    for at in range(count):
        if bits[at] > floor:
            bucket = _bucket(top, bits[at])
            best[histogram[bucket]] = at
            histogram[bucket] += 1

    order, size = scratch.order, 0
    for candidate in range(qualified):
        at = best[candidate]
        merit = (np.int64(bits[at]) << 32) - ranks[scratch.members[at]]
        if size < limit:
            size += 1
        elif merit < order[size - 1]:
            continue
        place = size - 1
        while place > 0 and order[place - 1] < merit:
            order[place], best[place] = order[place - 1], best[place - 1]
            place -= 1
        order[place], best[place] = merit, at
    return size


@helper
def floor_of_best(scratch: Scratch, count: int, limit: int) -> float:
    """A key a little below that many best of `keys[:count]`."""
    floor = _survey(scratch.key_bits[:count], scratch.histogram, limit)[1]
    return float(np.int32(max(floor, 0)).view(np.float32))


@helper
def _survey(bits: Array, histogram: Array, limit: int) -> tuple[np.int32, int, int]:
    """The top key, a floor under the best, and how many are above. Sets each bucket's start."""
    top = np.int32(0)
    for key in bits:
        top = key if key > top else top
    for at in range(_BUCKETS):
        histogram[at] = 0
    for key in bits:
        histogram[_bucket(top, key)] += 1
    qualified = last = 0
    for last in range(_BUCKETS):
        qualified, histogram[last] = qualified + histogram[last], qualified
        if qualified >= limit or qualified == len(bits):
            break
    return top, int(top - ((last + 1) << _BUCKET_SHIFT)) if last < _BUCKETS - 1 else -1, qualified


@helper
def _bucket(top: np.int32, key: np.int32) -> np.uint32:
    bucket = (top - key) >> _BUCKET_SHIFT
    return np.uint32(bucket if bucket < _BUCKETS else _BUCKETS - 1)
