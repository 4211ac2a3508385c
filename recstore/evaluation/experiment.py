"""A model of the training part, and the test items that it should find."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from recstore.domain.catalogue import Details
from recstore.domain.rows import Array, Rows, names_of
from recstore.domain.settings import MAX_HISTORY, Settings, Stage
from recstore.errors import RecstoreError
from recstore.evaluation.metrics import EMPTY, per_user, summarise
from recstore.evaluation.split import Split
from recstore.model.arrays import Arena, cells_of
from recstore.model.engine import Engine
from recstore.model.jit import kernel
from recstore.model.ranking import Lists
from recstore.model.scoring.base import Histories
from recstore.model.view import View

_TOP_NEIGHBOURS = 10


class NothingToPredict(RecstoreError):
    pass


class Experiment:
    """Rows and engines number ids alike, since an engine takes names in the order listed."""

    def __init__(
        self, split: Split, settings: Settings, n: int, catalogue: Mapping[str, Details]
    ) -> None:
        self.split, self.n, self.catalogue = split, n, catalogue
        self._items = len(split.train.items)
        self._askers = self.engine = engine_of(split.train, settings, catalogue)
        if split.live is not None:
            self._askers = engine_of(split.live, settings, {})
        past = split.histories
        seen = (past.user * self._items + past.item)[self._askers.is_seen()[past.type]]
        # The targets stay those of the first settings, so that trials compare fairly.
        self.targets = np.setdiff1d(_liked_pairs(split.test, settings), seen)
        self.users, self._relevant = np.unique(self.targets // self._items, return_counts=True)
        if not len(self.users):
            raise NothingToPredict(
                "the test part holds no liked item that its user had not seen before; "
                "give more data, or another --test file"
            )
        self._live: Histories | None = None
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        """Recomputes only the stages that the change reaches."""
        askers = self._askers
        self.engine.configure(settings.model_copy(update={"recommendations": self.n}))
        self._view = self.engine.update()
        if askers is not self.engine:
            has_other_likes = settings.outdates(askers.settings) == Stage.LIKES
            if has_other_likes or not self._live:
                askers.configure(settings)
                likes = askers.build_graph().by_user.arena
                self._live = Histories(askers.ledger.records.arena, askers.is_seen(), likes)

    def learn(self, rows: Rows) -> None:
        users, items = (
            names_of(self.engine.users, rows.user),
            names_of(self.engine.items, rows.item),
        )
        each = np.arange(len(rows))
        self.engine.add(replace(rows, users=users, items=items, user=each, item=each))
        self._view = self.engine.update()

    def start_round(self) -> Array:
        """Follow the trends, as a worker does between events. Returns the popular items."""
        self._view.start_round()
        return self.popular()

    def keep_users(self, most: int, seed: int) -> None:
        kept = np.sort(np.random.default_rng(seed).permutation(len(self.users))[:most])
        self.users, self._relevant = self.users[kept], self._relevant[kept]

    def popular(self) -> Array:
        return self._view.popularity().best(
            self._items, self.engine.items.ranks(), self.engine.hidden
        )

    def served(self, lists: Lists, popular: Array) -> Array:
        """What `recommend` returns: the model's list, filled with unseen popular items."""
        shown, histories = np.full((len(lists.owners), self.n), EMPTY), self._histories()
        _fill(lists, popular, histories, np.full(len(self.engine.items), -1), shown)
        return shown

    def lists_for(self, users: Array, popular: Array) -> Array:
        return self.served(self._view.recommend(users, self._histories()), popular)

    def popular_lists_for(self, users: Array, popular: Array) -> Array:
        return self.served(Lists.empty(users, self.n), popular)

    def model_lists(self) -> Array:
        return self.lists_for(self.users, self.popular())

    def popular_lists(self) -> Array:
        return self.popular_lists_for(self.users, self.popular())

    def samples(self, shown: Array) -> dict[str, Array]:
        """The metrics of one list for each of `users`."""
        pairs = self.users[:, None] * self._items + shown
        found = self.targets[self.targets.searchsorted(pairs).clip(max=len(self.targets) - 1)]
        could_be_target = (shown != EMPTY) & (shown < self._items)
        return per_user((found == pairs) & could_be_target, self._relevant)

    def coverage(self, shown: Array) -> float:
        distinct = np.count_nonzero(np.bincount(shown[shown != EMPTY]))
        known = np.count_nonzero(self._view.sources["similar"].rows.norm)
        return int(distinct) / max(int(known), self.engine.ledger.sizes.items, 1)

    def score(self, shown: Array) -> dict[str, Any]:
        return summarise(self.samples(shown)) | {"coverage": self.coverage(shown)}

    def cold_users(self) -> int:
        return int((self._histories().records.size[self.users] == 0).sum())

    def similar_lists(self) -> int:
        return similar_lists(self._view)

    def single_user_share(self) -> float:
        """Of all items' top ten neighbours, the share that rest on one shared user."""
        lists = self._view.sources["similar"].lists(np.arange(self._items))
        lists.size[:] = np.minimum(lists.size, _TOP_NEIGHBOURS)
        marks = np.full(len(self.engine.users), -1)
        single = _count_single(lists, self._view.graph.by_item.arena, marks)
        return single / max(1, int(lists.size.sum()))

    def _histories(self) -> Histories:
        return self._live or self._view.histories


def engine_of(rows: Rows, settings: Settings, catalogue: Mapping[str, Details]) -> Engine:
    """An item that is hidden now was on offer when these rows came, so only its tags count."""
    engine = Engine(settings)
    engine.add(rows)
    for item, details in catalogue.items():
        engine.describe(item, Details({"tags": details.tags}))
    return engine


def similar_lists(view: View) -> int:
    return int(np.count_nonzero(view.sources["similar"].rows.size))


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
    lists: Lists, popular: Array, histories: Histories, taken_by: Array, shown: Array
) -> None:
    for at, user in enumerate(lists.owners):
        size = lists.size[at]
        for place in range(size):
            shown[at, place] = item = lists.members[at, place]
            taken_by[item] = at
        for record in cells_of(histories.records, user):
            if histories.is_seen[record.type]:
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
