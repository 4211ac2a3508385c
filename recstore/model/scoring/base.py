"""What all scorers share: their inputs, and the step from summed scores to a list."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from recstore.domain.rows import Array
from recstore.domain.settings import Settings
from recstore.model.arrays import NOTHING, Arena, cells_of, grown, take_marked
from recstore.model.graph import Graph
from recstore.model.ids import Ids
from recstore.model.jit import THREADS, helper, kernel, share_out
from recstore.model.ranking import Lists, Scratch, select_best
from recstore.model.sources.base import Batch, Context, Source
from recstore.model.trends import Trends

_USERS_WORTH_THREADS = 64


class Histories(NamedTuple):
    """Of the users to score, who need not be those that the model has learned from."""

    records: Arena
    is_seen: Array
    """By type: whether such a record makes its item seen."""
    likes: Arena


class Request(NamedTuple):
    histories: Histories
    ranks: Array
    lift: Array
    bonus: Array
    lists: Lists


class Updated(NamedTuple):
    changed: Array
    """Items whose norm may have changed."""
    touched: dict[str, Array]
    """For each source, the items whose list may have."""


class Scorer(ABC):
    peers: Source | None = None
    """Similar users, if the scorer keeps them."""

    def __init__(
        self, settings: Settings, graph: Graph, sources: dict[str, Source], users: Ids
    ) -> None:
        self._settings, self._graph, self._sources, self._users = settings, graph, sources, users
        self.trends = Trends(settings, graph)
        self._lift, self._bonus = np.zeros((2, 0))
        """What multiplies each item's sum, which is 0 if it is hidden, and what is then added."""
        self._reached_items = np.zeros(0, np.bool_)
        """Items whose likers may now deserve another list."""
        self._stale_users = np.zeros(0, np.bool_)
        self._scratch: list[Scratch] = []

    def grow(self) -> None:
        """Follow the capacity of the graph."""
        items = len(self._graph.by_item.arena.size)
        self.trends.grow()
        self._lift, self._bonus = grown(self._lift, items, fill=1), grown(self._bonus, items)
        self._reached_items = grown(self._reached_items, items)
        self._stale_users = grown(self._stale_users, len(self._graph.by_user.arena.size))
        self._scratch = [Scratch.of(items) for _ in range(THREADS)]

    def build(self, context: Context) -> None:
        self.grow()
        self.trends.update(context.records)
        self._lift[context.hidden] = 0

    def update(self, batch: Batch, updated: Updated, context: Context) -> None:
        """Follow a batch that the sources have taken in."""
        self._lift[batch.rehidden] = ~context.hidden[batch.rehidden]

    def follow_trends(self, records: Arena) -> Array:
        """Returns the items whose trends changed. Those whom that concerns are then stale."""
        is_rescored, has_new_rate = self.trends.update(records)
        self._take_trends(is_rescored)
        return (is_rescored | has_new_rate).nonzero()[0]

    def take_touched_users(self) -> Array:
        """Those whose list of similar users may have changed."""
        return NOTHING

    def take_stale_users(self) -> Array:
        """Everyone whose list may have changed since the last call."""
        items = take_marked(self._reached_items)
        _mark_likers(self._graph.by_item.arena, items, self._stale_users)
        return take_marked(self._stale_users)

    def recommend(self, users: Array, histories: Histories, ranks: Array) -> Lists:
        lists = Lists.empty(users, self._settings.recommendations)
        request = Request(histories, ranks, self._lift, self._bonus, lists)
        share_out(
            lambda lane, lanes: self._score(request, self._scratch[lane], lane, lanes),
            users,
            _USERS_WORTH_THREADS,
        )
        return lists

    def _take_trends(self, is_rescored: Array) -> None:  # noqa: B027
        """Only a scorer that has a use for them does anything."""

    @abstractmethod
    def _score(self, request: Request, scratch: Scratch, lane: int, lanes: int) -> None: ...


@kernel
def _mark_likers(by_item: Arena, items: Array, marks: Array) -> None:
    for item in items:
        for liker in cells_of(by_item, item):
            marks[liker.other] = True


@helper
def drop_seen(request: Request, at: int, scratch: Scratch) -> None:
    for record in cells_of(request.histories.records, request.lists.owners[at]):
        if request.histories.is_seen[record.type]:
            scratch.sums[record.item] = 0.0


@helper
def finish_list(request: Request, at: int, scratch: Scratch, count: np.uint64) -> None:
    """Rank the credited items that still have a sum, and clear the sums."""
    lists, sums, kept = request.lists, scratch.sums, np.uint64(0)
    for item in scratch.members[:count]:
        votes, sums[item] = sums[item], 0.0
        score = votes * request.lift[item] + request.bonus[item]
        scratch.members[kept], scratch.values[kept], scratch.keys[kept] = item, score, score
        kept += np.uint64(votes > 0 and score > 0)
    size = select_best(scratch, int(np.int64(kept)), lists.members.shape[1], request.ranks)
    lists.size[at] = size
    for place in range(size):
        lists.members[at, place] = scratch.members[scratch.best[place]]
        lists.scores[at, place] = scratch.values[scratch.best[place]]
