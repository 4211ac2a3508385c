"""Reads a file of item details."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from recstore.domain.catalogue import Details
from recstore.domain.events import MAX_ID_BYTES, MAX_TAGS, MAX_TITLE_BYTES, parse_event
from recstore.errors import UnreadableFile
from recstore.files.cells import Cell, id_cell, trimmed
from recstore.files.columns import ITEM_FIELDS
from recstore.files.options import ReadOptions
from recstore.files.report import Report
from recstore.files.staging import convert, open_columns
from recstore.files.workspace import Workspace, blaming, workspace


class Catalogue:
    def __init__(self, space: Workspace, path: Path, options: ReadOptions) -> None:
        self._space, self.report = space, Report(options.rejects)
        with blaming(path):
            table, columns = open_columns(space, path, ITEM_FIELDS, options, self.report)
            cells = {"item": id_cell(table, "item", columns.pop("item"))}
            cells |= {field: _CELLS[field](column) for field, column in columns.items()}
            convert(table, path, cells, self.report)
            self._fields = list(cells)
            (self.report.accepted,) = space.row("SELECT count(*) - count(problem) FROM converted")
            if not self.report.accepted:
                raise UnreadableFile(self.report.why_nothing())

    def mentioned(self) -> set[str]:
        """Every item in the file, those of bad rows included."""
        (identified,) = self._space.row("SELECT count(item) FROM converted")
        if unknown := self.report.accepted + self.report.skipped - identified:
            raise UnreadableFile(
                f"cannot tell which items are missing, since {unknown:,} rows have no readable "
                f"item; mend them (see {self.report.rejects_path}) or leave out --hide-missing"
            )
        return {item for (item,) in self._space.rows("SELECT DISTINCT item FROM converted")}

    def details(self) -> Iterator[dict[str, Any]]:
        """Of an item's rows the last one counts, and its empty cells clear those details."""
        cursor = self._space.db.execute(
            f"""SELECT {", ".join(self._fields)} FROM converted WHERE problem IS NULL
            QUALIFY position = max(position) OVER (PARTITION BY item) ORDER BY position"""
        )
        while page := cursor.fetchmany(10_000):
            yield from (dict(zip(self._fields, row, strict=True)) for row in page)


def read_catalogue(path: Path) -> tuple[dict[str, Details], Report]:
    """A whole file's tags, in memory."""
    with workspace() as space:
        source = Catalogue(space, path, ReadOptions())
        events = (parse_event({"op": "set_item", "tags": [], **row}) for row in source.details())
        return {event.item or "": Details({"tags": event.tags}) for event in events}, source.report


def _title(column: str) -> Cell:
    problem = f"WHEN strlen(title) > {MAX_TITLE_BYTES} THEN 'the title is too long'"
    return Cell(f"coalesce(nullif({column}, ''), ' ')", problem)


def _tags(column: str) -> Cell:
    problem = f"""WHEN len(tags) > {MAX_TAGS} OR list_max([strlen(tag) FOR tag IN tags])
        > {MAX_ID_BYTES} THEN 'there are too many tags, or one is too long'"""
    return Cell(f"regexp_split_to_array(coalesce({trimmed(column)}, ''), '[,|]')", problem)


def _hidden(column: str) -> Cell:
    flag = rf"regexp_replace(coalesce({trimmed(column)}, '0'), '[.,]0+$', '')"
    return Cell(f"try_cast({flag} AS BOOLEAN)", "WHEN hidden IS NULL THEN 'hidden is not 0 or 1'")


_CELLS = {"title": _title, "tags": _tags, "hidden": _hidden}
