"""A model of the training part, and the test items that it should find."""

from typing import Any

import numpy as np

from recstore.domain.rows import Array, Rows
from recstore.domain.settings import MAX_HISTORY, Settings
from recstore.errors import RecstoreError
from recstore.evaluation.metrics import EMPTY, per_user, summarise
from recstore.evaluation.split import Split
from recstore.model.arrays import Arena, cells_of
from recstore.model.engine import Engine
from recstore.model.jit import kernel
from recstore.model.ranking import Lists

_TOP_NEIGHBOURS = 10


class Experiment:
    """Rows and engine number ids alike, since the engine takes names in the order listed."""

    def __init__(self, split: Split, settings: Settings, n: int) -> None:
        self.split, self.n, self._items = split, n, len(split.train.items)
        self.engine, self.first_settings = Engine(settings), settings
        self.engine.add(split.train)
        self.configure(settings)
        train = split.train
        seen = (train.user * self._items + train.item)[self.engine.is_seen()[train.type]]
        # The targets stay those of the first settings, so that trials compare fairly.
        self.targets = np.setdiff1d(_liked_pairs(split.test, settings), seen)
        self.users, self._relevant = np.unique(self.targets // self._items, return_counts=True)
        if not len(self.users):
            raise RecstoreError(
                "the test part holds no liked item that its user had not seen before; "
                "give more data, or another --test file"
            )

    def configure(self, settings: Settings) -> None:
        """Recomputes only the stages that the change reaches."""
        self.engine.configure(settings.model_copy(update={"recommendations": self.n}))
        self._view = self.engine.update()

    def learn(self, rows: Rows) -> None:
        self.engine.add(rows)
        self._view = self.engine.update()

    def keep_users(self, most: int, seed: int) -> None:
        kept = np.sort(np.random.default_rng(seed).permutation(len(self.users))[:most])
        self.users, self._relevant = self.users[kept], self._relevant[kept]

    def popular(self) -> Array:
        return self._view.popularity().best(self._items, self.engine.items.ranks())

    def served(self, lists: Lists, popular: Array) -> Array:
        """What `recommend` returns: the model's list, filled with unseen popular items."""
        shown = np.full((len(lists.owners), self.n), EMPTY)
        records, is_seen = self.engine.ledger.records.arena, self.engine.is_seen()
        _fill(lists, popular, records, is_seen, np.full(self._items, -1), shown)
        return shown

    def lists_for(self, users: Array, popular: Array) -> Array:
        return self.served(self._view.recommend(users), popular)

    def model_lists(self) -> Array:
        return self.lists_for(self.users, self.popular())

    def popular_lists(self) -> Array:
        return self.served(Lists.empty(self.users, self.n), self.popular())

    def score(self, shown: Array) -> dict[str, Any]:
        """The metrics of one list for each of `users`."""
        pairs = self.users[:, None] * self._items + shown
        found = self.targets[self.targets.searchsorted(pairs).clip(max=len(self.targets) - 1)]
        report = summarise(per_user((found == pairs) & (shown != EMPTY), self._relevant))
        distinct = np.count_nonzero(np.bincount(shown[shown != EMPTY]))
        return report | {"coverage": int(distinct) / max(1, self.engine.ledger.sizes.items)}

    def cold_users(self) -> int:
        return int((self.engine.ledger.records.arena.size[self.users] == 0).sum())

    def single_user_share(self) -> float:
        """Of all items' top ten neighbours, the share that rest on one shared user."""
        lists = self._view.sources["similar"].lists(np.arange(self._items))
        lists.size[:] = np.minimum(lists.size, _TOP_NEIGHBOURS)
        marks = np.full(len(self.engine.users), -1)
        single = _count_single(lists, self._view.graph.by_item.arena, marks)
        return single / max(1, int(lists.size.sum()))


def evaluate(experiment: Experiment) -> dict[str, Any]:
    return experiment.score(experiment.model_lists()) | {
        "baseline": experiment.score(experiment.popular_lists()),
        "n": experiment.n,
        "split": experiment.split.method,
        "train_rows": len(experiment.split.train),
        "test_rows": len(experiment.split.test),
        "test_users": len(experiment.users),
        "cold_users": experiment.cold_users(),
        "single_user_share": experiment.single_user_share(),
    }


def _liked_pairs(rows: Rows, settings: Settings) -> Array:
    engine = Engine(settings.model_copy(update={"max_history": MAX_HISTORY}))
    engine.add(rows)
    start, size, cells = engine.build_graph().by_user.arena
    user = np.repeat(np.arange(len(size)), size)
    place = np.arange(len(user)) - (size.cumsum() - size)[user]
    pairs: Array = user * len(rows.items) + cells["other"][start[user] + place]
    return pairs


@kernel
def _fill(
    lists: Lists, popular: Array, records: Arena, is_seen: Array, taken_by: Array, shown: Array
) -> None:
    for at, user in enumerate(lists.owners):
        size = lists.size[at]
        for place in range(size):
            shown[at, place] = item = lists.members[at, place]
            taken_by[item] = at
        for record in cells_of(records, user):
            if is_seen[record.type]:
                taken_by[record.item] = at
        for item in popular:
            if size == shown.shape[1]:
                break
            if taken_by[item] != at:
                shown[at, size] = item
                size += 1


@kernel
def _count_single(lists: Lists, by_item: Arena, liked_last: Array) -> int:
    single = 0
    for item in lists.owners:
        for liker in cells_of(by_item, item):
            liked_last[liker.other] = item
        for neighbour in lists.members[item, : lists.size[item]]:
            common = 0
            for liker in cells_of(by_item, neighbour):
                common += liked_last[liker.other] == item
                if common > 1:
                    break
            single += common == 1
    return single
