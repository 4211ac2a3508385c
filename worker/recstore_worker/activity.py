"""Whose stale lists a round takes: the active users', and the others' in laps."""

import math

import numpy as np

from recstore.domain.rows import Array
from recstore.model.arrays import grown
from recstore.model.engine import Engine

_LAP_SECONDS = 25 * 60  # a list may have to wait for two, and the promise is an hour


class Stale:
    def __init__(self, engine: Engine, now: float) -> None:
        self._engine, self._taken_at = engine, now
        self._marks, self._owed = np.zeros((2, 0), np.bool_)
        """By user: who is stale, and who of those was so when the lap began."""
        self.has_any = self.is_in_lap = False

    def users(self) -> Array:
        return self._marks.nonzero()[0]

    def mark(self, users: Array, is_stale: bool) -> None:
        if len(self._marks) < (count := len(self._engine.users)):
            self._marks, self._owed = grown(self._marks, count), grown(self._owed, count)
        self._marks[users] = is_stale
        self._owed &= self._marks
        self.has_any, self.is_in_lap = bool(self._marks.any()), bool(self._owed.any())

    def begin_lap(self) -> None:
        self._owed = self._marks.copy()

    def take(self, now: float, at_least: int) -> Array:
        """The active ones, and of the others that many, or what keeps the lap on time."""
        is_due, count = self._marks.copy(), len(self._marks)
        if count > (active := self._engine.settings.active_users):
            stamps = self._engine.ledger.latest_stamps(count)
            is_due[np.argpartition(stamps, -active)[:-active]] = False
            turns = max(at_least, math.ceil(count * (now - self._taken_at) / _LAP_SECONDS))
            is_due[(self._owed & ~is_due).nonzero()[0][:turns]] = True
        self._taken_at = now
        self.mark(users := is_due.nonzero()[0], False)
        return users
