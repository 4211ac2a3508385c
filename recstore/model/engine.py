"""The model behind one namespace: records go in, and exact lists come out."""

from collections.abc import Iterable, Mapping

import numpy as np

from recstore.domain.catalogue import Details
from recstore.domain.meanings import OF_LIKES
from recstore.domain.rows import Array, Numbering, Rows, names_of
from recstore.domain.scoring import tables_of
from recstore.domain.settings import Settings, Stage
from recstore.domain.stamps import FOR_EVER, NO_STAMP
from recstore.domain.strength import IGNORED, Rules, code_of, rules_of
from recstore.model.arrays import NOTHING, Marked, grown
from recstore.model.graph import Graph
from recstore.model.ids import Ids
from recstore.model.ledger import ANY, RECORD, Ledger, Scope
from recstore.model.popularity import NewestFinder
from recstore.model.scoring import SCORERS
from recstore.model.scoring.base import Histories, Updated
from recstore.model.sources import SOURCES, Source
from recstore.model.sources.base import Batch, Context
from recstore.model.tags import Tags
from recstore.model.view import Stages, Touched, View

# When more than this share of all pairs changes at once, building beats patching.
_BUILD_SHARE = 0.25
_LEAST_WORTH_A_BUILD = 1000


class Engine:
    """Change records as often as you like, then read the lists from the view of `update`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.users, self.items, self.types = Ids(), Ids(), Numbering()
        self.ledger = Ledger()
        self.hidden = np.zeros(0, np.bool_)
        self._tags = Tags()
        self._newest = {by: NewestFinder(by) for by in (None, *OF_LIKES)}
        self._sources: dict[str, Source] = {}
        self._forget_types()
        self._acted, self._unsaved = Marked(), Marked()
        self._rehidden: set[int] = set()
        self._changed_pairs = 0
        self._outdated = Stage.LIKES
        self._view: View | None = None
        self._is_built = False
        self._fit()

    def configure(self, settings: Settings) -> None:
        self._expire_view()
        self._outdated = min(self._outdated, settings.outdates(self.settings))
        self.settings = settings
        self._forget_types()

    def add(self, rows: Rows) -> None:
        records = np.empty(len(rows), RECORD)
        records["stamp"], records["value"] = rows.stamp, rows.value
        records["item"] = self.items.numbers(rows.items)[rows.item]
        records["type"] = self.types.numbers(rows.types)[rows.type]
        user = self.users.numbers(rows.users)[rows.user]
        self._fit()
        self._note(self.ledger.add(user, records), len(rows))

    def replace(self, users: Iterable[str], rows: Rows) -> None:
        """These are all the records that those users have."""
        numbers, changed, before = (
            self.note_acted(users),
            self._changed_pairs,
            self.ledger.sizes.pairs,
        )
        self.ledger.drop(numbers, Scope(NO_STAMP, FOR_EVER))
        if len(rows):
            self.add(rows)
        self._changed_pairs = changed + max(len(numbers), abs(self.ledger.sizes.pairs - before))

    def remove(self, user: str, item: str | None, event_type: str | None, until: int) -> None:
        """Drop a user's records up to a stamp: all of them, one item's, or one type's of those."""
        users = self.note_acted([user])
        item_number = ANY if item is None else self.items.get(item)
        type_number = ANY if event_type is None else self.types.get(event_type)
        if item_number is not None and type_number is not None:
            self._drop(users, Scope(NO_STAMP, until, item_number, type_number))

    def delete_items(self, until: Mapping[str, int]) -> None:
        known = {self.items[item]: stamp for item, stamp in until.items() if item in self.items}
        items, by_item = list(known), np.full(len(self.hidden), NO_STAMP - 1)
        by_item[items] = list(known.values())
        scope = Scope(NO_STAMP, FOR_EVER, until_by_item=by_item)
        if self._is_built and items:
            likers = np.concatenate([self._graph.by_item.row(item)["other"] for item in items])
            self._drop(np.unique(likers).astype(np.int64), scope)
        # The likers spare a search of all records, unless someone holds an item unliked.
        if self.ledger.holders[items].any():
            self._drop(self._counts(scope).nonzero()[0], scope)

    def count_between(self, since: int, before: int) -> int:
        return int(self._counts(Scope(since, before - 1)).sum())

    def expire(self, before: int) -> None:
        scope = Scope(NO_STAMP + 1, before - 1)
        self._drop(self._counts(scope).nonzero()[0], scope)

    def note_acted(self, users: Iterable[str]) -> Array:
        """Their records are saved again, and their lists are among the next view's touched."""
        numbers = np.unique(self.users.numbers(users))
        self._fit()
        self._note(numbers, 0)
        return numbers

    def record_count(self, user: str) -> int:
        number = self.users.get(user)
        return 0 if number is None else int(self.ledger.records.arena.size[number])

    def describe(self, item: str, details: Details) -> None:
        number = self.items[item]
        self._fit()
        self._expire_view()
        self._tags.set(number, details.tags)
        if self.hidden[number] != details.hidden:
            self.hidden[number] = details.hidden
            self._rehidden.add(number)

    def records_of(self, user: str) -> Rows:
        number = self.users.get(user)
        records = np.empty(0, RECORD) if number is None else self.ledger.records.row(number).copy()
        each = np.arange(len(records))
        return Rows(
            [user],
            names_of(self.items, records["item"]),
            names_of(self.types, records["type"]),
            np.zeros_like(each),
            each,
            each,
            records["value"],
            records["stamp"],
        )

    def is_seen(self) -> Array:
        """By type: whether such a record makes its item seen."""
        self._rules()
        return self._is_seen

    def rating_counts(self) -> dict[float, int]:
        """How often each value occurs in records whose type means a rating."""
        is_rating = [self.settings.sense(name).meaning == "rating" for name in self.types.names]
        if not any(is_rating):
            return {}
        records = np.concatenate(list(map(self.ledger.records.row, range(len(self.users)))))
        values = records["value"][np.array(is_rating)[records["type"]]]
        values, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        return dict(zip(values.tolist(), counts.tolist(), strict=True))

    def take_unsaved_users(self) -> Array:
        """Those whose records may have changed since the last call."""
        return self._unsaved.take()

    def update(self) -> View:
        """Bring counters and neighbours up to date with the records and the settings."""
        self._expire_view()
        users, rehidden = self._acted.take(), np.array(list(self._rehidden), np.int64)
        limit = max(_LEAST_WORTH_A_BUILD, _BUILD_SHARE * self.ledger.sizes.pairs)
        if self._changed_pairs > limit or (self._outdated < Stage.NONE and len(users)):
            self._outdated = Stage.LIKES
        relisted = len(rehidden) + len(self._tags.pending) * bool(self.settings.tag_weight)
        limit = max(_LEAST_WORTH_A_BUILD, _BUILD_SHARE * len(self.items))
        if relisted and self._outdated < Stage.NONE:
            self._outdated = min(self._outdated, Stage.NEIGHBOURS)
        elif relisted > limit:
            self._outdated = Stage.LIKES if len(users) else Stage.NEIGHBOURS
        self._rehidden.clear()
        self._changed_pairs = 0
        context = Context(self.ledger.records.arena, self.hidden, self.items.ranks())
        if self._outdated < Stage.NONE:
            touched = self._build(context)
        else:
            touched = self._patch(users, rehidden, context)
        stages = Stages(
            Histories(context.records, self.is_seen(), self._graph.by_user.arena),
            self._graph,
            self._sources,
            self._scorer,
            context,
            self._newest,
            self.settings.popular_window,
        )
        self._view = View(stages, touched)
        return self._view

    def build_graph(self) -> Graph:
        """The likes alone, from scratch."""
        graph, records = Graph(self.settings.max_history), self.ledger.records.arena
        graph.grow(len(records.size), len(self.hidden))
        graph.build(records, np.arange(len(self.users)), self._rules(), self.items.ranks())
        return graph

    def _patch(self, users: Array, rehidden: Array, context: Context) -> Touched:
        changes = self._graph.update(context.records, users, self._rules(), context.ranks)
        batch = Batch(users, changes, rehidden, self._tags.update())
        results = {name: source.update(batch, context) for name, source in self._sources.items()}
        lists = {name: touched for name, (_, touched) in results.items()}
        updated = Updated(results["similar"][0], lists)
        self._scorer.update(batch, updated, context)
        return Touched(updated.changed, lists, self._scorer.take_touched_users(), users)

    def _build(self, context: Context) -> Touched:
        settings, users, items = (
            self.settings,
            np.arange(len(self.users)),
            np.arange(len(self.items)),
        )
        if self._outdated <= Stage.LIKES:
            self._graph: Graph = self.build_graph()
        if self._outdated <= Stage.NEIGHBOURS:
            self._sources = {}
            self._tags.build(settings.tag_weight)
        graph, held, self._sources = self._graph, self._sources, {}
        for name, table in tables_of(settings).items():
            if (source := held.get(name)) is None:
                kind = SOURCES[name]
                source = kind(graph.by_item, graph.by_user, self._tags, settings, table.asymmetry)
                source.build(context)
            self._sources[name] = source
        self._scorer = SCORERS[settings.scorer](settings, graph, self._sources, self.users)
        self._scorer.build(context)
        self._outdated, self._is_built = Stage.NONE, True
        lists = dict.fromkeys(self._sources, items)
        return Touched(items, lists, users if self._scorer.peers else NOTHING, users)

    def _forget_types(self) -> None:
        self._known_rules = rules_of(self.settings, np.zeros(0, np.int8), np.zeros(0))
        self._is_seen = np.zeros(0, np.bool_)

    def _rules(self) -> Rules:
        codes, weights, *_ = self._known_rules
        if new := self.types.names[len(codes) :]:
            codes = np.append(codes, np.array([code_of(n, self.settings) for n in new], np.int8))
            weights = np.append(weights, [self.settings.sense(name).weight for name in new])
            self._known_rules = rules_of(self.settings, codes, weights)
            self._is_seen = codes != IGNORED
        return self._known_rules

    def _counts(self, scope: Scope) -> Array:
        return self.ledger.count(np.arange(len(self.users)), scope)

    def _drop(self, users: Array, scope: Scope) -> None:
        pairs = self.ledger.sizes.pairs
        self.ledger.drop(users, scope)
        self._note(users, pairs - self.ledger.sizes.pairs)

    def _expire_view(self) -> None:
        if self._view:
            self._view.expire()

    def _note(self, users: Array, pairs: int) -> None:
        self._expire_view()
        self._acted.add(users)
        self._unsaved.add(users)
        self._changed_pairs += pairs

    def _fit(self) -> None:
        """Keep room in every array for all known ids, and a few more."""
        ledger = self.ledger
        held = (len(ledger.records.arena.size), len(self.hidden), len(ledger.type_counts))
        needed = (len(self.users), len(self.items), len(self.types))
        if held[0] > needed[0] and held[1] > needed[1] and held[2] > needed[2]:
            return
        users, items, types = (
            room if room > count else count + count // 8 + 16
            for room, count in zip(held, needed, strict=True)
        )
        self.hidden = grown(self.hidden, items)
        self.ledger.grow(users, items, types)
        self._tags.grow(items)
        if self._is_built:
            self._graph.grow(users, items)
            for source in self._sources.values():
                source.grow()
            self._scorer.grow()
