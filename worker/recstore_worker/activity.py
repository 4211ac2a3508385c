"""Whose stale lists a round takes: the active users', and the others' in turn."""

import math

import numpy as np

from recstore.domain.rows import Array
from recstore.model.arrays import grown
from recstore.model.engine import Engine

_LAP_SECONDS = 45 * 60  # the promise is an hour


class Stale:
    def __init__(self, engine: Engine, now: float) -> None:
        self._engine, self._marks = engine, np.zeros(0, np.bool_)
        self._next_in_turn, self._taken_at = 0, now
        self.has_any = False

    def users(self) -> Array:
        return self._marks.nonzero()[0]

    def mark(self, users: Array, is_stale: bool) -> None:
        if len(self._marks) < (count := len(self._engine.users)):
            self._marks = grown(self._marks, count)
        self._marks[users] = is_stale
        self.has_any = bool(self._marks.any())

    def take(self, now: float, everyone: bool) -> Array:
        is_due, count = self._marks.copy(), len(self._marks)
        if not everyone and count > (active := self._engine.settings.active_users):
            is_dormant = np.ones(count, np.bool_)
            is_dormant[
                np.argpartition(self._engine.ledger.latest_stamps(count), -active)[-active:]
            ] = False
            turns = min(count, math.ceil(count * (now - self._taken_at) / _LAP_SECONDS))
            is_dormant[np.arange(self._next_in_turn, self._next_in_turn + turns) % count] = False
            self._next_in_turn = (self._next_in_turn + turns) % count
            is_due &= ~is_dormant
        self._taken_at = now
        self.mark(users := is_due.nonzero()[0], False)
        return users
