"""What each event does to a namespace's contents, as docs/events.md states it.

Applying events again, over contents that already hold some of their effects, gives the same
contents. The one exception is a merge.
"""

import heapq
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Protocol

import numpy as np

from recstore.domain.catalogue import Details
from recstore.domain.events import CLOCK_SKEW_MS, DEFAULT_TYPE, MAX_ATTRIBUTES, Event
from recstore.domain.rows import Array, Row, Rows
from recstore.domain.settings import Settings
from recstore.domain.stamps import (
    FOR_EVER,
    NO_STAMP,
    PROVISIONAL,
    QueueClock,
    end_of,
    is_queued,
    stamp_of,
)
from recstore.domain.tombstones import Tombstones, Until
from recstore.errors import InvalidInput


class Records(Protocol):
    """Keeps the latest occurrences of each kind of record. Every bound is a stamp."""

    settings: Settings

    def add(self, rows: Rows) -> None: ...
    def remove(self, user: str, item: str | None, event_type: str | None, until: int) -> None: ...
    def delete_items(self, until: Mapping[str, int]) -> None: ...
    def count_between(self, since: int, before: int) -> int: ...
    def expire(self, before: int) -> None: ...
    def records_of(self, user: str) -> Rows: ...
    def describe(self, item: str, details: Details) -> None: ...


class Contents:
    """`queued` is always the time, in milliseconds, at which Redis took the entry.

    The records have been told of the catalogue that it starts with.
    """

    def __init__(
        self,
        records: Records,
        tombstones: Tombstones,
        catalogue: dict[str, Details],
        clock: QueueClock,
    ) -> None:
        self._records, self.tombstones = records, tombstones
        self.catalogue, self.clock = catalogue, clock
        self.unsaved_details: set[str] = set()
        self.unsaved_ignored = 0
        """Events of a kind that is not stored."""
        self.relisted: dict[str, Details] = {}
        """Items whose details changed, with those that they had. The publisher clears it."""
        self._schedule: list[tuple[int, str]] = []
        """A heap of the times at which items are due, among others that no longer hold."""
        # Both are done in bulk, by `flush`.
        self._adds: list[Row] = []
        self._deletions: dict[str, int] = {}
        self._latest_queued, self._has_given_times = 0, False
        for item, details in catalogue.items():
            if details.due is not None:
                heapq.heappush(self._schedule, (details.due, item))

    def apply(self, event: Event, queued: int) -> None:
        """Raises InvalidInput, having done the rest, if an item has no room for an attribute."""
        self._latest_queued, given = queued, event.given_time(queued)
        if given is not None and given > queued:
            self.clock.pass_by(given, queued)
        user, item = event.user or "", event.item or ""
        if event.op == "add":
            event_type = event.type or DEFAULT_TYPE
            if not self._records.settings.sense(event_type).is_stored:
                self.unsaved_ignored += 1
                return
            if item in self._deletions:
                self.flush()
            stamp = self._stamp(given, queued)
            if given is None and event.time is not None:
                stamp += PROVISIONAL
            self._has_given_times |= given is not None
            self._adds.append((user, item, event_type, event.value, stamp))
        elif event.op == "set_item":
            self._set_item(item, event, self._stamp(given, queued))
        elif event.into:
            self._merge(user, event.into, self._until(None, queued))
        else:
            self._remove(event, self._until(given, queued), is_timed=given is not None)

    def add_rows(self, rows: Rows, queued: int) -> None:
        self.flush()
        self._latest_queued = queued
        is_stored = [self._records.settings.sense(name).is_stored for name in rows.types]
        if not all(is_stored):
            count, rows = len(rows), rows.take(np.array(is_stored)[rows.type]).compacted()
            self.unsaved_ignored += count - len(rows)
        is_ahead = rows.time > queued + CLOCK_SKEW_MS
        rows.stamp[is_ahead] = [
            self.clock.tick(queued) + PROVISIONAL for _ in range(is_ahead.sum())
        ]
        self._admit(rows, is_ahead)

    def next_due(self) -> int | None:
        """When the clock will next show or hide an item."""
        while self._schedule:
            due, item = self._schedule[0]
            if item in self.catalogue and self.catalogue[item].due == due:
                return due
            heapq.heappop(self._schedule)
        return None

    def has_expired(self, now: int) -> bool:
        if (due := self.next_due()) is not None and due <= now:
            return True
        floor = self._records.settings.floor(now)
        if floor == NO_STAMP:
            return False
        has_old_merge = self.tombstones.oldest_merge < floor
        return has_old_merge or self._records.count_between(NO_STAMP + 1, floor) > 0

    def expire(self, now: int) -> None:
        self.flush()
        while (due := self.next_due()) is not None and due <= now:
            with self._changing(heapq.heappop(self._schedule)[1], now):
                pass
        if (floor := self._records.settings.floor(now)) != NO_STAMP:
            self._records.expire(floor)
            self.tombstones.expire_merges(floor)

    def flush(self) -> None:
        """Call it before reading the records."""
        self._flush_adds()
        if self._deletions:
            deletions, self._deletions = self._deletions, {}
            self._records.delete_items(deletions)

    def _stamp(self, given: int | None, queued: int) -> int:
        return self.clock.tick(queued) if given is None else stamp_of(given)

    def _until(self, given: int | None, queued: int) -> Until:
        """A removal covers its whole millisecond, but nothing that is queued after it."""
        stamp = self.clock.tick(queued)
        by_the_clock = min(stamp, end_of(queued if given is None else given))
        if given is not None and given > queued:
            by_the_clock = end_of(given)
        return Until(by_the_clock, stamp if given is None else by_the_clock)

    def _remove(self, event: Event, until: Until, is_timed: bool) -> None:
        if event.user and not event.item and not is_timed:
            until = self._past_fast_clocks(event.user, until)
        self.tombstones.add_removal(event.user, event.item, event.type, until)
        last = until.given if is_timed else FOR_EVER
        if event.user:
            self._flush_adds()
            self._records.remove(event.user, event.item, event.type, last)
        elif item := event.item:
            self._deletions[item] = max(last, self._deletions.get(item, last))
            if item in self.catalogue:
                with self._changing(item, self._latest_queued) as details:
                    details.drop_until(last)

    def _past_fast_clocks(self, user: str, until: Until) -> Until:
        """An erasure also keeps out retries of the events that it drops ahead of their time."""
        self._flush_adds()
        stamps = self._records.records_of(user).stamp
        is_skewed = ~is_queued(stamps) & (stamps <= until.given + stamp_of(CLOCK_SKEW_MS))
        return until._replace(given=int(stamps.max(initial=until.given, where=is_skewed)))

    def _merge(self, user: str, into: str, until: Until) -> None:
        self.flush()
        moved = replace(self._records.records_of(user), users=[into])
        if len(moved):
            self._records.add(moved.take(~self.tombstones.stop_at_merge(moved)))
        self._records.remove(user, None, None, FOR_EVER)
        self.tombstones.add_merge(user, until)

    def _set_item(self, item: str, event: Event, stamp: int) -> None:
        if is_queued(stamp) or stamp > self.tombstones.deleted_until(item).given:
            with self._changing(item, self._latest_queued) as details:
                refused = details.set(event, stamp)
            if refused:
                raise InvalidInput(
                    f"the item has {MAX_ATTRIBUTES} attributes, so {len(refused)} new ones were "
                    "left out; its other details were set"
                )

    @contextmanager
    def _changing(self, item: str, now: int) -> Iterator[Details]:
        details = self.catalogue.get(item) or Details()
        before, was_due = details.copy(), details.due
        yield details
        details.follow_clock(now)
        if (due := details.due) is not None and due != was_due:
            heapq.heappush(self._schedule, (due, item))
        self._records.describe(item, details)
        self.catalogue[item] = details
        if not details.stamps:
            del self.catalogue[item]
        self.unsaved_details.add(item)
        self.relisted.setdefault(item, before)

    def _flush_adds(self) -> None:
        if self._adds:
            rows, self._adds = Rows.of(self._adds), []
            if self._has_given_times:
                self._admit(rows, is_queued(rows.stamp))
            else:
                self._records.add(rows)
            self._has_given_times = False

    def _admit(self, rows: Rows, is_new: Array) -> None:
        """A row that has just been stamped by the queue is later than every removal."""
        floor = self._records.settings.floor(self._latest_queued)
        is_old = self.tombstones.keep_out(rows, floor, is_new)
        self._records.add(rows.take(~is_old) if np.count_nonzero(is_old) else rows)
