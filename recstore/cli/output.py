"""Tables and JSON for stdout; notes and progress for stderr. Users' text always stays text."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import orjson


def printable(text: str) -> str:
    """Control characters are spelled out, so that an id cannot drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def say(message: str = "") -> None:
    print(printable(message), flush=True)


def print_json(value: Any) -> None:
    sys.stdout.buffer.write(orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE))
    sys.stdout.flush()


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[Any]], title: str | None = None
) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, show_header=any(headings))
    for at, heading in enumerate(headings):
        is_numeric = all(isinstance(row[at], int | float | None) for row in rows)
        table.add_column(Text(heading), justify="right" if is_numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(_spelled(cell))) for cell in row))
    if title:
        say(f"\n{title}")
    Console(width=None if sys.stdout.isatty() else 1000).print(table)


def print_types(types: dict[str, dict[str, float]]) -> None:
    if types:
        say()
        rows = ((name, each["count"], each["weight"]) for name, each in types.items())
        print_table(("type", "count", "weight"), rows)


def _spelled(cell: Any) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, int):
        return f"{cell:,}"
    if isinstance(cell, float):
        return f"{cell:g}"
    return "" if cell is None else str(cell)


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """A bar while the work lasts, if someone is watching. Yields the way to advance it."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(description, total=total)
        yield lambda steps: bar.advance(task, steps)
