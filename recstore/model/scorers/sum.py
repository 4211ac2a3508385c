"""The `sum` scorer: each like votes for its neighbours, and recent likes vote louder."""

from functools import cached_property

import numpy as np

from recstore.model.arrays import cells_of, grown
from recstore.model.candidates import Candidates, neighbour_count
from recstore.model.graph import Changes
from recstore.model.jit import kernel
from recstore.model.ranking import Scratch, credit
from recstore.model.scorers.base import Request, Scorer, finish_list
from recstore.rows import Array


class SumScorer(Scorer):
    """s(i,j) * (n(j)/n(i))^boost splits into a factor of i, the counter, and a factor of j."""

    _like_factor = np.zeros(0)

    def grow(self) -> None:
        super().grow()
        self._like_factor = grown(self._like_factor, len(self._item_factor))

    def update(
        self, changes: Changes, changed: Array, touched: Array, rehidden: Array, hidden: Array
    ) -> None:
        super().update(changes, changed, touched, rehidden, hidden)
        self._reached_items[touched] = True

    def _weigh(self, items: Array, hidden: Array) -> None:
        neighbours = self._items
        items = items[neighbours.norms[items] > 0]
        boost = neighbours.norms[items] ** self._settings.popularity_boost
        self._like_factor[items] = 1 / (neighbours.row_divisor[items] * boost)
        self._item_factor[items] = boost / neighbours.rows.divisor[items]

    @cached_property
    def _recency(self) -> Array:
        return np.array([self._settings.recency(age) for age in range(self._settings.max_history)])

    def _score(self, request: Request, scratch: Scratch, lane: int, lanes: int) -> None:
        _score(request, self._items.rows, self._like_factor, self._recency, scratch, lane, lanes)


@kernel
def _score(
    request: Request,
    rows: Candidates,
    like_factor: Array,
    recency: Array,
    scratch: Scratch,
    lane: int,
    lanes: int,
) -> None:
    for at in range(lane, len(request.lists.owners), lanes):
        user = request.lists.owners[at]
        history, likes = cells_of(request.records, user), cells_of(request.likes, user)
        count, later = np.uint64(0), 0
        for age, like in enumerate(likes):
            if history[like.latest].time != history[likes[later].latest].time:
                later = age
            item = like.other
            factor = like.strength * recency[later] * like_factor[item]
            members, counts = rows.members[item], rows.counts[item]
            for place in range(neighbour_count(rows, item)):
                count = credit(scratch, count, members[place], factor * counts[place])
        finish_list(request, at, scratch, count)
