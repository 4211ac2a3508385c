"""Users' lists. Several workers write them, so what Redis holds is read, not remembered."""

import numpy as np
import orjson

from recstore.domain.rows import Array, names_of
from recstore.model.ranking import Lists
from recstore.model.view import View
from recstore.store.formats.lists_drift import drifted
from recstore.store.formats.lists_writer import ITEMS, encode_lists
from recstore.store.formats.names_writer import Values
from recstore.store.stream import Stream
from recstore.store.writer import Writer
from recstore_worker.mirror import Mirror
from recstore_worker.published import Published


class PublishedRecs(Published):
    """`publish` writes every list that it is asked to, since its user has just acted."""

    ENTRIES_PER_READ = 24_000

    def __init__(self, stream: Stream, mirror: Mirror) -> None:
        super().__init__(
            stream.keys.recs, mirror.user_fields, mirror.engine.settings.recommendations
        )
        self._connection, self._mirror = stream.connection, mirror

    def take_changed(self, view: View, owners: Array) -> tuple[Array, Values]:
        return owners, self._encode(view, owners)

    def refresh(self, writer: Writer, view: View, users: Array) -> None:
        writer.flush()  # since the stored lists are read on another socket
        for some in self.slices(users, self.ENTRIES_PER_READ):
            writer.put_values(self.key, self._field_names, *self.differing(view, some))

    def differing(self, view: View, users: Array) -> tuple[Array, Values]:
        """Those whose stored list will not do, and their true ones."""
        lists = view.recommend(users)
        which = drifted(self._stored(users), self._encoded(lists, np.arange(len(users))))
        return users[which], self._encoded(lists, which)

    def naming(self, users: Array, items: list[str]) -> Array:
        """Those whose stored list has one of the items."""
        stored = [value or b"" for value in self._stored(users)]
        everything = b"".join(stored)
        found = [name for name in map(orjson.dumps, items) if name in everything]
        return (
            users[[any(map(value.__contains__, found)) for value in stored]] if found else users[:0]
        )

    def _stored(self, users: Array) -> list[bytes | None]:
        stored: list[bytes | None] = self._connection.call(
            "HMGET", self.key, *names_of(self.owners, users)
        )
        return stored

    def _encode(self, view: View, owners: Array) -> Values:
        return self._encoded(view.recommend(owners), np.arange(len(owners)))

    def _encoded(self, lists: Lists, which: Array) -> Values:
        return encode_lists(lists, which, self._mirror.item_names, ITEMS, self._mirror.output)
