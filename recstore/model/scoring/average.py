"""The `average` scorer: the user's strengths over an item's neighbours, weighted by similarity."""

from typing import NamedTuple

import numpy as np

from recstore.domain.rows import Array
from recstore.model.arrays import Arena, cells_of, grown
from recstore.model.graph import LIKER
from recstore.model.jit import helper, kernel
from recstore.model.ranking import Lists, Scratch, credit
from recstore.model.scoring.base import Histories, Request, Scorer, Updated, drop_seen, finish_list
from recstore.model.sources.base import Batch, Context
from recstore.model.sources.candidates import Candidates, neighbour_count


class _Index(NamedTuple):
    listers: Arena
    """For item i: each j that had i as a neighbour, with i's share of j's similarities."""
    moved: Array
    """Items whose neighbours changed since `listers` was made."""
    moved_items: Array


class AverageScorer(Scorer):
    """Goes from a like to the items that list it, through an index that may lag behind."""

    _listed = np.zeros((0, 0), np.uint32)
    _moved = np.zeros(0, np.bool_)
    _listers: Arena | None = None

    @property
    def _rows(self) -> Candidates:
        return self._sources["similar"].rows

    def grow(self) -> None:
        super().grow()
        rows = self._rows
        self._listed = grown(self._listed.reshape(-1, rows.published), len(rows.size))
        self._moved = grown(self._moved, len(rows.size))
        self._listers = None

    def build(self, context: Context) -> None:
        super().build(context)
        self._listed[:] = self._rows.members[:, : self._rows.published]

    def update(self, batch: Batch, updated: Updated, context: Context) -> None:
        super().update(batch, updated, context)
        touched = updated.touched["similar"]
        self._moved[touched] = True
        self._reached_items[self._listed[touched]] = True
        self._listed[touched] = self._rows.members[touched, : self._rows.published]
        self._reached_items[self._listed[touched]] = True

    def recommend(self, users: Array, histories: Histories, ranks: Array) -> Lists:
        # Each user pays for a pass over the moved rows; past this, a new index is cheaper.
        lag_cost = np.count_nonzero(self._moved) * len(users)
        if self._listers is None or lag_cost > len(self._moved) // 2:
            rows = self._rows
            start, size = np.zeros((2, len(rows.size)), np.int64)
            cells = np.empty(np.minimum(rows.size, rows.published).sum(), LIKER)
            self._listers = Arena(start, size, cells)
            _index_listers(rows, self._listers)
            self._moved[:] = False
        self._index = _Index(self._listers, self._moved, self._moved.nonzero()[0])
        return super().recommend(users, histories, ranks)

    def _score(self, request: Request, scratch: Scratch, lane: int, lanes: int) -> None:
        _score(request, self._rows, self._index, scratch, lane, lanes)


@helper
def _affinity(rows: Candidates, item: int, place: int) -> float:
    """The similarity but for the row's own divisor, which cancels out of an average."""
    affinity: float = rows.counts[item, place] / rows.divisor[rows.members[item, place]]
    return affinity


@helper
def _total_affinity(rows: Candidates, item: int) -> float:
    total = 0.0
    for place in range(neighbour_count(rows, item)):
        total += _affinity(rows, item, place)
    return total


@kernel
def _index_listers(rows: Candidates, listers: Arena) -> None:
    for item in range(len(rows.size)):
        for member in rows.members[item, : neighbour_count(rows, item)]:
            listers.size[member] += 1
    end = 0
    for item in range(len(rows.size)):
        listers.start[item] = end
        end += listers.size[item]
        listers.size[item] = 0
    for item in range(len(rows.size)):
        total = _total_affinity(rows, item)
        for place in range(neighbour_count(rows, item)):
            member = rows.members[item, place]
            lister = listers.cells[listers.start[member] + listers.size[member]]
            lister.other, lister.strength = item, _affinity(rows, item, place) / total
            listers.size[member] += 1


@kernel
def _score(
    request: Request, rows: Candidates, index: _Index, scratch: Scratch, lane: int, lanes: int
) -> None:
    place_in_likes = scratch.common
    for at in range(lane, len(request.lists.owners), lanes):
        likes, count = cells_of(request.histories.likes, request.lists.owners[at]), np.uint64(0)
        for place, like in enumerate(likes):
            place_in_likes[like.other] = place + 1
            for lister in cells_of(index.listers, like.other):
                if not index.moved[lister.other]:
                    count = credit(scratch, count, lister.other, like.strength * lister.strength)
        for item in index.moved_items:
            liked = 0.0
            for place in range(neighbour_count(rows, item)):
                found = place_in_likes[rows.members[item, place]]
                if found:
                    liked += likes[found - 1].strength * _affinity(rows, item, place)
            if liked:
                count = credit(scratch, count, item, liked / _total_affinity(rows, item))
        for like in likes:
            place_in_likes[like.other] = 0
        drop_seen(request, at, scratch)
        finish_list(request, at, scratch, count)
