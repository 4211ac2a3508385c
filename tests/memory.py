"""The event rules and the engine with no Redis between them, for many quick examples."""

from recstore.domain.events import parse_event
from recstore.domain.meanings import OF_LIKES
from recstore.domain.records import Occurrence, records_of
from recstore.domain.rows import Rows
from recstore.domain.rules import Contents
from recstore.domain.stamps import QueueClock
from recstore.domain.tombstones import Tombstones
from recstore.model.engine import Engine
from recstore.model.reference import Reference
from tests.generated import (
    QUEUED_FROM,
    assert_same_lists,
    file_rows,
    is_file_row,
)


class InMemory:
    """Re-reads only the lists that the engine says may have changed, as a publisher does."""

    def __init__(self, settings):
        self.engine, self.now = Engine(settings), 1000 * QUEUED_FROM + 10**8
        self.contents = Contents(self.engine, Tombstones({}), {}, QueueClock(0))
        self.similar, self.next, self.peers, self.recs, self.standings = {}, {}, {}, {}, {}

    def apply(self, events):
        for event in events:
            if is_file_row(event):
                self.contents.add_rows(file_rows([event]), self.now)
            else:
                self.contents.apply(parse_event(event), self.now)
        self.contents.flush()

    def history(self, user):
        rows = self.engine.records_of(user)
        columns = (rows.items, rows.types, rows.value.tolist(), rows.stamp.tolist())
        return records_of(list(map(Occurrence, *columns)))

    def likes(self, user):
        """Each item's strength and repeats."""
        row = self.engine.update().graph.by_user.row(self.engine.users[user])
        names = self.engine.items.names
        return {names[other]: (strength, origin % 64) for other, origin, strength in row.tolist()}

    def follow(self):
        self.view = view = self.engine.update()
        touched, users, items = view.touched, self.engine.users.names, self.engine.items.names
        for source in ("similar", "next"):
            held = getattr(self, source)
            if source in view.sources:
                _keep(held, view.sources[source].lists(touched.neighbours[source]), items, items)
            else:
                held.clear()
        if view.peers:
            _keep(self.peers, view.peers.lists(touched.similar_users), users, users)
        else:
            self.peers.clear()
        _keep(self.recs, view.recommend(touched.recommendations), users, items)
        later = view.start_round()
        _keep(self.recs, view.recommend(later.users), users, items)
        for some in (touched.standings, later.standings):
            self.standings |= {
                items[n]: row for n, row in zip(some, view.standings(some).tolist(), strict=True)
            }

    def assert_equals_a_rebuild(self):
        self.follow()
        engine, items = self.engine, self.engine.items
        records = Rows.joined(filter(len, map(engine.records_of, engine.users)))
        reference = Reference(records, engine.settings, self.contents.catalogue)
        assert self.view.graph.ratings_above_max == reference.ratings_above_max
        assert_same_lists(self.similar, reference.neighbours("similar"), 1e-9)
        assert_same_lists(self.next, reference.neighbours("next"), 1e-9)
        known = {item: ([], row) for item, row in self.standings.items() if row[0]}
        assert_same_lists(known, ((item, ([], row)) for item, row in reference.standings()), 1e-9)
        assert_same_lists(self.peers, reference.similar_users(), 1e-9)
        assert_same_lists(self.recs, reference.recommendations(), 1e-9)
        for meaning in (None, *OF_LIKES):
            popularity = self.view.popularity(meaning)
            best = popularity.best(1000, items.ranks(), engine.hidden)
            names = [items.names[item] for item in best]
            assert (names, popularity.recent[best].tolist()) == reference.popular(meaning)
        assert engine.ledger.sizes == reference.sizes


def _keep(held, lists, owners, names):
    for owner, size, members, scores in zip(*lists, strict=True):
        held.pop(owners[owner], None)
        if size:
            held[owners[owner]] = ([names[m] for m in members[:size]], scores[:size].tolist())
