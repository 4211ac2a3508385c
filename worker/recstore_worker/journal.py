"""The holder notes what each commit changed, for as long as a warm standby has yet to read it."""

import secrets
from collections.abc import Mapping, Sequence

import orjson

from recstore.domain.rows import Array
from recstore.store.formats.journal import Head, Line
from recstore.store.formats.names_writer import Values
from recstore.store.hashes import whole
from recstore.store.state import State
from recstore.store.stream import Stream
from recstore.store.writer import Writer
from recstore_worker.mirror import Mirror

_BYTES_PER_LINE = 2**18
_MOST_BYTES = 2**26  # a standby that is further behind loads afresh


class Journal:
    def __init__(self, stream: Stream, writer: Writer, mirror: Mirror, state: State) -> None:
        self._writer, self._mirror, self._key = writer, mirror, stream.keys.journal
        self._author, self.head = secrets.token_hex(6), state.journal
        self.readers: Sequence[int] = ()
        """The last line that each has read."""
        self.warm_readers = 0
        stored = whole(stream.connection, self._key)
        self._lines = {int(number): stored[number] for number in sorted(stored, key=int)}
        self._bytes = sum(map(len, stored.values()))
        self._line, self._line_bytes, self._has_news = Line(), 0, False
        # Doing a batch again may not show all that it changed the first time. And a head with no
        # author would be the same in every namespace that is reset or restored.
        self._has_gap = state.progress.is_cut_short or not self.head.author

    def note_records(self, users: Array, values: Values) -> None:
        self._has_news = True
        if not self.readers:
            return
        data, ends, names = values.data.data, values.ends.tolist(), self._mirror.engine.users.names
        for user, start, end in zip(users.tolist(), ends, ends[1:], strict=False):
            if start == end:
                self._line.gone.append(int(self._mirror.hashes()[user]))
            else:
                self._line.records[names[user]] = bytes(data[start:end])
            self._grow(end - start + 32)

    def note_details(self, details: Mapping[str, bytes]) -> None:
        self._has_news = True
        for item, value in details.items() if self.readers else ():
            self._line.details[item] = value.decode()
            self._grow(len(value) + 32)

    def note_settings(self, settings: str) -> None:
        self._line.settings, self._has_news = settings, True

    def note_round(self, ticket: str) -> None:
        self._line.ticket, self._has_news = ticket, True
        self.end_line()
        self._writer.note("journal", str(self.head))

    def erase(self, user: str) -> None:
        """In each line, their records give way to word that they have none."""
        for number, stored in self._lines.items():
            if orjson.dumps(user) in stored and user in (line := Line.decode(stored)).records:
                del line.records[user]
                line.gone.append(int(self._mirror.hashes()[self._mirror.engine.users[user]]))
                self._put(number, line)

    def end_line(self) -> None:
        """Before the `head` is stored, which is what makes the lines count."""
        if self._has_gap:
            self._has_gap, self.head = False, Head(self.head.number + 1, self._author)
            self._drop_until(max(self._lines, default=0))
        if self._has_news:
            self._line.authors = (self.head.author, self._author)
            self.head = Head(self.head.number + 1, self._author)
            if self.readers:
                self._put(self.head.number, self._line)
            self._line, self._line_bytes, self._has_news = Line(), 0, False
        if self._lines:
            self._drop_until(min(self.readers, default=self.head.number))

    def _grow(self, size: int) -> None:
        self._line_bytes += size
        if self._line_bytes > _BYTES_PER_LINE:
            self.end_line()
            self._has_news = True

    def _put(self, number: int, line: Line) -> None:
        stored = line.encode()
        self._bytes += len(stored) - len(self._lines.get(number, b""))
        self._lines[number] = stored
        self._writer.put(self._key, [number], [stored])

    def _drop_until(self, last: int) -> None:
        dropped = []
        for number, stored in self._lines.items():
            if number > last and self._bytes <= _MOST_BYTES:
                break
            dropped.append(number)
            self._bytes -= len(stored)
        for number in dropped:
            del self._lines[number]
        self._writer.each("HDEL", self._key, dropped)
