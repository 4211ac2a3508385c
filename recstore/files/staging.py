"""The steps that any import takes: open, choose columns, convert, and report the bad rows."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from recstore.errors import UnreadableFile
from recstore.files.cells import Cell
from recstore.files.columns import Field, choose_columns, header_likeness
from recstore.files.options import ReadOptions
from recstore.files.report import Report
from recstore.files.sources import open_table
from recstore.files.table import Table
from recstore.files.workspace import Workspace

_PREVIEW_WIDTH = 160
_MATRIX_WIDTH = 10


def open_columns(
    space: Workspace, path: Path, fields: Mapping[str, Field], options: ReadOptions, report: Report
) -> tuple[Table, dict[str, str]]:
    """Load the file's chosen columns into `raw`. Returns each field's column there."""
    table = open_table(space, path, fields, options)
    width, given = len(table.cells), options.columns
    try:
        if options.wide:
            fields = {"user": fields["user"]}
            # The user comes first, or second after the row numbers that pandas writes.
            if not header_likeness((table.header or [])[:2], fields, {}):
                given = {"user": "1"} | given
        chosen = choose_columns(table.header, width, fields, given)
    except UnreadableFile as error:
        rows = (" | ".join(row)[:_PREVIEW_WIDTH] for row in table.preview())
        hint = "\nIt reads as one column: if it has more, give --delimiter." if width == 1 else ""
        if width > _MATRIX_WIDTH and "user" in fields:
            hint = "\nIf it is a matrix with a column for each item, give --wide."
        raise UnreadableFile(f"{error}\nIts first rows:\n  " + "\n  ".join(rows) + hint) from None
    report.note_columns(_name(path), table, chosen, options.wide)
    table.load(range(width) if options.wide else chosen.values())
    return table, {field: f"c{at}" for field, at in chosen.items()}


def convert(
    table: Table, path: Path, cells: Mapping[str, Cell], report: Report, rows: str = "raw"
) -> None:
    """Fill the table `converted`, in which a row is good if its `problem` is NULL."""
    values = ", ".join(
        f'{cell.value} AS "{field}", {cell.text} AS {field}_text' for field, cell in cells.items()
    )
    fields = ", ".join(f'"{field}"' for field in cells)
    problems = " ".join(cell.problems for cell in cells.values())
    position = "rowid" if rows == "raw" else "position"
    table.space.db.execute(
        f"""CREATE OR REPLACE TABLE converted AS
        SELECT position, {fields},
            CASE WHEN damage IS NOT NULL THEN damage {problems} END AS problem,
            CASE WHEN problem IS NOT NULL THEN whole_text END AS bad_text
        FROM (SELECT {position} AS position, damage, whole_text, {values}
            FROM {rows} WHERE NOT is_blank)"""
    )
    report.note_bad_rows(_name(path), table.locate(_problems(table)))


def _name(path: Path) -> str:
    return os.fsencode(path).decode(errors="replace")


def _problems(table: Table) -> Iterator[tuple[int, str, str]]:
    with table.space.db.cursor() as cursor:
        cursor.execute(
            """SELECT position, problem, coalesce(bad_text, to_json(converted)::VARCHAR)
            FROM converted WHERE problem IS NOT NULL ORDER BY position"""
        )
        while page := cursor.fetchmany(10_000):
            yield from page
