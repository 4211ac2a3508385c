"""After a load: learns what is published, and writes only what differs, behind live events."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from recstore.store.formats import FORMAT
from recstore.store.formats.progress import EVERYONE
from recstore.store.hashes import scan
from recstore.store.state import State
from recstore.store.transport import Connection
from recstore.store.writer import Writer
from recstore_worker.publish import Publisher
from recstore_worker.stored import Stored

_ENTRIES_PER_STEP = 15_000


class Steps:
    """Work that is done a few milliseconds at a time."""

    def __init__(self, *parts: Iterator[None]) -> None:
        self._steps, self.is_done = chain(*parts), not parts

    def step(self) -> None:
        self.is_done = next(self._steps, True) is True


class Recovery:
    """Two lots of work, by what must wait for them. A step that mends needs a current view."""

    def __init__(
        self,
        connection: Connection,
        writer: Writer,
        stored: Stored,
        publisher: Publisher,
        state: State,
        rewrites_all: bool,
    ) -> None:
        self._connection, self._writer, self._publisher = connection, writer, publisher
        self._rewrites_all, self._users = rewrites_all, stored.engine.users
        self.before_visible, self.before_fresh = Steps(), Steps()
        progress, is_older = state.progress, state.format < FORMAT or state.has_outdated_settings
        # Format 1 did not record who acted in the entries that are not yet visible.
        owes_everyone = progress.owed == EVERYONE or (is_older and not state.settled)
        self.must_note_debt = owes_everyone
        was_cut_short = progress.owed is not None or progress.is_cut_short
        self.doubts_recs = False
        """Users' lists may be stale, which is left to the rounds."""
        if not state.token:
            return
        neighbours, recs = self._mend_neighbours(), self._drop_strays()
        migration = [stored.migrate()] if is_older or stored.is_outdated else []
        if owes_everyone:
            self.before_visible = Steps(neighbours, recs, self._mend_recs())
            self.before_fresh = Steps(*migration)
        elif was_cut_short or not publisher.is_built:
            stored.engine.note_acted(progress.owed or ())
            self.before_visible, self.before_fresh = Steps(neighbours), Steps(recs, *migration)
            self.doubts_recs = True
        elif migration or not state.settled:
            self.before_fresh, self.doubts_recs = Steps(neighbours, recs, *migration), True
        else:
            for published in publisher.hashes:
                published.assume_current(publisher.view)

    def _mend_neighbours(self) -> Iterator[None]:
        for key in [published.key for published in self._publisher.hashes]:
            yield from self._mend(key)
        self._publisher.drop_unused()
        yield from self._publisher.rankings.repair(self._connection)

    def _drop_strays(self) -> Iterator[None]:
        writer, users = self._writer, self._users
        for page in scan(self._connection, writer.keys.recs):
            strays = [name for name in page if name.decode(errors="surrogateescape") not in users]
            writer.each("HDEL", writer.keys.recs, strays)
            yield

    def _mend_recs(self) -> Iterator[None]:
        publisher, writer, users = self._publisher, self._writer, self._users
        for some in publisher.recs.slices(np.arange(len(users)), _ENTRIES_PER_STEP):
            write = publisher.recs.publish if self._rewrites_all else publisher.recs.refresh
            write(writer, publisher.view, some)
            yield

    def _mend(self, key: str) -> Iterator[None]:
        """Looks the hash up at each step, since new settings may have replaced or dropped it."""
        publisher, writer = self._publisher, self._writer
        for page in scan(self._connection, key):
            if not (published := publisher.hash_at(key)):
                return
            known, strays = {}, []
            for name, value in page.items():
                if (owner := published.owners.get(name.decode(errors="surrogateescape"))) is None:
                    strays.append(name)
                else:
                    known[owner] = b"" if self._rewrites_all else value
            published.publish(writer, publisher.view, published.adopt(known))
            writer.each("HDEL", key, strays)
            yield
        if not (published := publisher.hash_at(key)):
            return
        absent = published.assume_no_others()
        for some in published.slices(absent, _ENTRIES_PER_STEP):
            if publisher.hash_at(key) is not published:
                return  # the new settings wrote every list
            published.publish(writer, publisher.view, some)
            yield
