"""The steps of any import: choose columns, load, filter, convert, and report the bad rows."""

from collections.abc import Callable, Mapping

from recstore.errors import UnreadableFile
from recstore.files.cells import Cell
from recstore.files.columns import Chosen
from recstore.files.condition import Condition
from recstore.files.options import ReadOptions
from recstore.files.report import FileReport
from recstore.files.table import Loaded, Table

_PREVIEW_WIDTH, _PREVIEW_COLUMNS = 160, 60
_MATRIX_WIDTH = 10


def load_columns(
    table: Table, choose: Callable[[], Chosen], options: ReadOptions, report: FileReport
) -> tuple[Loaded, Chosen]:
    """The rows that meet --where, with the columns that `choose` picks."""
    try:
        chosen = {field: columns for field, columns in choose().items() if columns}
        condition = Condition(table.space, options.where, table.columns) if options.where else None
    except UnreadableFile as error:
        raise type(error)(f"{error}\n{_preview(table)}") from None
    report.note_columns(table, chosen)
    columns = [column for each in chosen.values() for column in each]
    if not condition:
        return table.load(columns), chosen
    loaded = table.load(columns + condition.columns)
    before = table.space.value(f"SELECT count(*) FROM {loaded.stored}")
    loaded = condition.apply(loaded, options)
    after = table.space.value(f"SELECT count(*) FROM {loaded.stored}")
    report.pass_over(before - after, "do not meet --where")
    return loaded, chosen


def convert(
    loaded: Loaded, cells: Mapping[str, Cell], report: FileReport, kept: str, joins: str = ""
) -> str:
    """Returns the name of a table of what is `kept`. A row is good if its `problem` is NULL."""
    values = (f'{cell.value} AS "{field}"' for field, cell in cells.items())
    problems = " ".join(cell.problems for cell in cells.values())
    problem = f"CASE WHEN damage IS NOT NULL THEN damage {problems} END"
    converted = loaded.becomes(
        f"""SELECT {kept}, {problem} AS problem, if(problem IS NULL, NULL, position) AS bad_at
        FROM {loaded.rows("rowid AS ordinal", *values)} {joins}"""
    ).stored
    bad = f"""SELECT bad_at AS position, problem, count(*) AS copies FROM {converted}
        WHERE problem IS NOT NULL GROUP BY ALL"""
    report.note_bad_rows(loaded.locate(bad))
    return converted


def _preview(table: Table) -> str:
    own = [column for column in table.columns if not column.array][:_PREVIEW_COLUMNS]
    sample = table.sample(own) if own else None
    keys = ", ".join(column.key for column in own)
    rows = table.space.rows(f"SELECT {keys} FROM {sample.stored} LIMIT 3") if sample else []
    rows[:0] = [[column.name for column in own]] if table.has_header else []
    lines = (" | ".join(cell or "" for cell in row)[:_PREVIEW_WIDTH] for row in rows)
    preview = "Its first rows:\n  " + "\n  ".join(lines)
    if paths := [column.name for column in table.columns if column.array or len(column.path) > 1]:
        return f"{preview}\nIts nested columns: {', '.join(paths[:_PREVIEW_COLUMNS])}"
    if len(table.columns) == 1:
        return f"{preview}\nIt reads as one column: if it has more, give --delimiter."
    if len(table.columns) > _MATRIX_WIDTH:
        return f"{preview}\nIf it is a matrix with a column for each item, replay it with --wide."
    return preview
