"""A file of any format as columns of text, and the rows that were loaded from it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from recstore.errors import UnreadableFile
from recstore.files.nested import Column, expansion, selection
from recstore.files.workspace import Workspace

EXPORT_MARK = "recstore_format"
"""The last column of recstore's own CSV exports."""
EXPORT_PLACE = "recstore_place"
"""In exported events: the place in the queue, which tells apart those of one millisecond."""
SAMPLE_ROWS = 2000


class NoEvents(UnreadableFile):
    """Which is no fault in one of an export's many files."""


class BadRow(NamedTuple):
    line: int
    cause: str
    copies: int
    """How many of its array's elements are bad so."""
    text: str


@dataclass(frozen=True)
class Loaded:
    """Stored rows: each column under its key, and `damage`, why the row cannot be read at all."""

    space: Workspace
    stored: str
    locate: Callable[[str], Iterator[BadRow]]
    """Takes a query of `position`, `problem` and `copies`, and adds the rows that never loaded."""
    delimiter: str | None = None
    is_derived: bool = False

    def rows(self, *more: str) -> str:
        """With `position`, the number of the file's row that each came from."""
        cells = ("*", *more) if self.is_derived else ("rowid AS position", "*", *more)
        return f"(SELECT {', '.join(cells)} FROM {self.stored})"

    def becomes(self, query: str) -> Self:
        """Replace the rows with the result of a query on them."""
        stored = self.space.store(query)
        self.space.db.execute(f"DROP TABLE {self.stored}")
        return replace(self, stored=stored, is_derived=True)

    def expanded(self, columns: Sequence[Column]) -> Self:
        """With a row for each element of the array that the columns lie in, if any."""
        query = expansion(columns, self.rows())
        return self.becomes(query) if query else self


@dataclass
class Table:
    space: Workspace
    relation: str
    columns: list[Column]
    whole_row: str = "NULL"
    """SQL for the text that shows a bad row."""
    damage: str = "NULL"
    title_lines: int = 0
    notes: Sequence[str] = ()

    @property
    def has_header(self) -> bool:
        return any(column.name for column in self.columns)

    def load(self, columns: Sequence[Column]) -> Loaded:
        stored = self._store(columns, self.relation, self.damage)
        return Loaded(self.space, stored, self._locate).expanded(columns)

    def sample(self, columns: Sequence[Column]) -> Loaded:
        """The first rows."""
        stored = self._store(columns, f"(FROM {self.relation} LIMIT {SAMPLE_ROWS})", self.damage)
        return Loaded(self.space, stored, self._locate).expanded(columns)

    def _store(self, columns: Sequence[Column], relation: str, damage: str) -> str:
        return self.space.store(selection(columns, relation, f"({damage})::VARCHAR AS damage"))

    def _locate(self, problems: str) -> Iterator[BadRow]:
        if self.space.value(problems) is not None:
            texts = f"SELECT row_number() OVER () AS line, {self.whole_row} AS text"
            query = f"""SELECT line, problem, copies, text FROM ({texts} FROM {self.relation})
                JOIN ({problems}) ON line = position + 1 WHERE trim(text) != '' ORDER BY line"""
            yield from map(BadRow._make, self.space.stream(query))
