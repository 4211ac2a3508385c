"""Brings the model up to date, and writes the lists that an update touched."""

from collections.abc import Callable
from functools import partial

from recstore.domain.rows import Array
from recstore.domain.settings import Settings
from recstore.model.arrays import grown
from recstore.model.ranking import Lists
from recstore.model.sources import SOURCES
from recstore.model.view import View
from recstore.store.formats.lists_writer import ITEMS, USERS
from recstore.store.formats.names_writer import EscapedNames
from recstore.store.stream import Stream
from recstore.store.writer import Writer
from recstore_worker.published import (
    PublishedCounters,
    PublishedHash,
    PublishedLists,
    PublishedStandings,
)
from recstore_worker.rankings import Rankings
from recstore_worker.recs import PublishedRecs
from recstore_worker.stored import Stored


class Publisher:
    view: View
    rankings: Rankings
    recs: PublishedRecs
    before_recs: Callable[[Array], None]
    """Is told whose lists are about to be written."""

    def __init__(self, stream: Stream, stored: Stored, writer: Writer) -> None:
        self._stream, self._stored, self._writer = stream, stored, writer
        self._standings = PublishedStandings(writer.keys.norms, stored.mirror.item_fields)
        self._tables: dict[str, tuple[PublishedLists, PublishedCounters]] = {}
        self._peers: PublishedLists | None = None
        self._settings: Settings | None = None
        self._ratings_above_max: int | None = None

    @property
    def is_built(self) -> bool:
        return self._settings is not None

    @property
    def hashes(self) -> list[PublishedHash]:
        tables = (each for table in self._tables.values() for each in table)
        return [self._standings, *tables, *([self._peers] if self._peers else [])]

    def hash_at(self, key: str) -> PublishedHash | None:
        return next((each for each in self.hashes if each.key == key), None)

    def update(self) -> View:
        stored = self._stored
        self.view = view = stored.engine.update()
        if not self.is_built:
            catalogue = stored.contents.catalogue
            view.start_round()  # a model that was warm has older trends
            self.rankings = Rankings(stored.engine, view, catalogue, self._writer)
            self._was_offered = self._is_offered()
        if stored.engine.settings is not self._settings:
            self._follow(stored.engine.settings)
        return view

    def publish(self, view: View) -> None:
        writer, touched = self._writer, view.touched
        # Standings go first: readers take an item without one as deleted.
        self._standings.publish(writer, view, touched.standings)
        for source, table in self._tables.items():
            for published in table:
                published.publish(writer, view, touched.neighbours[source])
        if self._peers:
            self._peers.publish(writer, view, touched.similar_users)
        if len(self._stored.engine.users) > self._stored.engine.settings.active_users:
            self._note_offered(touched.standings)
        self.before_recs(touched.recommendations)
        self.recs.publish(writer, view, touched.recommendations)
        if (above := view.graph.ratings_above_max) != self._ratings_above_max:
            self._ratings_above_max = above
            writer.note("ratings_above_max", above)
        if relisted := self._stored.contents.relisted:
            self.rankings.relist(relisted)
            relisted.clear()

    def start_round(self) -> tuple[Array, Array]:
        """Writes what depends on everyone's likes.

        Returns the users whose lists must follow, and the items that must now leave all lists.
        """
        items, users = self.view.start_round()
        self._standings.publish(self._writer, self.view, items)
        self.rankings.recount(self.view)
        was, self._was_offered = self._was_offered, self._is_offered()
        return users, (was & ~self._was_offered[: len(was)]).nonzero()[0]

    def _note_offered(self, items: Array) -> None:
        """One that comes and goes between two rounds may reach dormant users' lists."""
        if len(self._was_offered) < len(hidden := self._stored.engine.hidden):
            self._was_offered = grown(self._was_offered, len(hidden))
        self._was_offered[items] |= self._is_offered(items)

    def _is_offered(self, items: Array | slice = slice(None)) -> Array:
        is_offered: Array = (
            self.view.sources["similar"].rows.norm[items] > 0
        ) & ~self._stored.engine.hidden[items]
        return is_offered

    def drop_unused(self) -> None:
        """The hashes that only other settings keep."""
        keys, used = self._writer.keys, {each.key for each in self.hashes}
        for key in (keys.similar_users, *(key for name in SOURCES for key in keys.table(name))):
            if key not in used:
                self._writer.command("UNLINK", key)

    def _follow(self, settings: Settings) -> None:
        """A hash whose lists change their length starts again, knowing nothing."""
        mirror, keys, output = self._stored.mirror, self._writer.keys, self._stored.mirror.output
        users, items, names = mirror.user_fields, mirror.item_fields, mirror.item_names
        held, self._tables, width = self._tables, {}, settings.neighbours
        for source in self.view.sources:
            if source not in held or held[source][0].width != width:
                (lists, counters), compute = keys.table(source), partial(_neighbours, source)
                held[source] = (
                    PublishedLists(lists, items, width, compute, names, ITEMS, output),
                    PublishedCounters(counters, items, source, names, width, output),
                )
            self._tables[source] = held[source]
        if not self.view.peers:
            self._peers = None
        elif not self._peers or self._peers.width != width:
            key, user_names = keys.similar_users, EscapedNames(users.numbering)
            self._peers = PublishedLists(key, users, width, _peers, user_names, USERS, output)
        self.recs = PublishedRecs(self._stream, mirror)
        if self.is_built:
            self.drop_unused()
        self._settings = settings


def _neighbours(source: str, view: View, items: Array) -> Lists:
    return view.sources[source].lists(items)


def _peers(view: View, users: Array) -> Lists:
    assert view.peers
    return view.peers.lists(users)
