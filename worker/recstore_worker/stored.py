"""The worker's copy of what a namespace stores: loaded from Redis, and saved back as it changes."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from recstore.domain.events import DEFAULT_TYPE
from recstore.domain.rows import Array, names_of
from recstore.domain.rules import Contents
from recstore.domain.stamps import NO_STAMP, QueueClock, time_of
from recstore.domain.tombstones import Tombstones
from recstore.domain.via import Via
from recstore.model.arrays import grown, runs
from recstore.store.formats import details, tombstones
from recstore.store.formats.names_writer import EscapedNames
from recstore.store.formats.records_writer import encode_records
from recstore.store.formats.via import decode_tallies, encode_tally
from recstore.store.hashes import whole
from recstore.store.state import State, settings_fields
from recstore.store.stream import Stream
from recstore.store.writer import Writer
from recstore_worker.journal import Journal
from recstore_worker.mirror import Mirror
from recstore_worker.rejects import Rejects

_RECORDS_PER_SLICE = 20_000
_VALUES_PER_SLICE = 2000
_RECENT_USERS = 12


class Stored:
    def __init__(self, stream: Stream, writer: Writer, mirror: Mirror, state: State) -> None:
        self._writer, connection, keys = writer, stream.connection, stream.keys
        self.mirror, self.engine = mirror, (engine := mirror.engine)
        self.journal = Journal(stream, writer, mirror, state)
        self._type_names = EscapedNames(engine.types, blank=DEFAULT_TYPE)
        is_saved = state.token and not state.has_outdated_settings
        self._saved_settings = engine.settings if is_saved else None

        scopes = whole(connection, keys.tombstones)
        self._outdated_scopes = [each for each in scopes if tombstones.is_outdated(scopes[each])]
        self._outdated_users, self._outdated_items = mirror.outdated_users, mirror.outdated_items
        self.contents = Contents(
            engine,
            Tombstones({each: tombstones.decode_tombstone(scopes[each]) for each in scopes}),
            mirror.catalogue,
            QueueClock(state.progress.clock),
        )
        self.via = Via(decode_tallies(whole(connection, keys.via)))
        letters = connection.call("XRANGE", keys.rejects, "-", "+")
        self.rejects = Rejects([letter for _, letter in letters])

        counts = whole(connection, keys.types)
        engine.types.numbers(name.decode() for name in counts)
        self._saved_type_counts = np.array(
            [int(counts.get(name.encode(), 0)) for name in engine.types.names], np.int64
        )

    @property
    def is_outdated(self) -> bool:
        """Some values are still in an older format."""
        return bool(self._outdated_users or self._outdated_scopes or self._outdated_items)

    def migrate(self) -> Iterator[None]:
        """Save those values again, a slice at each step."""
        self._save_settings()
        for _ in self._save_records(self.engine.users.numbers(self._outdated_users), False):
            yield
        for first in range(0, len(self._outdated_scopes), _VALUES_PER_SLICE):
            self._save_tombstones(self._outdated_scopes[first : first + _VALUES_PER_SLICE])
            yield
        for first in range(0, len(self._outdated_items), _VALUES_PER_SLICE):
            self._save_details(self._outdated_items[first : first + _VALUES_PER_SLICE])
            yield
        self._writer.command("HDEL", self._writer.keys.state, "floor")
        self._outdated_users, self._outdated_scopes, self._outdated_items = [], [], []

    def save(self) -> Array:
        """All that can be saved twice. Returns the users whose records were saved."""
        engine, contents = self.engine, self.contents
        contents.flush()
        users = engine.take_unsaved_users()
        for _ in self._save_records(users, True):
            pass
        # At once, since an erasure must leave the id nowhere.
        if len(gone := users[engine.ledger.records.arena.size[users] == 0]):
            self._writer.each("HDEL", self._writer.keys.recent, names_of(engine.users, gone))
        if scopes := contents.tombstones.take_unsaved():
            self._save_tombstones(scopes)
        if contents.unsaved_details:
            self.journal.note_details(self._save_details(list(contents.unsaved_details)))
            contents.unsaved_details.clear()
        self._save_type_counts()
        self._save_settings()
        self.journal.end_line()
        return users

    def save_via(self) -> None:
        if labels := sorted(self.via.unsaved):
            tallies = [encode_tally(self.via.tallies.get(label)) for label in labels]
            self._writer.put(self._writer.keys.via, labels, tallies)
            self.via.unsaved.clear()

    def save_recent_users(self) -> None:
        engine, key = self.engine, self._writer.keys.recent
        stamps = engine.ledger.latest_stamps(len(engine.users))
        users = (stamps >= NO_STAMP).nonzero()[0]
        if len(users) > _RECENT_USERS:
            users = users[stamps[users].argpartition(-_RECENT_USERS)[-_RECENT_USERS:]]
        times = [b"%d" % time for time in time_of(stamps[users])]
        with self._writer.atomically():
            self._writer.command("UNLINK", key)
            self._writer.put(key, names_of(engine.users, users), times)

    def _save_settings(self) -> None:
        if self.engine.settings is not self._saved_settings:
            self._saved_settings = self.engine.settings
            self._writer.note(*settings_fields(self.engine.settings))
            self.journal.note_settings(self.engine.settings.model_dump_json())

    def _save_records(self, users: Array, is_news: bool) -> Iterator[None]:
        engine, mirror, key = self.engine, self.mirror, self._writer.keys.records
        ends = [len(users)] * bool(len(users))
        if len(users) > 1:
            slices = engine.ledger.records.arena.size[users].cumsum() // _RECORDS_PER_SLICE
            ends = runs(slices)[1][1:].tolist()
        for first, end in pairwise([0, *ends]):
            some, records = users[first:end], engine.ledger.records.arena
            values = encode_records(
                records, some, mirror.item_names, self._type_names, mirror.output
            )
            self._writer.put_values(key, mirror.user_fields, some, values)
            if is_news:
                self.journal.note_records(some, values)
            yield

    def _save_tombstones(self, scopes: Sequence[bytes]) -> None:
        held = map(self.contents.tombstones.get, scopes)
        values = list(map(tombstones.encode_tombstone, held))
        self._writer.put(self._writer.keys.tombstones, scopes, values)

    def _save_details(self, items: Sequence[str]) -> dict[str, bytes]:
        values = [details.encode_details(self.contents.catalogue.get(item)) for item in items]
        self._writer.put(self._writer.keys.details, items, values)
        return dict(zip(items, values, strict=True))

    def _save_type_counts(self) -> None:
        counts, saved = self.engine.ledger.type_counts, self._saved_type_counts
        if len(saved) < len(counts):
            self._saved_type_counts = saved = grown(saved, len(counts))
        changed = (counts != saved[: len(counts)]).nonzero()[0]
        saved[: len(counts)] = counts
        values = [b"%d" % count if count else b"" for count in counts[changed].tolist()]
        self._writer.put(self._writer.keys.types, names_of(self.engine.types, changed), values)
