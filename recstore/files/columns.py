"""Which columns hold which field, by the flags and by their names."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from recstore.errors import UnreadableFile
from recstore.files.names import ANONYMOUS, EVENT_FIELDS, TRACKER_MARKS, TRACKERS, Fields, plain
from recstore.files.nested import Column
from recstore.files.options import ReadOptions
from recstore.files.table import NoEvents

NO_COLUMN = "none"
Chosen: TypeAlias = dict[str, list[Column]]
"""For each field its columns, of which the first that is filled counts. Empty if declined."""


def header_likeness(row: Sequence[str], fields: Fields, options: ReadOptions) -> int:
    """How many of the fields the row names."""
    cells = {plain(cell) for cell in row}
    asked = {
        field: {plain(name) for name in [names, *names.split(",")] if not name.isdecimal()}
        for field, names in options.columns.items()
    }
    return sum(
        not cells.isdisjoint({*asked.get(name, ()), *field.usual_names, *field.rarer_names})
        for name, field in fields.items()
    )


def given_columns(columns: Sequence[Column], given: Mapping[str, str]) -> Chosen:
    return {
        field: [] if names == NO_COLUMN else find_each(f"--{field}", names, columns)
        for field, names in given.items()
    }


def tracker_columns(columns: Sequence[Column], given: Chosen) -> tuple[str, Chosen] | None:
    by_name = defaultdict[str, list[Column]](list)
    for column in unused(columns, {}):
        by_name[plain(column.name)].append(column)
    for tracker, fields in TRACKERS.items():
        chosen: Chosen = {}
        for field, alternatives in fields.items():
            found = (
                [column for name in names.split(",") for column in by_name.get(plain(name), ())]
                for names in alternatives
            )
            if (first := next(filter(None, found), [])) or field == "value":
                chosen[field] = first
        is_marked = any(name.startswith(TRACKER_MARKS[tracker]) for name in by_name)
        if is_marked and chosen.keys() >= {"user", "type"}:
            if "item" in chosen:
                return tracker, chosen
            if (
                "item" not in given
                and not ANONYMOUS.isdisjoint(by_name)
                and not any(
                    name in EVENT_FIELDS["item"].usual_names - {"items"} for name in by_name
                )
            ):
                raise NoEvents("no event names an item that is known as such: give --item")
    return None


def known_columns(columns: Sequence[Column], fields: Fields, chosen: Chosen) -> Chosen:
    """Fills in the other fields. Raises, naming the flags to give, if that is unclear."""
    chosen, problems = dict(chosen), []
    for name, field in fields.items():
        if chosen.get(name) or (name in chosen and not field.is_required):
            continue
        free = unused(columns, chosen)
        usual, rarer = (
            [c for c in free if plain(c.name) in names]
            for names in (field.usual_names, field.rarer_names)
        )
        if len(found := usual or rarer) > 1:
            problems.append(several(name, found, columns))
        elif found:
            anonymous = [c for c in rarer if usual and plain(c.name) in ANONYMOUS]
            chosen[name] = found + anonymous
        elif field.is_required:
            problems.append(f"no column is known as the {name}: give --{name}")
    if problems and not any(column.name for column in columns):
        flags = " ".join(f"--{name} N" for name in fields if fields[name].is_required)
        others = [f"--{n}" for n in fields if n not in ("op", "place") and f"--{n} " not in flags]
        raise UnreadableFile(
            f"no header with known names was found: give {flags}, with N a column's name or "
            f"number, and if the file has them, {', '.join(others)}"
        )
    if problems:
        raise UnreadableFile("; ".join(problems))
    return chosen


def unused(columns: Sequence[Column], chosen: Chosen) -> list[Column]:
    taken = {column.key for each in chosen.values() for column in each}
    return [column for column in columns if column.key not in taken and not column.is_parent]


def several(field: str, found: Sequence[Column], columns: Sequence[Column]) -> str:
    flags = " or ".join(
        f"--{field} {columns.index(column) + 1} ({label(column)})" for column in found
    )
    return f"several columns could be the {field}: give {flags}"


def label(column: Column) -> str:
    return column.name or f"column {int(column.own_key[1:]) + 1}"


def find_each(flag: str, names: str, columns: Sequence[Column]) -> list[Column]:
    is_one = any(column.name == names for column in columns)
    return [find(flag, name, columns) for name in ([names] if is_one else names.split(","))]


def find(flag: str, name: str, columns: Sequence[Column]) -> Column:
    if name.isdecimal() and all(column.name != name for column in columns):
        found = list(columns[int(name) - 1 : int(name)])
    else:
        leaves = [column for column in columns if not column.is_parent]
        found = [column for column in leaves if column.name == name] or [
            column for column in leaves if plain(column.name) == plain(name)
        ]
    if len(found) > 1:
        raise UnreadableFile(f"several columns are named {name!r}: give {flag} a number")
    if not found:
        within = [column.name for column in columns if column.name.startswith(f"{name}.")]
        cause = f"give a path into it, such as {within[0]}" if within else "there is no such column"
        raise UnreadableFile(f"{flag} {name}: {cause}")
    return found[0]


def joined(columns: Sequence[Column]) -> list[Column]:
    return [replace(column, key=f"{column.key}_all", is_joined=True) for column in columns]
