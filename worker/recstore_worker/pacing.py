"""When to publish and when to refresh, so that neither holds up new events."""

import math
import time
from collections.abc import Callable

_SLICE_SECONDS = 0.01
_QUIET_SECONDS = 0.02  # with no event for this long, refreshing is in nobody's way
_OVERDUE_SECONDS = 4.0  # from this age of a stale list, refreshing goes on despite events
_LONG_ROUND_SECONDS = 4.0
_TWO_ROUNDS_AND_A_REST_SECONDS = 22.0  # what an event may have to wait; the promise is 30
_CHUNK_GAP_SECONDS = 2.0  # a replay that sends nothing for this long may have died
_BACKLOG_SECONDS = 0.25
_LIVE_BESIDE_REPLAY_SECONDS = 1.0
_REPLAY_SECONDS = 60.0


class Pacing:
    def __init__(self, is_eager: bool, clock: Callable[[], float] = time.monotonic) -> None:
        self.clock = clock
        self.is_eager = is_eager
        """Someone is waiting for everything, so there is no point in resting."""
        self._last_batch = self._last_slice = self._rest_until = -math.inf
        self._chunks_until = self._round_began = -math.inf
        self._behind_since = self._live_since = self._stale_since = self._next_stale = math.inf
        self._has_backlog = self._is_in_round = False
        self._publish_cost = self._round_cost = self._last_round_cost = self._slice_cost = 0.0

    def note_batch(self, has_backlog: bool, more_chunks: bool | None, is_live: bool) -> None:
        self._last_batch = now = self.clock()
        self._has_backlog = has_backlog
        self._behind_since = min(self._behind_since, now)
        if is_live:
            self._live_since = min(self._live_since, now)
        if more_chunks is not None:
            self._chunks_until = now + _CHUNK_GAP_SECONDS if more_chunks else -math.inf

    def publish_at(self) -> float:
        """Batches grow with the backlog, so that a busy list is written once."""
        if self._chunks_until > self._last_batch:
            patience = max(_LIVE_BESIDE_REPLAY_SECONDS, 2 * self._publish_cost)
            overdue = min(self._live_since + patience, self._behind_since + _REPLAY_SECONDS)
            return min(self._chunks_until, overdue)
        if self._has_backlog:
            patience = max(_BACKLOG_SECONDS, 2 * self._publish_cost)
            return min(self._behind_since + patience, self._quiet_at())
        return self._last_batch

    def note_published(self, started: float) -> None:
        self._last_batch = now = self.clock()
        self._publish_cost = now - started
        self._behind_since = self._live_since = math.inf
        if self._is_in_round:
            self._next_stale = min(self._next_stale, now)
        else:
            self._stale_since = min(self._stale_since, now)

    def _quiet_at(self) -> float:
        return self._last_batch + _QUIET_SECONDS

    def refresh_at(self, is_awaited: bool = False) -> float:
        if self.is_eager:
            return -math.inf
        overdue = self._last_slice + self._slice_cost
        if is_awaited:
            return min(self._quiet_at(), overdue)
        overdue = max(overdue, self._stale_since + _OVERDUE_SECONDS)
        return max(min(self._quiet_at(), overdue), self._rest_until)

    def slices_owed(self) -> int:
        """How many slices to run in a row. A long, overdue round gets as much time as batches."""
        if self.clock() < self._stale_since + _OVERDUE_SECONDS:
            return 1
        share = min(1, max(self._round_cost, self._last_round_cost) / _LONG_ROUND_SECONDS)
        return max(1, min(math.ceil(share * self._publish_cost / _SLICE_SECONDS), 30))

    def next_slice_size(self, users: int, started: float) -> int:
        ideal = users * _SLICE_SECONDS / max(self.clock() - started, 1e-4)
        return max(8, min(int(ideal), 2 * users + 64))

    def note_slice(self, started: float, ends_round: bool) -> None:
        self._last_slice = now = self.clock()
        self._slice_cost = now - started
        self._round_cost += self._slice_cost
        if not self._is_in_round:
            self._round_began, self._rest_until = started, -math.inf
        self._is_in_round = not ends_round
        if ends_round:
            # Resting lets one round cover many events, which saves most of the writing.
            took = now - self._round_began
            self._rest_until = now + min(12 * took, _TWO_ROUNDS_AND_A_REST_SECONDS - 2 * took)
            self._stale_since, self._next_stale = self._next_stale, math.inf
            self._last_round_cost, self._round_cost = self._round_cost, 0.0
