"""--wide: a row for each user, and a column for each item."""

import re

from recstore.errors import UnreadableFile
from recstore.files.cells import Cell, id_cell, trimmed, value_cell
from recstore.files.columns import Chosen, given_columns, unused
from recstore.files.names import EVENT_FIELDS, plain
from recstore.files.nested import Column
from recstore.files.options import ReadOptions
from recstore.files.table import Loaded, Table
from recstore.files.workspace import literal

_HEADING, _CELL = Column("heading", "heading", ""), Column("the cells", "cell", "")


def matrix_columns(table: Table, options: ReadOptions) -> Chosen:
    if not table.has_header or len(table.columns) < 2:
        raise UnreadableFile("--wide needs a header that names the items")
    # The user comes first, or second after the row numbers that pandas writes.
    first, names = table.columns[:2], EVENT_FIELDS["user"].usual_names
    user = next((column for column in first if plain(column.name) in names), first[0])
    chosen = {"user": [user]} | given_columns(table.columns, options.columns)
    items = [
        column for column in unused(table.columns, chosen) if column.name or column != first[0]
    ]
    return chosen | {"matrix": items}


def unpivoted(
    loaded: Loaded, chosen: Chosen, decimal: str | None
) -> tuple[Loaded, dict[str, Cell]]:
    """A row for each cell that is not 0 or empty, and its fields."""
    names, keys = zip(*((column.name, column.key) for column in chosen["matrix"]), strict=True)
    if all(re.fullmatch(r"-?\d+\.0", name) for name in names):
        names = tuple(name.removesuffix(".0") for name in names)
    loaded = loaded.becomes(
        f"""FROM (SELECT position, damage, {", ".join(column.key for column in chosen["user"])},
            unnest([{", ".join(map(literal, names))}]) AS heading,
            unnest([{", ".join(keys)}]) AS cell FROM {loaded.rows()})
        WHERE cell != '0' AND NOT regexp_full_match({trimmed("cell")}, '0+([.,]0*)?')"""
    )
    cells = {"user": id_cell(loaded, "user", chosen["user"])}
    cells["item"] = id_cell(loaded, "item", [_HEADING])
    is_one = "regexp_full_match(trim(cell), '1([.,]0*)?')"
    if loaded.space.value(f"SELECT 1 FROM {loaded.stored} WHERE NOT {is_one}"):
        cells["value"] = value_cell(loaded, [_CELL], decimal)
    return loaded, cells
