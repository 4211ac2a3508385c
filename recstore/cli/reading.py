"""The flags that describe a file, for each command that reads one."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from recstore.cli.output import print_table, say
from recstore.files.options import ReadOptions


def _flag(
    name: str, kind: Any, text: str, default: Any = None, *spellings: str
) -> inspect.Parameter:
    option = typer.Option(*spellings, help=text, rich_help_panel="Reading the file")
    annotation = Annotated[kind, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


FILE_FLAGS = [
    _flag("delimiter", str | None, "If not comma, semicolon, tab or pipe."),
    _flag("encoding", str, "Such as cp1252, latin-1 or utf-16.", "utf-8"),
    _flag("header", bool | None, "Whether the file has one.", None, "--header/--no-header"),
    _flag("quotes", bool, "Whether a quote can enclose a cell.", True, "--quotes/--no-quotes"),
    _flag("table", str | None, "A table of a database, a sheet, or a member of a zip archive."),
    _flag("where", str | None, "A SQL condition on the file's columns."),
    _flag("decimal", Literal[".", ","] | None, "The decimal mark of numbers."),
    _flag("time_format", str | None, "Such as %d/%m/%Y; or unix, excel or julian."),
    _flag("rejects", Path | None, "Where to write the rows that are skipped."),
]
ITEM_FLAGS = [
    _flag("tags", list[str], "A column of tags, or none. May be repeated.", []),
    _flag("attributes", list[str], "A column, or NAME=COLUMN. May be repeated.", [], "--attr"),
]
EVENT_FLAGS = [
    _flag("wide", bool, "A matrix: a row for each user, a column for each item.", False, "--wide"),
    _flag("as_type", str | None, "The type of rows that have none."),
    _flag("as_of", str | None, "The time of rows that have none."),
]
Files = Annotated[
    list[Path],
    typer.Argument(
        help="CSV, JSON, Parquet, workbooks, SQLite, gzip, zip; - is standard input.",
        readable=False,
    ),
]


def with_flags(
    fields: tuple[str, ...], flags: list[inspect.Parameter]
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Replace a command's `options` parameter with flags: one for each field's column, and more."""
    columns = [
        _flag(name, str | None, f"The {name} column: name, path, number or none.")
        for name in fields
    ]

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        @wraps(function)
        def run(*arguments: Any, **given: Any) -> None:
            named = {field: column for field in fields if (column := given.pop(field))}
            options = ReadOptions(named, **{flag.name: given.pop(flag.name) for flag in flags})
            function(*arguments, options=options, **given)

        own = [p for p in inspect.signature(function).parameters.values() if p.name != "options"]
        run.__signature__ = inspect.Signature([*own, *columns, *flags])  # type: ignore[attr-defined]
        return run

    return decorate


reads_events = with_flags(("user", "item", "type", "value", "time"), FILE_FLAGS + EVENT_FLAGS)
reads_items = with_flags(
    ("item", "title", "hidden", "published", "expires"), ITEM_FLAGS + FILE_FLAGS
)


def print_reading(summary: dict[str, Any]) -> None:
    for file in summary["files"]:
        columns = ", ".join(f"{field} = {column}" for field, column in file["columns"].items())
        say(f"{file['file']}: {columns}")
        if file["title_lines"]:
            say(f"  lines passed over above the header: {file['title_lines']}")
        if file["ignored"]:
            say(f"  ignored: {', '.join(file['ignored'])}")
        for sentence in file["notes"]:
            say(f"  {sentence}")
    counts = f"{summary['accepted']:,} accepted, {summary['skipped']:,} skipped"
    if summary["passed_over"]:
        counts += f", {summary['passed_over']:,} passed over"
    say(f"Read {summary['read']:,} rows: {counts}.")
    if summary["causes"]:
        rows = (
            (each["count"], each["cause"], each["file"], ", ".join(map(str, each["lines"])))
            for each in summary["causes"]
        )
        say()
        print_table(("skipped", "because", "file", "first lines"), rows)
    if summary["rejects_file"]:
        say(f"The skipped rows are in {summary['rejects_file']}")
