"""Reads a file of item details."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from recstore.domain.catalogue import Details
from recstore.domain.events import CLEARED, MAX_ATTRIBUTES, MAX_TAGS, parse_event, parse_name
from recstore.errors import InvalidInput, UnreadableFile
from recstore.files.archives import parts_of
from recstore.files.cells import id_cell
from recstore.files.columns import (
    NO_COLUMN,
    Chosen,
    find,
    find_each,
    given_columns,
    joined,
    known_columns,
)
from recstore.files.detail_cells import ATTRIBUTE, detail_cells, without_currency
from recstore.files.names import ITEM_FIELDS
from recstore.files.nested import EACH
from recstore.files.options import ReadOptions
from recstore.files.profiles import profiles
from recstore.files.report import FileReport, Report
from recstore.files.sources import open_table
from recstore.files.staging import convert, load_columns
from recstore.files.table import Table
from recstore.files.workspace import Workspace, blaming, literal, workspace

_CLEARING = {"title": CLEARED, "hidden": False, "published": CLEARED, "expires": CLEARED}


class Catalogue:
    def __init__(self, space: Workspace, path: Path, options: ReadOptions) -> None:
        self._space, self.report = space, Report(options.rejects)
        with blaming(path):
            part, *others = parts_of(space, path, options.table)
            if others:
                raise UnreadableFile("a catalogue is one table; give --table its name")
            table = open_table(space, part, ITEM_FIELDS, options)
            report = FileReport(self.report, part.name)
            loaded, chosen = load_columns(table, lambda: _choose(table, options), options, report)
            loaded = without_currency(loaded, chosen)
            cells = {"item": id_cell(loaded, "item", chosen.pop("item"))}
            details, self._names = detail_cells(loaded, chosen, options, report.note)
            self._converted = convert(loaded, cells | details, report, ", ".join(cells | details))
            self._merged = self._merge(report)

    def mentioned(self) -> set[str]:
        """Every item in the file, those of bad rows included."""
        identified = self._space.value(f"SELECT count(item) FROM {self._converted}")
        if unknown := self.report.accepted + self.report.skipped - identified:
            raise UnreadableFile(
                f"cannot tell which items are missing, since {unknown:,} rows have no readable "
                f"item; mend them (see {self.report.rejects_path}) or leave out --hide-missing"
            )
        return {item for (item,) in self._space.rows(f"SELECT item FROM {self._converted}")}

    def details(self) -> Iterator[dict[str, Any]]:
        """The fields of an event for each item."""
        for item, *cells in self._space.stream(f"FROM {self._merged}"):
            fields: dict[str, Any] = {"item": item}
            for name, cell in zip(self._names.values(), cells, strict=True):
                if name == "tags":
                    fields.setdefault(name, []).extend(cell or ())
                elif name.startswith(ATTRIBUTE):
                    fields.setdefault("attrs", {})[name.removeprefix(ATTRIBUTE)] = cell
                elif cell is None:
                    fields[name] = _CLEARING[name]
                else:
                    fields[name] = cell / 1000 if type(cell) is int else cell
            yield fields

    def _merge(self, report: FileReport) -> str:
        """A row for each item, with the last cell of each column that is not empty."""
        space, good = self._space, f"FROM {self._converted} WHERE problem IS NULL"
        self.report.accepted = space.value(f"SELECT count(*) {good}")
        if not self.report.accepted:
            raise UnreadableFile(self.report.why_nothing())
        cells = "".join(f", arg_max({field}, rowid) AS {field}" for field in self._names)
        merged = space.store(f"SELECT item {cells} {good} GROUP BY item ORDER BY max(rowid)")
        counts = "".join(f", count({field})" for field in self._names)
        items, *filled = space.row(f"SELECT count(*) {counts} FROM {merged}")
        if items < self.report.accepted:
            report.note(
                f"{self.report.accepted:,} rows describe {items:,} items; "
                "of an item's cells, the last that is not empty counts"
            )
        pairs = zip(self._names.values(), filled, strict=True)
        if empty := [
            f"{name} {items - n:,}" for name, n in pairs if n < items and name != "hidden"
        ]:
            report.note(f"an empty detail is cleared, for this many items: {', '.join(empty)}")
        tags = ", ".join(field for field, name in self._names.items() if name == "tags")
        too_many = f"len(list_distinct(flatten([{tags}]))) > {MAX_TAGS}"
        if tags and (item := space.value(f"SELECT item FROM {merged} WHERE {too_many}")):
            raise UnreadableFile(f"the item {literal(item)} has more than {MAX_TAGS} tags")
        return merged


def _choose(table: Table, options: ReadOptions) -> Chosen:
    chosen = given_columns(table.columns, options.columns)
    if options.tags:
        named = (names for names in options.tags if names != NO_COLUMN)
        chosen["tags"] = [c for names in named for c in find_each("--tags", names, table.columns)]
    given, chosen = set(chosen), known_columns(table.columns, ITEM_FIELDS, chosen)
    for field in chosen.keys() & {"published", "expires"} - given:
        (profile,) = profiles(table.sample(chosen[field]), chosen[field])
        if profile.filled and not profile.dates + profile.long_numbers:  # a flag, say, or a year
            del chosen[field]
    chosen["tags"] = joined(chosen.get("tags", []))
    if len(options.attributes) > MAX_ATTRIBUTES:
        raise InvalidInput(f"an item may have {MAX_ATTRIBUTES} attributes, and no more")
    for flag in options.attributes:
        is_renamed = "=" in flag and all(column.name != flag for column in table.columns)
        name, _, spelled = flag.partition("=") if is_renamed else (flag, "", flag)
        column = find("--attr", spelled, table.columns)
        name = column.name or name if name.isdecimal() else name
        try:
            chosen[ATTRIBUTE + parse_name(name)] = [column]
        except ValueError as error:
            raise InvalidInput(
                f"--attr {flag}: the name {error}; give --attr NAME=COLUMN"
            ) from None
        if column.path[-1:] == (EACH,):
            raise InvalidInput(
                f"--attr {flag}: an attribute has one value; load a list with --tags"
            )
    return chosen


def read_catalogue(path: Path) -> tuple[dict[str, Details], Report]:
    """A whole file's tags, in memory."""
    unread = dict.fromkeys(("title", "hidden", "published", "expires"), NO_COLUMN)
    with workspace() as space:
        source = Catalogue(space, path, ReadOptions(unread))
        events = (parse_event({"op": "set_item", "tags": [], **row}) for row in source.details())
        return {event.item or "": Details({"tags": event.tags}) for event in events}, source.report
