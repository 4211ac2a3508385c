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
from recstore_worker.recover import Recovery
from recstore_worker.shares import SharedRound, Workload
from recstore_worker.stored import Stored

_LEAST_USERS_TO_SHARE = 500
_MOST_ACTED_BESIDE_SHARES = 20_000
_MOST_ITEMS_TO_LOOK_FOR = 50
_USERS_PER_SEARCH = 1000
_POLL_SECONDS = 0.01
_DORMANT_SECONDS = 30.0
_DORMANT_USERS_PER_LOT = 400_000
_CALL_SECONDS = 10.0  # whoever still waits calls again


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
        recovery: Recovery,
        offer_jobs: Callable[[int], bool],
    ) -> None:
        self._stream, self._writer, self._stored = stream, writer, stored
        self._publisher, self._committer, self._pacing = publisher, committer, pacing
        self._recovery, self._offer_jobs = recovery.before_fresh, offer_jobs
        self._stale, self._lap_covers = Stale(stored.engine, pacing.clock()), committer.fresh
        self._is_hurried, self._must_hurry = False, recovery.doubts_recs
        """Whether this lap goes as fast as it can, and whether such a lap must begin."""
        self._stale.mark(np.arange(len(stored.engine.users) * recovery.doubts_recs), True)
        self._calls = dict.fromkeys((False, True), (START, -math.inf))
        """By whether it is for everyone: up to which entry someone waits, and until when."""
        self._round = self._to_search = NOTHING
        self._shared: SharedRound | None = None
        self._withdrawn: list[str] = []
        self._workload = Workload()
        self._covers, self._is_in_round, self._slice_size = committer.visible, False, 64
        self._polled_at, self._ended_at = -math.inf, pacing.clock()
        self.needs_round = self.wants_share = False

    @property
    def has_work(self) -> bool:
        is_urgent = self._is_hurried or self._is_called(True)
        return self.needs_round or self._is_in_round or (is_urgent and self._stale.has_any)

    @property
    def has_own_share(self) -> bool:
        return bool(self._shared and (self.wants_share or len(self._round)))

    @property
    def _has_chores(self) -> bool:
        """Parts of a round that are never shared."""
        return bool(len(self._to_search) or self._publisher.rankings.due)

    def due_at(self) -> float:
        if not self.has_work:
            return self._ended_at + _DORMANT_SECONDS if self._stale.has_any else math.inf
        if self._shared and not (self.has_own_share or self._has_chores):
            return self._polled_at + _POLL_SECONDS
        return self._pacing.refresh_at(self._is_hurried or any(map(self._is_called, self._calls)))

    def hear(self, until: Position, everyone: bool) -> None:
        held = self._calls[everyone][0] if self._is_called(everyone) else START
        self._calls[everyone] = max(held, until), self._pacing.clock() + _CALL_SECONDS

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
            self._workload.this_round += shared.done_by_others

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
        elif publisher.rankings.due:
            publisher.rankings.write_due()
        elif len(self._round):
            users, self._round = np.split(self._round, [self._slice_size])
            publisher.recs.refresh(self._writer, publisher.view, users)
            self._workload.this_round[self._writer.holder] += len(users)
            self._slice_size = self._pacing.next_slice_size(len(users), started)
        elif self._shared and self.wants_share:
            self._round, self.wants_share = self._shared.take_share(), False
        elif len(self._to_search):
            users, self._to_search = np.split(self._to_search, [_USERS_PER_SEARCH])
            self._writer.flush()
            self._round = publisher.recs.naming(users, self._withdrawn)
        elif self._shared:
            self._polled_at = started
            if not self._shared.is_over():
                return
            self.stop_sharing()
        self._writer.note("refresh_backlog", len(self._round))
        self._is_in_round = bool(len(self._round) or self._has_chores or self._shared)
        self._pacing.note_slice(started, ends_round=not self._is_in_round)
        if not self._is_in_round:
            self._end_round()

    def _is_called(self, everyone: bool) -> bool:
        until, lapses_at = self._calls[everyone]
        reached = self._committer.fresh if everyone else self._committer.followed
        return until > reached and self._pacing.clock() < lapses_at

    def _end_round(self) -> None:
        stale, self._ended_at = self._stale, self._pacing.clock()
        self._is_hurried &= stale.is_in_lap
        self._workload.end_round(self._writer)
        fresh = START if stale.is_in_lap else self._lap_covers if stale.has_any else self._covers
        self._committer.reach_fresh(self._covers, fresh, not (stale.has_any or self.needs_round))

    def _start_round(self, is_final: bool) -> None:
        stale, engine = self._stale, self._stored.engine
        users, withdrawn = self._publisher.start_round()
        self._stored.save_recent_users()
        self._covers, self.needs_round = self._committer.visible, False
        stale.mark(users, True)
        is_all = is_final or self._pacing.is_eager
        hurries = is_all or self._must_hurry or len(withdrawn) > _MOST_ITEMS_TO_LOOK_FOR
        hurries |= self._is_called(True) and not self._is_hurried
        if hurries or not stale.is_in_lap:
            stale.begin_lap()
            self._lap_covers, self._is_hurried, self._must_hurry = self._covers, hurries, False
        # Even a hurried lap goes in lots, so that the active users are not kept waiting.
        lot = len(engine.users) if is_all else _DORMANT_USERS_PER_LOT * self._is_hurried
        self._round = stale.take(self._pacing.clock(), lot)
        # A hidden or deleted item must leave the lists of dormant users too.
        self._withdrawn = names_of(engine.items, withdrawn)
        self._to_search = (
            stale.users() if 0 < len(withdrawn) <= _MOST_ITEMS_TO_LOOK_FOR else NOTHING
        )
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
