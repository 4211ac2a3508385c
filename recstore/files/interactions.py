"""Reads files of interactions. All are checked before the first row is handed on."""

import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from recstore.domain.events import parse_type
from recstore.domain.ratings import ColumnName, rating_settings
from recstore.domain.rows import Array, Numbering, Rows
from recstore.domain.settings import Settings
from recstore.errors import InvalidInput, UnreadableFile
from recstore.files.archives import STANDARD_INPUT, parts_of
from recstore.files.events import EventReader, Events
from recstore.files.names import EVENT_FIELDS
from recstore.files.options import ReadOptions
from recstore.files.report import FileReport, Report
from recstore.files.sources import open_table
from recstore.files.table import NoEvents
from recstore.files.workspace import blaming, workspace

_ROWS_PER_STEP = 1_000_000


class Interactions:
    def __init__(
        self, paths: Sequence[Path], options: ReadOptions, settings: Settings | None = None
    ) -> None:
        if paths.count(STANDARD_INPUT) > 1:
            raise InvalidInput("standard input can be read only once")
        if options.wide and options.columns.keys() - {"user"}:
            raise InvalidInput("with --wide, only --user can name a column")
        self.report = Report(options.rejects)
        reader = EventReader(options, settings or Settings(), int(1000 * time.time()))
        read = [
            each
            for path in paths
            for each in _read(path, len(paths) == 1, reader, options, self.report)
        ]
        self._value_columns = {events.value_column for events in read} - {None}
        rows = read[0].rows if len(read) == 1 else Rows.joined(events.rows for events in read)
        if not len(rows):
            raise UnreadableFile(f"{', '.join(map(str, paths))}: {self.report.why_nothing()}")
        self.report.accepted, self._rows = len(rows), _with_parsed_types(rows)
        # Sorting numbers is many times faster than sorting their places.
        self._order = rows.user.astype(np.int64) << 32 | np.arange(len(rows), dtype=np.uint32)
        self._order.sort()
        self._order = self._order.astype(np.uint32)

    def chunks(self, size: int) -> Iterator[Rows]:
        """Grouped by user, so that each user's records are rewritten once; else in file order."""
        for at in range(0, len(self._order), size):
            rows = self._rows.take(self._order[at : at + size].astype(np.intp))
            first, last = rows.user[[0, -1]].tolist()
            own = replace(rows, users=rows.users[first : last + 1], user=rows.user - first)
            yield own.compacted()

    def whole(self) -> Rows:
        return Rows.joined(self.chunks(_ROWS_PER_STEP))

    def summary(self) -> dict[str, Any]:
        rows = self._rows
        counts = dict(zip(rows.types, np.bincount(rows.type).tolist(), strict=False))
        kinds = rows.user.astype(np.uint64) * np.uint64(len(rows.items)) + rows.item.astype(
            np.uint32
        )
        kinds *= np.uint64(2 * len(rows.types))
        kinds += (2 * rows.type + np.isnan(rows.value)).astype(np.uint32)
        kinds.sort()
        return self.report.summary() | {
            "users": int(np.count_nonzero(np.bincount(rows.user))),
            "items": int(np.count_nonzero(np.bincount(rows.item))),
            "repeats": int(np.count_nonzero(kinds[1:] == kinds[:-1])),
            "types": dict(sorted(counts.items(), key=lambda pair: -pair[1])),
        }

    @property
    def has_rating_column(self) -> bool:
        return "rating" in self._value_columns

    def rating_settings(self, settings: Settings) -> dict[str, Any]:
        """The changes that the files call for, if they plainly hold ratings."""
        if not self._value_columns:
            return {}
        rows, values = self._rows, dict[str, dict[float, int]]()
        has_value = ~np.isnan(rows.value)
        # Amounts may all differ, and only matter in that they are no ratings.
        tenths = np.rint(10 * rows.value[has_value].clip(-1, 101)).astype(np.int64) + 10
        kinds, counts = np.unique(
            rows.type[has_value].astype(np.int64) << 16 | tenths, return_counts=True
        )
        for kind, count in zip(kinds.tolist(), counts.tolist(), strict=True):
            values.setdefault(rows.types[kind >> 16], {})[(kind % 2**16 - 10) / 10] = count
        names: tuple[ColumnName, ...] = ("other", "unnamed", "rating")
        least_plain = next(name for name in names if name in self._value_columns)
        return rating_settings(values, least_plain, settings)

    def sample_items(self, count: int) -> list[str]:
        items = sorted(filter(None, self._rows.items))
        return random.Random(0).sample(items, min(count, len(items)))

    def common_users(self, pairs: Sequence[tuple[str, str]]) -> list[int]:
        """For each pair of items, how many users have rows of both."""
        rows, named = self._rows, {item for pair in pairs for item in pair}
        is_named = np.fromiter(map(named.__contains__, rows.items), np.bool_)
        which = is_named[rows.item].nonzero()[0]
        both = np.sort(rows.item[which].astype(np.int64) << 32 | rows.user[which])
        starts = both.searchsorted(np.arange(len(rows.items) + 1) << 32)
        users = dict.fromkeys(named, np.empty(0, np.uint32)) | {
            rows.items[at]: both[starts[at] : starts[at + 1]].astype(np.uint32)
            for at in is_named.nonzero()[0]
        }
        return [_in_both(*sorted((users[one], users[other]), key=len)) for one, other in pairs]


def _read(
    path: Path, is_alone: bool, reader: EventReader, options: ReadOptions, report: Report
) -> Iterator[Events]:
    with workspace() as space:
        with blaming(path):
            parts = parts_of(space, path, options.table)
        for part in parts:
            with blaming(part.name):
                notes = FileReport(report, part.name)
                try:
                    yield reader.read(open_table(space, part, EVENT_FIELDS, options), notes)
                except NoEvents as error:
                    if is_alone and len(parts) == 1:
                        raise
                    notes.note(f"passed over: {str(error).splitlines()[0]}")


def _with_parsed_types(rows: Rows) -> Rows:
    types, kinds = Numbering(), np.zeros(len(rows.types), np.int32)
    for at in np.bincount(rows.type).nonzero()[0]:
        try:
            kinds[at] = types[parse_type(rows.types[at])]
        except ValueError as error:
            raise UnreadableFile(f"the type {rows.types[at]!r} {error}") from None
    kind = kinds[rows.type] if len(types) > 1 else np.broadcast_to(np.int32(0), len(rows))
    return replace(rows, types=types.names, type=kind)


def _in_both(fewer: Array, more: Array) -> int:
    """Of sorted arrays."""
    places = more.searchsorted(fewer).clip(max=len(more) - 1)
    return len(np.unique(fewer[more[places] == fewer])) if len(fewer) else 0
