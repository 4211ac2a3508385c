"""Reads files of interactions. All are checked before the first row is handed on."""

import random
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from recstore.domain.events import parse_type
from recstore.domain.ratings import ColumnName, rating_settings
from recstore.domain.rows import Numbering, Rows
from recstore.domain.settings import Settings
from recstore.errors import InvalidInput, UnreadableFile
from recstore.files.archives import STANDARD_INPUT, parts_of
from recstore.files.events import EventReader
from recstore.files.names import EVENT_FIELDS
from recstore.files.options import ReadOptions
from recstore.files.report import FileReport, Report
from recstore.files.sources import open_table
from recstore.files.workspace import Workspace, blaming, workspace

_ROWS_PER_FETCH = 1_000_000


class Interactions:
    def __init__(
        self, space: Workspace, paths: Sequence[Path], options: ReadOptions, settings: Settings
    ) -> None:
        if paths.count(STANDARD_INPUT) > 1:
            raise InvalidInput("standard input can be read only once")
        if options.wide and options.columns.keys() - {"user"}:
            raise InvalidInput("with --wide, only --user can name a column")
        self._space, self.report = space, Report(options.rejects)
        reader, read = EventReader(options, settings, int(1000 * time.time())), []
        for path in paths:
            with blaming(path):
                parts = parts_of(space, path, options.table)
            for part in parts:
                with blaming(part.name):
                    table = open_table(space, part, EVENT_FIELDS, options)
                    read.append(reader.read(table, FileReport(self.report, part.name)))
        self._value_columns = {events.value_column for events in read} - {None}
        each = (f"SELECT *, {at} AS file FROM ({events.query})" for at, events in enumerate(read))
        self._number(f"({' UNION ALL '.join(each)})")
        if not self.report.accepted:
            raise UnreadableFile(f"{', '.join(map(str, paths))}: {self.report.why_nothing()}")

    def summary(self) -> dict[str, Any]:
        space = self._space
        (records,) = space.row(
            f'SELECT count(DISTINCT hash("user", item, type, isnan(value))) FROM {self._rows}'
        )
        counts = space.rows(
            f"SELECT type, count(*) FROM {self._rows} GROUP BY 1 ORDER BY 2 DESC, 1"
        )
        return self.report.summary() | {
            "users": space.value(f"SELECT count(*) FROM {self._users}"),
            "items": len(self._items),
            "repeats": self.report.accepted - records,
            "types": {self._types[number]: count for number, count in counts},
        }

    def chunks(self, size: int) -> Iterator[Rows]:
        """Grouped by user, so that each user's records are rewritten once; else in file order."""
        for first in range(0, self.report.accepted, _ROWS_PER_FETCH):
            span = f"rowid BETWEEN {first} AND {first + _ROWS_PER_FETCH - 1}"
            columns = self._space.db.execute(f"FROM {self._rows} WHERE {span}").fetchnumpy()
            user, item, kind, value, stamp = (np.asarray(column) for column in columns.values())
            span = f"number BETWEEN {user[0]} AND {user[-1]}"
            names = self._names(f"FROM {self._users} WHERE {span}")
            user = user.astype(np.int64) - user[0]
            rows = Rows(names, self._items, self._types, user, item, kind, value, stamp)
            for at in range(0, len(rows), size):
                yield rows.take(slice(at, at + size)).compacted()

    @property
    def has_rating_column(self) -> bool:
        return "rating" in self._value_columns

    def rating_settings(self, settings: Settings) -> dict[str, Any]:
        """The changes that the files call for, if they plainly hold ratings."""
        if not self._value_columns:
            return {}
        values: dict[str, dict[float, int]] = {}
        # Amounts may all differ, and only matter in that they are no ratings.
        for number, value, count in self._space.rows(
            f"""SELECT type, round(least(greatest(value, -1), 101), 1), count(*) FROM {self._rows}
            WHERE NOT isnan(value) GROUP BY ALL"""
        ):
            values.setdefault(self._types[number], {})[value] = count
        kinds: tuple[ColumnName, ...] = ("other", "unnamed", "rating")
        least_plain = next(kind for kind in kinds if kind in self._value_columns)
        return rating_settings(values, least_plain, settings)

    def sample_items(self, count: int) -> list[str]:
        return random.Random(0).sample(sorted(self._items), min(count, len(self._items)))

    def common_users(self, pairs: Sequence[tuple[str, str]]) -> list[int]:
        """For each pair of items, how many users have rows of both."""
        numbers = dict(zip(self._items, range(len(self._items)), strict=True))
        wanted = sorted({numbers[item] for pair in pairs for item in pair if item in numbers})
        query = f"""SELECT item, list("user") AS users FROM {self._rows}
            WHERE item IN (SELECT unnest('{wanted}'::INT[])) GROUP BY item"""
        found = self._space.db.execute(query).fetchnumpy()
        users = dict(zip(found["item"].tolist(), found["users"], strict=True))
        sides = (
            [users.get(numbers.get(item), np.empty(0, int)) for item in pair] for pair in pairs
        )
        return [len(set(one[np.isin(one, other, kind="table")])) for one, other in sides]

    def _number(self, good: str) -> None:
        """Store the rows with numbers in place of their names."""
        space = self._space
        self._users, items, types = (
            space.store(
                f"""SELECT name, (row_number() OVER () - 1)::INT AS number
                FROM (SELECT DISTINCT "{field}" AS name FROM {good})"""
            )
            for field in ("user", "item", "type")
        )
        self._items, numbering = self._names(f"FROM {items}"), Numbering()
        kinds = numbering.numbers(map(_type_name, self._names(f"FROM {types}"))).tolist()
        self._types = numbering.names
        self._rows = space.store(
            f"""SELECT u.number AS "user", i.number AS item, ({kinds}::INT[])[t.number + 1] AS type,
                coalesce(value, 'nan') AS value, stamp
            FROM {good} AS good JOIN {self._users} u ON "user" = u.name
                JOIN {items} i ON item = i.name JOIN {types} t ON type = t.name
            ORDER BY u.number, file, good.number"""
        )
        self.report.accepted = space.value(f"SELECT count(*) FROM {self._rows}")

    def _names(self, query: str) -> list[str]:
        names: list[str] = self._space.db.execute(query).fetchnumpy()["name"].tolist()
        return names


class Whole(NamedTuple):
    rows: Rows
    report: Report
    rating_settings: dict[str, Any]


def read_rows(
    paths: Sequence[Path], options: ReadOptions, settings: Settings | None = None
) -> Whole:
    """Whole files, in memory."""
    with workspace() as space:
        source = Interactions(space, paths, options, settings := settings or Settings())
        rows = Rows.joined(source.chunks(_ROWS_PER_FETCH))
        return Whole(rows, source.report, source.rating_settings(settings))


def _type_name(spelling: str) -> str:
    try:
        return parse_type(spelling)
    except ValueError as error:
        raise UnreadableFile(f"the type {spelling!r} {error}") from None
