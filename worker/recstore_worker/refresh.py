"""Brings other users' lists and the popular list up to date, in rounds of short slices."""

import math
from collections.abc import Callable

import numpy as np

from recstore.domain.rows import Array, names_of
from recstore.model.arrays import NOTHING
from recstore.store.formats.entries import START, Position
from recstore.store.stream import Stream
from recstore.store.writer import Writer
from recstore_worker.activity import Stale
from recstore_worker.commit import Committer
from recstore_worker.pacing import Pacing
from recstore_worker.publish import Publisher
from recstore_worker.recover import Steps
from recstore_worker.shares import SharedRound
from recstore_worker.stored import Stored

_LEAST_USERS_TO_SHARE = 500
_MOST_ACTED_BESIDE_SHARES = 20_000
_MOST_ITEMS_TO_LOOK_FOR = 50
_USERS_PER_SEARCH = 1000
_POLL_SECONDS = 0.01
_DORMANT_SECONDS = 30.0


class Refresher:
    """A round covers all that was visible when it began."""

    def __init__(
        self,
        stream: Stream,
        writer: Writer,
        stored: Stored,
        publisher: Publisher,
        committer: Committer,
        pacing: Pacing,
        recovery: Steps,
        offer_jobs: Callable[[int], bool],
    ) -> None:
        self._stream, self._writer, self._stored = stream, writer, stored
        self._publisher, self._committer, self._pacing = publisher, committer, pacing
        self._recovery, self._offer_jobs = recovery, offer_jobs
        self._stale, self._called = (
            Stale(stored.engine, pacing.clock()),
            {False: START, True: START},
        )
        """By whether it is for everyone: up to which entry someone waits."""
        self._round = self._to_search = NOTHING
        self._shared: SharedRound | None = None
        self._withdrawn: list[str] = []
        self._covers, self._is_in_round, self._slice_size = committer.visible, False, 64
        self._polled_at, self._ended_at = -math.inf, pacing.clock()
        self.needs_round = self.wants_share = False

    @property
    def has_work(self) -> bool:
        return (
            self.needs_round or self._is_in_round or (self._stale.has_any and self._is_called(True))
        )

    @property
    def has_own_share(self) -> bool:
        return bool(self._shared and (self.wants_share or len(self._round)))

    def due_at(self) -> float:
        if not self.has_work:
            return self._ended_at + _DORMANT_SECONDS if self._stale.has_any else math.inf
        if self._shared and not (self.has_own_share or len(self._to_search)):
            return self._polled_at + _POLL_SECONDS
        return self._pacing.refresh_at(self._is_called(True) or self._is_called(False))

    def hear(self, until: Position, everyone: bool) -> None:
        self._called[everyone] = max(self._called[everyone], until)

    def note_acted(self, users: Array) -> None:
        """Their lists are about to be written."""
        if len(users) > _MOST_ACTED_BESIDE_SHARES:
            self._stale.mark(users, False)
            self.stop_sharing()
        elif self._shared:
            self._shared.note_acted(users)

    def stop_sharing(self) -> None:
        if shared := self._shared:
            self._shared, self._round = None, np.concatenate([self._round, shared.end()])

    def finish(self) -> None:
        """For everyone, and alone."""
        self.stop_sharing()
        while self.has_work or self._stale.has_any:
            self.run_slice(is_final=True)

    def run_slice(self, is_final: bool = False) -> None:
        started, publisher = self._pacing.clock(), self._publisher
        if not self._recovery.is_done:
            self._recovery.step()
            self._pacing.note_slice(started, ends_round=False)
            return
        if not self._is_in_round:
            self._start_round(is_final)
        elif len(self._round):
            users, self._round = np.split(self._round, [self._slice_size])
            publisher.recs.refresh(self._writer, publisher.view, users)
            self._slice_size = self._pacing.next_slice_size(len(users), started)
        elif self._shared and self.wants_share:
            self._round, self.wants_share = self._shared.take_share(), False
        elif len(self._to_search):
            users, self._to_search = np.split(self._to_search, [_USERS_PER_SEARCH])
            self._round = publisher.recs.naming(users, self._withdrawn)
        elif self._shared:
            self._polled_at = started
            if not self._shared.is_over():
                return
            self.stop_sharing()
        self._writer.note("refresh_backlog", len(self._round))
        self._is_in_round = bool(len(self._round) or len(self._to_search) or self._shared)
        self._pacing.note_slice(started, ends_round=not self._is_in_round)
        if not self._is_in_round:
            self._ended_at, is_whole = started, not self._stale.has_any
            self._committer.reach_fresh(self._covers, is_whole, is_whole and not self.needs_round)

    def _is_called(self, everyone: bool) -> bool:
        reached = self._committer.fresh if everyone else self._committer.followed
        return self._called[everyone] > reached

    def _start_round(self, is_final: bool) -> None:
        users, withdrawn = self._publisher.start_round()
        self._covers, self.needs_round = self._committer.visible, False
        self._stale.mark(users, True)
        everyone = is_final or self._pacing.is_eager or len(withdrawn) > _MOST_ITEMS_TO_LOOK_FOR
        self._round = self._stale.take(self._pacing.clock(), everyone or self._is_called(True))
        # A hidden or deleted item must leave the lists of dormant users too.
        self._withdrawn = names_of(self._stored.engine.items, withdrawn)
        self._to_search = self._stale.users() if len(withdrawn) else NOTHING
        workers = 1 + self._stored.journal.warm_readers
        if workers > 1 and len(self._round) >= _LEAST_USERS_TO_SHARE and not is_final:
            self._share_out(workers)

    def _share_out(self, workers: int) -> None:
        mirror, users, self._round = self._stored.mirror, self._round, NOTHING
        self._shared = SharedRound(
            self._stream, self._writer, mirror, users, workers, self._pacing.clock
        )
        self._stored.journal.note_round(self._shared.ticket)
        self._writer.flush()
        self.wants_share = False
        if not self._offer_jobs(1 + len(self._stored.journal.readers)):
            self.stop_sharing()
