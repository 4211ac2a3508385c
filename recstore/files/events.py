"""One table of interactions: which columns it has, and what its rows mean."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from recstore.domain.events import DEFAULT_TYPE, MAX_AHEAD_MS, parse_event
from recstore.domain.ratings import ColumnName
from recstore.domain.rows import Array, Rows
from recstore.domain.settings import Settings
from recstore.domain.stamps import NO_TIME, stamp_of
from recstore.errors import UnreadableFile
from recstore.files.cells import Cell, id_cell, trimmed, type_cell, value_cell
from recstore.files.columns import Chosen, given_columns, known_columns, tracker_columns
from recstore.files.guesses import guessed_columns, is_named_as_rating
from recstore.files.matrix import matrix_columns, unpivoted
from recstore.files.names import EVENT_FIELDS, QUANTITY, plain
from recstore.files.nested import Column
from recstore.files.options import ReadOptions
from recstore.files.report import FileReport
from recstore.files.staging import convert, load_columns
from recstore.files.table import Loaded, Table
from recstore.files.times import time_cell
from recstore.files.workspace import literal

_OP_PROBLEM = "WHEN lower(op) != 'add' THEN 'the op is not add (push removals as events)'"
_TYPES_SHOWN = 8
_NEGATIVE = r"'^\s*([-\x{2212}(][\d.,]*[1-9]|[\d.,]*[1-9][\d.,]*-)'"  # -1, (1) or 1-
_REFUND = "refund"
_IF_EMPTY = {"value": "'nan'", "time": NO_TIME, "place": 0, "quantity": False}


class Events(NamedTuple):
    rows: Rows
    """The good ones, in order. Some of its names may be unused."""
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
            loaded, cells = self._cells(loaded, chosen)
            loaded = self._naming_items(loaded, chosen, cells, report)
        found, names = _fetch(loaded, cells, report)
        count, types = len(found["user"]), [*names.get("type", [""]), _REFUND]
        types[0] = self._type  # where it is empty
        value = found.get("value", np.broadcast_to(np.nan, count))
        stamp = np.broadcast_to(stamp_of(self._time), count)
        if "time" in found:
            given = stamp_of(found["time"]) + found.get("place", 0)
            stamp = np.where(found["time"] == NO_TIME, stamp, given)
        is_export = "place" in cells  # which replays as it was stored
        has_values = "value" in found and not is_export
        if has_values and not np.nan_to_num(value).any():
            if not np.isnan(value).all():
                report.note("the value is 0 throughout, so it is read as no value")
            value, has_values = np.broadcast_to(np.nan, count), False
        kind = found.get("type", np.broadcast_to(np.uint8(0), count))
        rows = Rows(
            names["user"], names["item"], types, found["user"], found["item"], kind, value, stamp
        )
        if "quantity" in found:
            rows = self._with_refunds(rows, found["quantity"], report)
        return Events(rows, _kind_of_name(chosen) if has_values else None)

    def _choose(self, table: Table, report: FileReport) -> Chosen:
        if self._options.wide:
            return matrix_columns(table, self._options)
        chosen = given_columns(table.columns, self._options.columns)
        given = [column for columns in chosen.values() for column in columns]
        if len(set(given)) < len(given):
            raise UnreadableFile("two flags name the same column")
        if tracker := tracker_columns(table.columns, chosen):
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

    def _cells(self, loaded: Loaded, chosen: Chosen) -> tuple[Loaded, dict[str, Cell]]:
        options, latest = self._options, self._now + MAX_AHEAD_MS
        cells = {field: id_cell(loaded, field, chosen[field]) for field in ("user", "item")}
        if "type" in chosen:
            cells["type"] = type_cell(loaded, chosen["type"])
        if "value" in chosen:
            if chosen["value"][0].name == "properties.rating" and "value" not in options.columns:
                loaded = self._only_on_ratings(loaded, chosen["value"][0], cells.get("type"))
            cells["value"] = value_cell(loaded, chosen["value"], options.decimal)
        if "time" in chosen:
            cells["time"] = time_cell(loaded, "time", chosen["time"], options.time_format, latest)
        if "op" in chosen:
            cells["op"] = Cell(trimmed(chosen["op"][0].key), _OP_PROBLEM)
        if "place" in chosen:
            cells["place"] = Cell(f"try_cast({chosen['place'][0].key} AS USMALLINT)")
        if "quantity" in chosen:
            text = f"coalesce({', '.join(column.key for column in chosen['quantity'])})"
            cells["quantity"] = Cell(rf"regexp_matches({text}, {_NEGATIVE})")
        return loaded, cells

    def _only_on_ratings(self, loaded: Loaded, rating: Column, kind: Cell | None) -> Loaded:
        """On a view, Segment's is the product's average."""
        if not kind:
            return loaded
        names = loaded.space.column(f"FROM {kind.names}")
        rated = [literal(name) for name in names if self._settings.sense(name).meaning == "rating"]
        cell = f"if({kind.value} IN ({', '.join([*rated, 'NULL'])}), {rating.key}, NULL)"
        return loaded.becomes(f"SELECT * REPLACE ({cell} AS {rating.key}) FROM {loaded.rows()}")

    def _naming_items(
        self, loaded: Loaded, chosen: Chosen, cells: Mapping[str, Cell], report: FileReport
    ) -> Loaded:
        """Without page views and the like. In a flat table, other rows with no item are bad."""
        is_nested = any(column.array or "." in column.name for column in chosen["item"])
        if not is_nested and "type" not in chosen:
            return loaded
        no_item = f"{cells['item'].value} IS NULL"
        kind = cells["type"].value if "type" in cells else "NULL"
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
        if any(self._settings.sense(name).meaning in ("cart", "purchase") for name in counts):
            report.note(
                "if those name it in another column, give --item both, with a comma between"
            )
        is_passed = (
            f"damage IS NULL AND {no_item} AND {kind} IN ({', '.join(map(literal, counts))})"
        )
        return loaded.becomes(f"FROM {loaded.rows()} WHERE NOT ({is_passed})")

    def _needs_no_item(self, name: str) -> bool:
        sense = self._settings.sense(name)
        return not sense.is_known or sense.meaning == "ignored" or "page" in name.lower()

    def _with_refunds(self, rows: Rows, is_negative: Array, report: FileReport) -> Rows:
        is_bought = np.array(
            [self._settings.sense(name).meaning == "purchase" for name in rows.types]
        )
        if count := np.count_nonzero(is_refund := is_negative & is_bought[rows.type]):
            report.note(f"{count:,} purchases have a negative quantity, and are read as refunds")
            kind = np.where(is_refund, np.int32(len(rows.types) - 1), rows.type)
            return replace(rows, type=kind, value=np.where(is_refund, np.nan, rows.value))
        if self._type == DEFAULT_TYPE and not rows.type.any() and is_negative.any():
            report.note(
                f"{is_negative.sum():,} rows have a negative quantity; if they are order lines, "
                "give --as-type purchase, and they are read as refunds"
            )
        return rows


def _fetch(
    loaded: Loaded, cells: Mapping[str, Cell], report: FileReport
) -> tuple[dict[str, Array], dict[str, list[str]]]:
    """The good rows' fields. Ids and types are places in their lists of names, where 0 is none."""
    space, kept, names, joins = loaded.space, {"ordinal": "ordinal::UINTEGER"}, {}, ""
    for field, cell in cells.items():
        if table := cell.names:
            names[field] = ["", *space.column(f"FROM {table}").tolist()]
            kept[field] = f"coalesce({table}.rowid + 1, 0)::INT"
            joins += f' LEFT JOIN {table} ON "{field}" = {table}.name'
        elif field in _IF_EMPTY:
            kept[field] = f"coalesce({field}, {_IF_EMPTY[field]})"
    selected = ", ".join(f"{kept[field]} AS kept_{field}" for field in kept)
    good = f"FROM {convert(loaded, cells, report, selected, joins)} WHERE problem IS NULL"
    found = {field: space.column(f"SELECT kept_{field} {good}") for field in kept}
    ordinal = found.pop("ordinal")
    if (ordinal[1:] < ordinal[:-1]).any():  # a join need not keep the order
        order = ordinal.argsort(kind="stable")
        found = {field: column[order] for field, column in found.items()}
    return found, names


def _kind_of_name(chosen: Chosen) -> ColumnName:
    if "value" not in chosen or not chosen["value"][0].name:
        return "unnamed"
    return "rating" if is_named_as_rating(chosen["value"][0]) else "other"
