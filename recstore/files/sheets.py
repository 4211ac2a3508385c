"""The tables of a workbook or a SQLite file, as rows of cells. Each is read only if asked for."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from recstore.errors import UnreadableFile

Sheets: TypeAlias = dict[str, Iterable[Sequence[Any]]]

_ROUNDED_FROM = 1e15  # a spreadsheet keeps 15 digits


@contextmanager
def open_workbook(path: Path) -> Iterator[Sheets]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [
                each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet
            ]
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
            tables = [sheet for sheet in sheets if sheet.width > 1]  # and not a page of notes
            yield {
                sheet.name: (list(map(_spelled, row)) for row in sheet.iter_rows())
                for sheet in tables or sheets
                if sheet.end
            }
    except CalamineError as error:
        raise UnreadableFile(f"the workbook cannot be read: {error}") from None


@contextmanager
def open_database(path: Path) -> Iterator[Sheets]:
    listing = """SELECT name FROM sqlite_master
        WHERE type IN ('table', 'view') AND substr(name, 1, 7) != 'sqlite_'"""
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            yield {name: _rows(database, name) for (name,) in database.execute(listing)}
    except sqlite3.Error as error:
        raise UnreadableFile(f"the database cannot be read: {error}") from None


def _spelled(cell: object) -> object:
    if type(cell) is not float:
        return cell
    if abs(cell) >= _ROUNDED_FROM:
        return f"{cell:.16E}"
    return int(cell) if cell.is_integer() else cell


def _rows(database: sqlite3.Connection, table: str) -> Iterator[Sequence[Any]]:
    described = database.execute(f"SELECT * FROM {_quoted(table)} LIMIT 0").description
    yield (header := [column[0] for column in described])
    cells = (f"iif(typeof({name}) = 'blob', hex({name}), {name})" for name in map(_quoted, header))
    cursor = database.execute(f"SELECT {', '.join(cells)} FROM {_quoted(table)}")
    while page := cursor.fetchmany(1000):
        yield from page


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
