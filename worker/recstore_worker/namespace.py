"""One namespace under its lease: entries become records, then visible lists, then fresh ones."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from recstore.store.failures import Fenced
from recstore.store.formats.entries import START
from recstore.store.link import Link
from recstore.store.stream import Stream
from recstore.store.writer import Writer
from recstore_worker.commit import Batch, Committer
from recstore_worker.follower import Follower
from recstore_worker.health import Health
from recstore_worker.ingest import Ingest, Outcome
from recstore_worker.mirror import Mirror
from recstore_worker.pacing import Pacing
from recstore_worker.publish import Publisher
from recstore_worker.reconfigure import Reconfigurer
from recstore_worker.recover import Recovery
from recstore_worker.refresh import Refresher
from recstore_worker.shares import end_round
from recstore_worker.stored import Stored

_LEAST_DEAD_IDS = 100_000
_RECOVERY_SECONDS_PER_TURN = 0.2


class Namespace:
    """A cache of Redis. After any exception it must be thrown away and loaded again."""

    def __init__(
        self,
        stream: Stream,
        holder: str,
        health: Health,
        pacing: Pacing,
        rewrites_all: bool,
        follower: Follower | None,
        offer_jobs: Callable[[int], bool],
    ) -> None:
        self.stream, self._pacing = stream, pacing
        connection, state = stream.connection, stream.state(brief=True)
        if state.holder not in (None, holder):
            raise Fenced("the lease is lost")
        health.allow_for(state.interactions)
        self._writer = writer = Writer(stream.keys, holder, state.token, health.pulse)
        mirror = follower and follower.hand_over(state)
        mirror = mirror or Mirror(stream, state, health.pulse)
        self._stored = stored = Stored(stream, writer, mirror, state)
        self._committer = committer = Committer(stored, writer, state)
        self._publisher = publisher = Publisher(stream, stored, writer)
        # Queued settings may be the cure for stored ones that cannot be built, so they come first.
        self._builds_after = state.reconfigured if state.token and state.pending else START
        if self._builds_after <= state.progress.cursor:
            publisher.update()
        if not state.token:
            for published in publisher.hashes:
                published.assume_no_others()
        self._recovery = Recovery(connection, writer, stored, publisher, state, rewrites_all)
        self.refresher = Refresher(
            stream,
            writer,
            stored,
            publisher,
            committer,
            pacing,
            self._recovery,
            offer_jobs,
        )
        publisher.before_recs = self.refresher.note_acted
        self._has_written = False
        self.last_call = b"0"
        """The id of the last request for a refresh that was read."""
        reconfigurer = Reconfigurer(connection, writer, stored, publisher, state.progress)
        self._ingest = Ingest(stored, committer, reconfigurer.apply, self._erase)
        is_whole = self._recovery.before_visible.is_done and self._recovery.before_fresh.is_done
        self._is_behind = not is_whole
        """The contents changed since the lists were last published."""
        self.has_backlog = False
        self.held_for: str | None = None
        """A reader, such as `verify`, that has asked for no writes meanwhile."""

    @property
    def token(self) -> str:
        return self._writer.token

    @property
    def is_caught_up(self) -> bool:
        """All that is committed is visible."""
        return not self._is_behind and self._recovery.before_visible.is_done

    def note_readers(self, readers: Sequence[tuple[int, bool]]) -> None:
        """For each standby, the last line of the journal that it has read, and if it is warm."""
        journal = self._stored.journal
        journal.readers = [read for read, _ in readers]
        journal.warm_readers = sum(is_warm for _, is_warm in readers)

    def has_expired(self, now: int) -> bool:
        return self._stored.contents.has_expired(now)

    def is_mostly_dead(self) -> bool:
        """Numbers of forgotten ids are not reused; a reload gives their memory back."""
        if self._is_behind or self.refresher.has_work:
            return False
        engine, sizes = self._stored.engine, self._stored.engine.ledger.sizes
        live = sizes.users + sizes.items + len(self._stored.contents.catalogue)
        return len(engine.users) + len(engine.items) > 2 * live + _LEAST_DEAD_IDS

    def apply(self, link: Link, batch: Batch, now: int, has_backlog: bool) -> Outcome:
        """Commit a batch, and publish it unless more is on its way."""
        with self._session(link):
            outcome = self._ingest.apply(batch, now)
            self._is_behind = True
            self.has_backlog = has_backlog or self._committer.progress.cursor < batch[-1][0]
            self._pacing.note_batch(has_backlog, outcome.more_chunks, outcome.is_live)
            if outcome.hold_for is not None:
                self._publish()
                while not self._recovery.before_visible.is_done:
                    self._work()
                self.refresher.finish()
                self.held_for = outcome.hold_for
            elif not outcome.must_rebuild and self.next_duty_at() <= self._pacing.clock():
                self._publish()
        return outcome

    def next_duty_at(self) -> float:
        """When `do_duty` next has something to do, by the monotonic clock."""
        if self._is_behind:
            is_early = self.has_backlog and self._committer.progress.cursor < self._builds_after
            return math.inf if is_early else self._pacing.publish_at()
        return self._work_at()

    def do_duty(self, link: Link) -> None:
        with self._session(link):
            if self._is_behind:
                self._publish()
            else:
                self._work()

    def _erase(self, user: str) -> None:
        if not self._stored.engine.record_count(user):
            self.refresher.stop_sharing()  # the lines before its start are about to change
            self._stored.journal.erase(user)

    def _work_at(self) -> float:
        if not self._recovery.before_visible.is_done:
            return -math.inf
        return self.refresher.due_at()

    def _work(self) -> None:
        pacing, urgent = self._pacing, self._recovery.before_visible
        if urgent.is_done:
            self.refresher.run_slice()
            for _ in range(pacing.slices_owed() - 1):
                if self.refresher.has_work:
                    self.refresher.run_slice()
            return
        end = pacing.clock() + _RECOVERY_SECONDS_PER_TURN
        while not urgent.is_done and pacing.clock() < end:
            urgent.step()
        if urgent.is_done:
            self._committer.reach_visible()

    def _publish(self) -> None:
        started = self._pacing.clock()
        self._publisher.publish(self._publisher.update())
        if self._recovery.before_visible.is_done:
            self._committer.reach_visible()
        self._is_behind, self.refresher.needs_round = False, True
        self._pacing.note_published(started)

    @contextmanager
    def _session(self, link: Link) -> Iterator[None]:
        with self._writer.session(link):
            if not self._has_written:
                self._has_written = True
                end_round(self._writer)  # the last holder's
            if self._recovery.must_note_debt:
                self._recovery.must_note_debt = False
                self._committer.owe_everyone()
            yield
