"""The reference's tables of neighbours, as products of sparse matrices, in blocks of rows."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from recstore.domain.rows import Array
from recstore.domain.settings import Settings

Matrix: TypeAlias = Any
Pairs: TypeAlias = Callable[[slice, bool], Matrix]
"""For some items, what users add to their counters or, if asked, how many users do."""

BLOCK_CELLS = 2**23


class Neighbours(NamedTuple):
    """Two matrices with the same entries, each row's best first."""

    scores: Matrix
    counters: Matrix


def in_blocks(
    compute: Callable[[slice], Matrix], rows: int, step: int
) -> Iterator[tuple[slice, Matrix]]:
    """Each block of rows, while other threads compute the next two."""
    with ThreadPoolExecutor(2) as pool:
        pending = deque[tuple[slice, Future[Matrix]]]()
        for first in range(0, rows, step):
            pending.append(
                (some := slice(first, min(first + step, rows)), pool.submit(compute, some))
            )
            while len(pending) > 2 * (some.stop < rows):
                done, block = pending.popleft()
                yield done, block.result()


def pairs_in_common(liked: Matrix, user_weights: Array) -> Pairs:
    liked.sort_indices()  # or two threads might do so at once
    weighted = liked.T.tocsr()
    weighted.data *= user_weights[weighted.indices]
    return lambda items, counts: (
        weighted[items].sign() @ liked.sign() if counts else weighted[items] @ liked
    )


def pairs_in_order(
    user: Array, item: Array, earlier: Array, items: int, settings: Settings
) -> Pairs:
    """Lays all histories along one line, with gaps between them, and smears each like along it."""
    reach = settings.next_window
    lengths = np.bincount(user) + reach
    position = (reach + lengths.cumsum() - lengths).astype(np.int32)[user] + earlier
    shape = (items, reach + int(lengths.sum()))
    at = sparse.csr_array((np.ones(len(item)), (item, position)), shape)
    line, offsets = at.T.tocsr(), np.arange(-reach, reach + 1)
    weights = np.where(offsets < 0, settings.next_backward, 1.0)
    weights /= abs(offsets).clip(min=1) ** settings.next_decay
    weights = np.round(1024 * weights).clip(min=1) / 1024

    def pairs(some: slice, counts: bool) -> Matrix:
        block = at[some]
        smeared = (
            np.tile(np.ones(len(offsets)) if counts else weights, block.nnz),
            (block.indices[:, None] + offsets.astype(np.int32)).ravel(),
            block.indptr * len(offsets),
        )
        return sparse.csr_array(smeared, block.shape) @ line

    return pairs


def weigh_tags(tagged: Matrix, tag_weight: float) -> Matrix:
    """From items by tags: such that the product with its transpose has the shared weights."""
    size = tagged.sum(axis=0)
    weight = tag_weight / np.sqrt(2 ** np.floor(np.log2(size.clip(min=1))))
    weighed = tagged.multiply(np.sqrt(weight * (size >= 2) * (size <= 1000))).tocsr()
    weighed.eliminate_zeros()
    return weighed


def neighbours(
    pairs: Pairs, tags: Matrix, norms: Array, shown: Array, asymmetry: float, settings: Settings
) -> Neighbours:
    count, by_tag, divisors = len(norms), tags.T.tocsr(), norms ** (1 - asymmetry)
    members, counts, bounds = [np.empty(0, np.int64)], [np.empty(0)], [0]

    def counters_of(some: slice) -> Matrix:
        block = pairs(some, False)
        if settings.min_common_users > 1:
            block = block.multiply(pairs(some, True) >= settings.min_common_users).tocsr()
        return block + tags[some] @ by_tag if tags.nnz else block

    for some, block in in_blocks(counters_of, count, max(256, BLOCK_CELLS // max(count, 1))):
        for item in range(some.start, some.stop):
            others, values = row_of(block, item - some.start)
            eligible = shown[others] & (others != item) & (values > 0)
            others, values = others[eligible], values[eligible]
            best = best_of(others, values / divisors[others], settings.neighbours)
            members.append(others[best])
            counts.append(values[best])
            bounds.append(bounds[-1] + len(best))
    member, counter, ends = np.concatenate(members), np.concatenate(counts), np.array(bounds)
    scores = counter / divisors[member] / np.repeat(norms**asymmetry, np.diff(ends))
    return Neighbours(
        *(sparse.csr_array((each, member, ends), (count, count)) for each in (scores, counter))
    )


def best_of(members: Array, keys: Array, limit: int) -> Array:
    keys = keys.astype(np.float32)
    floor = np.partition(keys, -limit)[-limit] if len(keys) > limit else 0
    close = (keys >= floor).nonzero()[0]
    return close[np.lexsort((members[close], -keys[close]))[:limit]]


def row_of(matrix: Matrix, row: int) -> tuple[Array, Array]:
    span = slice(matrix.indptr[row], matrix.indptr[row + 1])
    return matrix.indices[span], matrix.data[span]
