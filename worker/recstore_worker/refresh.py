"""Brings other users' lists and the popular list up to date, in rounds of short slices."""

import numpy as np

from recstore.model.arrays import NOTHING
from recstore.store.writer import Writer
from recstore_worker.commit import Committer
from recstore_worker.pacing import Pacing
from recstore_worker.publish import Publisher
from recstore_worker.recover import Steps


class Refresher:
    """A round covers all that was visible when it began."""

    def __init__(
        self,
        writer: Writer,
        publisher: Publisher,
        committer: Committer,
        pacing: Pacing,
        recovery: Steps,
    ) -> None:
        self._writer, self._publisher, self._committer = writer, publisher, committer
        self._pacing, self._recovery = pacing, recovery
        self._round, self._covers = NOTHING, committer.visible
        self._slice_size = 64
        self.needs_round = False

    @property
    def has_work(self) -> bool:
        return self.needs_round or len(self._round) > 0

    def run_slice(self) -> None:
        started, publisher = self._pacing.clock(), self._publisher
        if not self._recovery.is_done:
            self._recovery.step()
            self._pacing.note_slice(started, ends_round=False)
            return
        if len(self._round):
            users, self._round = np.split(self._round, [self._slice_size])
            publisher.recs.publish(self._writer, publisher.view, users)
            self._slice_size = self._pacing.next_slice_size(len(users), started)
        else:
            self._round, self._covers = publisher.start_round(), self._committer.visible
            self.needs_round = False
        self._writer.note("refresh_backlog", len(self._round))
        self._pacing.note_slice(started, ends_round=not len(self._round))
        if not len(self._round):
            self._committer.reach_fresh(self._covers, is_settled=not self.needs_round)
