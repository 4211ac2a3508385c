"""One table of interactions: which columns it has, and what its rows mean."""

from collections import Counter
from typing import NamedTuple

from recstore.domain.events import DEFAULT_TYPE, MAX_AHEAD_MS, parse_event
from recstore.domain.ratings import ColumnName
from recstore.domain.settings import Settings
from recstore.domain.stamps import NO_TIME, stamp_of
from recstore.errors import UnreadableFile
from recstore.files.cells import Cell, filled, id_cell, trimmed, type_cell, value_cell
from recstore.files.columns import Chosen, given_columns, known_columns, tracker_columns
from recstore.files.guesses import guessed_columns, is_named_as_rating
from recstore.files.matrix import matrix_columns, unpivoted
from recstore.files.names import EVENT_FIELDS, QUANTITY, plain
from recstore.files.options import ReadOptions
from recstore.files.report import FileReport
from recstore.files.staging import convert, load_columns
from recstore.files.table import Loaded, Table
from recstore.files.times import time_cell
from recstore.files.workspace import literal

_OP_PROBLEM = "WHEN lower(op) != 'add' THEN 'the op is not add (push removals as events)'"
_TYPES_SHOWN = 8


class Events(NamedTuple):
    query: str
    """Of the good rows: `user`, `item`, `type`, `value`, `stamp`, and `number` for their order."""
    value_column: ColumnName | None


class EventReader:
    def __init__(self, options: ReadOptions, settings: Settings, now: int) -> None:
        self._options, self._settings, self._now = options, settings, now
        # The same rules as for an event's fields.
        given = parse_event({"user": 0, "item": 0, "type": options.as_type, "time": options.as_of})
        self._type, time = given.type or DEFAULT_TYPE, given.given_time(now)
        self._time = NO_TIME if given.time is None else now if time is None else time

    def read(self, table: Table, report: FileReport) -> Events:
        options = self._options
        loaded, chosen = load_columns(table, lambda: self._choose(table, report), options, report)
        if options.wide:
            loaded, cells = unpivoted(loaded, chosen, options.decimal)
        else:
            loaded = self._naming_items(loaded, chosen, report)
            cells = self._cells(loaded, chosen)
        converted = convert(loaded, cells, report)
        good = f"FROM {converted} WHERE problem IS NULL"
        kind, value, moment, place = (
            name if name in cells else "NULL" for name in ("type", "value", "time", "place")
        )
        kind = f"coalesce({kind}, {literal(self._type)})"
        is_export = "place" in cells  # which replays as it was stored
        is_zero = f"SELECT max(abs(value)) = 0 {good}"
        if "value" in cells and not is_export and table.space.value(is_zero):
            report.note("the value is 0 throughout, so it is read as no value")
            value = "NULL"
        if "quantity" in cells and (is_refund := self._refunds(loaded, kind, good, report)):
            kind, value = f"if({is_refund}, 'refund', {kind})", f"if({is_refund}, NULL, {value})"
        stamp = f"{moment}::BIGINT * {stamp_of(1)} + coalesce({place}, 0)"
        return Events(
            f"""SELECT "user", item, {kind} AS type, {value}::DOUBLE AS value,
                coalesce({stamp}, {stamp_of(self._time)}) AS stamp, rowid AS number {good}""",
            None if is_export or value == "NULL" else _kind_of_name(chosen),
        )

    def _choose(self, table: Table, report: FileReport) -> Chosen:
        if self._options.wide:
            return matrix_columns(table, self._options)
        chosen = given_columns(table.columns, self._options.columns)
        given = [column for columns in chosen.values() for column in columns]
        if len(set(given)) < len(given):
            raise UnreadableFile("two flags name the same column")
        if tracker := tracker_columns(table.columns):
            report.note(f"it has the shape of {tracker[0]}'s events")
            chosen = {
                f: [c for c in each if c not in given] for f, each in tracker[1].items()
            } | chosen
        chosen = known_columns(table.columns, EVENT_FIELDS, chosen)
        chosen |= guessed_columns(table, chosen, report.note)
        array = max((column.array for column in chosen["item"]), key=len)
        quantities = [
            column
            for column in table.columns
            if plain(column.name.rpartition(".")[2]) in QUANTITY and column.lies_along(array)
        ]
        return chosen | {"quantity": sorted(quantities, key=lambda c: -len(c.array))}

    def _cells(self, loaded: Loaded, chosen: Chosen) -> dict[str, Cell]:
        options, latest = self._options, self._now + MAX_AHEAD_MS
        cells = {field: id_cell(loaded, field, chosen[field]) for field in ("user", "item")}
        if "type" in chosen:
            cells["type"] = type_cell(chosen["type"])
        if "value" in chosen:
            cells["value"] = value_cell(loaded, chosen["value"], options.decimal)
        if "time" in chosen:
            cells["time"] = time_cell(loaded, "time", chosen["time"], options.time_format, latest)
        if "op" in chosen:
            cells["op"] = Cell(trimmed(chosen["op"][0].key), _OP_PROBLEM)
        if "place" in chosen:
            cells["place"] = Cell(f"try_cast({chosen['place'][0].key} AS USMALLINT)")
        if "quantity" in chosen:
            text = f"coalesce({', '.join(column.key for column in chosen['quantity'])})"
            cells["quantity"] = Cell(rf"regexp_matches({text}, '^\s*[-\x{{2212}}(][\d.,]*[1-9]')")
        return cells

    def _naming_items(self, loaded: Loaded, chosen: Chosen, report: FileReport) -> Loaded:
        """Without page views and the like. In a flat table, other rows with no item are bad."""
        is_nested = any(column.array or "." in column.name for column in chosen["item"])
        if not is_nested and "type" not in chosen:
            return loaded
        no_item = " AND ".join(f"({filled(column)}) IS NULL" for column in chosen["item"])
        kind = type_cell(chosen["type"]).value if "type" in chosen else "NULL"
        kind = f"coalesce({kind}, {literal(self._type)})"
        if not loaded.space.value(f"SELECT 1 FROM {loaded.stored} WHERE {no_item}"):
            return loaded
        counts = Counter(
            {
                name: without
                for name, without, rows in loaded.space.rows(
                    f"""SELECT {kind}, count(*) FILTER ({no_item}), count(*) FROM {loaded.stored}
                    WHERE damage IS NULL GROUP BY 1 ORDER BY 1"""
                )
                if without and (is_nested or (without == rows and self._needs_no_item(name)))
            }
        )
        if not counts:
            return loaded
        most = ", ".join(f"{name} {count:,}" for name, count in counts.most_common(_TYPES_SHOWN))
        report.pass_over(counts.total(), f"name no item: {most}")
        is_passed = (
            f"damage IS NULL AND {no_item} AND {kind} IN ({', '.join(map(literal, counts))})"
        )
        return loaded.becomes(f"FROM {loaded.rows} WHERE NOT ({is_passed})")

    def _needs_no_item(self, name: str) -> bool:
        sense = self._settings.sense(name)
        return not sense.is_known or sense.meaning == "ignored" or "page" in name.lower()

    def _refunds(self, loaded: Loaded, kind: str, good: str, report: FileReport) -> str | None:
        """SQL for whether a row is a purchase with a negative quantity, if any is."""
        counts = dict(loaded.space.rows(f"SELECT {kind}, count(*) {good} AND quantity GROUP BY 1"))
        bought = [name for name in counts if self._settings.sense(name).meaning == "purchase"]
        if bought:
            total = sum(map(counts.__getitem__, bought))
            report.note(f"{total:,} purchases have a negative quantity, and are read as refunds")
            return f"quantity AND {kind} IN ({', '.join(map(literal, bought))})"
        if counts.keys() == {DEFAULT_TYPE}:
            report.note(
                f"{counts[DEFAULT_TYPE]:,} rows have a negative quantity; if they are order "
                "lines, give --as-type purchase, and they are read as refunds"
            )
        return None


def _kind_of_name(chosen: Chosen) -> ColumnName:
    if "value" not in chosen or not chosen["value"][0].name:
        return "unnamed"
    return "rating" if is_named_as_rating(chosen["value"][0]) else "other"
