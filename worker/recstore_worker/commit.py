"""Moves a namespace's marks: the cursor of what is stored, and the watermarks of what is shown.

A commit can take many calls, and the cursor goes last. A successor applies the same entries again,
with the same reading of the clock, and so comes to the same contents.
"""

from contextlib import nullcontext
from typing import TypeAlias

from recstore.domain.rows import Array, names_of
from recstore.store.formats import receipts
from recstore.store.formats.entries import END, START, Position
from recstore.store.formats.progress import EVERYONE, Mark
from recstore.store.state import State
from recstore.store.writer import Writer
from recstore_worker.stored import Stored

Batch: TypeAlias = list[tuple[Position, list[bytes]]]

_MOST_OWED = 5000


class Committer:
    def __init__(self, stored: Stored, writer: Writer, state: State) -> None:
        self._stored, self._writer, self._keys = stored, writer, writer.keys
        self.progress = state.progress
        self.visible, self.fresh, self._logged = state.visible, state.fresh, state.logged
        self.followed = state.followed
        self._cursor_before = state.progress.cursor
        self._passed: list[Position] = []
        self._refusal: str | None = None
        self._packed = 0

    def begin(self, batch: Batch, now: int) -> tuple[Batch, int]:
        """The entries to apply now, and the time to apply them by."""
        progress, first = self.progress, batch[0][0]
        if first <= progress.cursor:
            self._start_over(first)  # someone replaced the stream, or set its ids back
        if first <= progress.batch.position:
            batch = [entry for entry in batch if entry[0] <= progress.batch.position]
        else:
            progress.batch = Mark(batch[-1][0], now)
            self._writer.note(*progress.batch_fields())
        return batch, progress.batch.number

    def note_passed(self, position: Position, events: int, refusal: str | None) -> None:
        """After a refusal, commit before the next entry."""
        self.progress.cursor = position
        self.progress.entries += 1
        self._passed.append(position)
        self._refusal = refusal
        self._packed += events - 1

    def commit(self, partial: Mark, is_atomic: bool, ends_batch: bool) -> None:
        writer, progress, stored = self._writer, self.progress, self._stored
        with writer.all_or_nothing() if is_atomic else nullcontext():
            self._owe(stored.save())
            progress.partial, progress.clock = partial, stored.contents.clock.last
            progress.ignored += stored.contents.unsaved_ignored
            stored.contents.unsaved_ignored = 0
            users, items, pairs = stored.engine.ledger.sizes
            with writer.atomically():
                stored.rejects.save(writer, ends_batch)
                self._retire_entries()
                sizes = ("users", users, "items", items, "interactions", pairs)
                due = stored.contents.next_due()
                more = ("due", "" if due is None else due, "journal", str(stored.journal.head))
                writer.note(*progress.committed_fields(), *sizes, *more)
                stored.save_via()  # with the cursor, so that each event counts once

    def owe_everyone(self) -> None:
        self.progress.owed = EVERYONE
        self._writer.note(*self.progress.owed_fields())

    def reach_visible(self) -> None:
        self.progress.owed = None
        with self._writer.atomically():
            self._writer.note(*self.progress.owed_fields())
            self.visible = self._advance(self._keys.visible, self.visible, self.progress.cursor)

    def reach_fresh(self, active: Position, everyone: Position, is_settled: bool) -> None:
        self.followed = min(active, self.visible)
        with self._writer.atomically():
            self._writer.note("followed", str(self.followed))
            self.fresh = self._advance(self._keys.fresh, self.fresh, min(everyone, self.visible))
            if is_settled:
                self._writer.note("settled", 1)

    def _advance(self, watermark: str, reached: Position, position: Position) -> Position:
        if position > reached:
            self._writer.command("XADD", watermark, "MAXLEN", 1, str(position), "reached", 1)
        return max(position, reached)

    def _owe(self, users: Array) -> None:
        owed = self.progress.owed or []
        if isinstance(owed, str) or len(owed) + len(users) > _MOST_OWED:
            self.progress.owed = EVERYONE
        else:
            self.progress.owed = owed + names_of(self._stored.engine.users, users)

    def _retire_entries(self) -> None:
        """In an order that is harmless wherever an ACL cuts it short."""
        if not self._passed:
            return
        writer, keys, cursor = self._writer, self._keys, self.progress.cursor
        passed, self._passed = self._passed, []
        unlogged = [position for position in passed if position > self._logged]
        if self._logged == START:
            # The first line tells a receipt that is older than the log from one that was lost.
            self._logged = max(self._cursor_before, START.after())
            unlogged = [position for position in unlogged if position > self._logged]
            self._log(*receipts.applied_lines([self._logged]))
        if self._refusal and unlogged:
            self._log(*receipts.applied_lines(unlogged[:-1]))
            self._log(receipts.refused_line(cursor, self._refusal))
        else:
            self._log(*receipts.applied_lines(unlogged))
        self._logged = max(self._logged, cursor)
        if self._packed:
            writer.command("DECRBY", keys.packed, self._packed)
            self._packed = 0
        if cursor == END:
            writer.command("UNLINK", keys.events)  # no id is left for another entry
        else:
            writer.command("XTRIM", keys.events, "MINID", str(cursor.after()))

    def _log(self, *lines: receipts.Line) -> None:
        for line in lines:
            self._writer.command("XADD", self._keys.receipts, "MAXLEN", "~", receipts.KEPT, *line)

    def _start_over(self, first: Position) -> None:
        progress, keys = self.progress, self._keys
        self.visible = self.fresh = self.followed = self._logged = progress.cursor = START
        self._cursor_before = first.before()
        progress.batch = progress.partial = progress.attempts = Mark()
        with self._writer.atomically():
            for key in (keys.visible, keys.fresh, keys.receipts):
                self._writer.command("UNLINK", key)
            self._writer.note(*progress.batch_fields(), *progress.attempt_fields())
            self._writer.note(
                "cursor",
                str(START),
                "partial",
                str(Mark()),
                "reconfigured",
                str(START),
                "followed",
                str(START),
            )
