"""What a model is made of, read from Redis: records, item details and settings."""

from collections.abc import Callable
from hashlib import blake2b

import numpy as np

from recstore.domain.catalogue import Details
from recstore.domain.ratings import scale_of
from recstore.domain.rows import Array
from recstore.model.arrays import grown
from recstore.model.engine import Engine
from recstore.store.formats import details
from recstore.store.formats.fields_writer import FieldNames
from recstore.store.formats.journal import Line
from recstore.store.formats.names_writer import EscapedNames, Output
from recstore.store.formats.records_scan import rows_of, scan_records
from recstore.store.hashes import whole
from recstore.store.state import State, parse_settings
from recstore.store.stream import Stream


class Mirror:
    def __init__(self, stream: Stream, state: State, pulse: Callable[[], None]) -> None:
        self.engine = engine = Engine(state.settings)
        self.item_names, self.output = EscapedNames(engine.items), Output()
        self.user_fields, self.item_fields = FieldNames(engine.users), FieldNames(engine.items)
        self._hashes, self._hashed = np.zeros(0, np.int64), 0
        self.outdated_users: list[str] = []
        """Those whose records are in an older format; and the same for items' details."""
        for rows in scan_records(stream.connection, stream.keys, self.outdated_users):
            engine.add(rows)
            pulse()
        engine.take_unsaved_users()
        if state.has_outdated_settings and (scale := scale_of(engine.rating_counts())):
            engine.configure(state.settings.model_copy(update={"rating_max": scale}))
        stored = whole(stream.connection, stream.keys.details)
        self.outdated_items = [
            item.decode() for item in stored if details.is_outdated(stored[item])
        ]
        self.catalogue: dict[str, Details] = {}
        for item, value in stored.items():
            self._describe(item.decode(), value)

    def hashes(self) -> Array:
        """By user: what other workers know them by, in keys that must hold no id."""
        names, known = self.engine.users.names, self._hashed
        if len(names) > len(self._hashes):
            self._hashes = grown(self._hashes, len(names) + len(names) // 8)
        digests = b"".join(blake2b(name.encode(), digest_size=8).digest() for name in names[known:])
        self._hashed, self._hashes[known : len(names)] = len(names), np.frombuffer(digests, "<i8")
        return self._hashes[: len(names)]

    def follow(self, lines: list[Line]) -> None:
        """Each user's records are replaced once, however often they changed."""
        engine, records = self.engine, dict[str, bytes]()
        for line in lines:
            engine.users.numbers(line.records)
            for user in np.isin(self.hashes(), line.gone).nonzero()[0] if line.gone else ():
                records[engine.users.names[user]] = b""
            records |= line.records
            for item, value in line.details.items():
                self._describe(item, value.encode())
            if line.settings:
                engine.configure(parse_settings(line.settings.encode()))
        if records:
            engine.replace(records, rows_of(records))
            engine.take_unsaved_users()

    def _describe(self, item: str, stored: bytes) -> None:
        self.engine.describe(item, found := details.decode_details(stored))
        self.catalogue[item] = found
        if not stored:
            del self.catalogue[item]
