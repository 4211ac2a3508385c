"""A warm standby: it keeps a model in step with the journal, and does shares of the refreshing."""

import logging
import math
import threading
import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from recstore.domain.rows import names_of
from recstore.errors import RecstoreError
from recstore.store.formats.journal import Head, Line
from recstore.store.hashes import fetch
from recstore.store.plans import Argument
from recstore.store.state import State
from recstore.store.stream import Stream
from recstore_worker.health import summary_of
from recstore_worker.mirror import Mirror
from recstore_worker.recs import PublishedRecs
from recstore_worker.shares import ask_round, short_hashes

log = logging.getLogger(__name__)

_NOTICED_SECONDS = 3.0  # by then the holder has seen this worker, and keeps the journal for it
_RETRY_SECONDS = 5.0
_LINES_PER_READ = 1000


class Follower:
    """Its methods may be called from several threads."""

    def __init__(self, stream: Stream, name: str) -> None:
        self._stream, self._name, self._lock = stream, name, threading.Lock()
        self._mirror: Mirror | None = None
        self._head = self._told = Head()
        """The last line that was read, and the last that it has heard of."""
        self._ticket = ""
        """Of the round that begins at that line, if any."""
        self._first_exact = 0
        """The line from which on the mirror equals the holder's."""
        self._load_at = math.inf

    @property
    def read(self) -> int:
        return self._head.number

    @property
    def is_warm(self) -> bool:
        return self._mirror is not None

    def keep_up(self, head: Head, is_standby: Callable[[], bool]) -> None:
        with self._lock:
            if not is_standby():
                return
            try:
                if not self._mirror:
                    self._head = head
                    self._load_at = min(self._load_at, time.monotonic() + _NOTICED_SECONDS)
                    if time.monotonic() >= self._load_at:
                        self._load()
                elif head not in (self._head, self._told):
                    self._catch_up(self._stream.state(brief=True), stops_at_rounds=True)
                self._told = head
            except RecstoreError:  # the loop reports outages
                self._told, self._load_at = head, time.monotonic() + _RETRY_SECONDS
            except Exception as error:
                log.exception("%s: %s", self._stream.keys.namespace, summary_of(error))
                self._mirror, self._load_at = None, time.monotonic() + 12 * _RETRY_SECONDS

    def hand_over(self, state: State) -> Mirror | None:
        """To the loop, which holds the lease now. It waits for a load that is under way."""
        with self._lock:
            try:
                if self._mirror and state.token:
                    self._catch_up(state, stops_at_rounds=False)
                return self._mirror if state.token and self.read >= self._first_exact else None
            finally:
                self._mirror, self._load_at = None, math.inf

    def take_share(self) -> None:
        if not self.is_warm:
            return
        with self._lock:
            if self._mirror:
                self._catch_up(self._stream.state(brief=True), stops_at_rounds=True)
            if self._mirror and self._ticket and (found := self._ask("take")):
                self._refresh(self._mirror, *found)

    def _load(self) -> None:
        """Records change while they are read, which the lines since the start put right."""
        started, state = time.monotonic(), self._stream.state(brief=True)
        if state.has_outdated_settings or not state.journal.author:
            self._load_at = started + _RETRY_SECONDS
            return
        self._head, self._ticket = state.journal, ""
        primary = self._primary()
        mirror = Mirror(self._stream, state, lambda: None)
        mirror.engine.update()
        for names in (mirror.user_fields, mirror.item_fields, mirror.item_names):
            names.text()  # so that a takeover need not
        state = self._stream.state(brief=True)
        if primary != self._primary():
            return  # it may have read what the failover lost
        self._mirror, self._first_exact = mirror, state.journal.number + state.progress.is_cut_short
        self._catch_up(state, stops_at_rounds=False)
        if self._mirror:
            log.info("%s: warm in %.1f s", self._stream.keys.namespace, time.monotonic() - started)

    def _primary(self) -> object:
        return (topology := self._stream.connection.topology()) and topology.address

    def _catch_up(self, state: State, stops_at_rounds: bool) -> None:
        """A share must be computed from exactly what the holder had when its round began."""
        mirror, stop = self._mirror, None
        assert mirror
        if stops_at_rounds:
            stop = self._stream.connection.call("HGET", self._stream.keys.round, "ticket")
        while self._head != state.journal and self._ticket.encode() != stop:
            if not (lines := self._next_lines(state.journal, stop)):
                log.info("%s: the journal has a gap; loading afresh", self._stream.keys.namespace)
                self._mirror, self._load_at = None, time.monotonic() + 1
                return
            try:
                mirror.follow(lines)
                mirror.engine.update()
            except BaseException:
                self._mirror = None
                raise
            self._head = Head(self.read + len(lines), lines[-1].authors[1])
            self._ticket = (self.read >= self._first_exact and lines[-1].ticket) or ""

    def _next_lines(self, last: Head, stop: bytes | None) -> list[Line]:
        numbers = range(self.read + 1, min(self.read + _LINES_PER_READ, last.number) + 1)
        stored = self._stream.connection.run(
            fetch(list(map(str, numbers)), self._stream.keys.journal)
        )
        lines, author = [], self._head.author
        for (found,) in map(stored.__getitem__, map(str, numbers)):
            if not found or (line := Line.decode(found)).authors[0] != author:
                break
            lines.append(line)
            author = line.authors[1]
            if line.ticket and line.ticket.encode() == stop:
                break
        return lines

    def _refresh(self, mirror: Mirror, share: int, wanted: bytes) -> None:
        (view := mirror.engine.update()).start_round()
        hashes, recs = mirror.hashes(), PublishedRecs(self._stream, mirror)
        users = np.isin(short_hashes(hashes), np.frombuffer(wanted, "<u4")).nonzero()[0]
        for some in recs.slices(users, recs.ENTRIES_PER_READ):
            changed, (data, ends) = recs.differing(view, some)
            lists = (data[start:end].tobytes() for start, end in pairwise(ends.tolist()))
            each = zip(hashes[changed].tolist(), names_of(recs.owners, changed), lists, strict=True)
            if not self._ask("put", *(part for user in each for part in user)):
                return
        self._ask("done", share, self._name)
        self._ticket = ""

    def _ask(self, *words: Argument) -> Any:
        return ask_round(self._stream, self._ticket, *words)
