"""SQL that turns a column of text into ids or numbers, after a look at the whole column."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from recstore.domain.events import MAX_ID_BYTES, MAX_TYPE_BYTES, MAX_VALUE
from recstore.errors import UnreadableFile
from recstore.files.columns import label
from recstore.files.nested import Column
from recstore.files.table import Loaded
from recstore.files.workspace import Workspace, literal

FLAGS = "('t', 'f', 'true', 'false', 'yes', 'no')"
_NOT_SET = "'(not set)'"  # GA4's
_MISSING = rf"""('', 'NA', 'N/A', 'n/a', '#N/A', '<NA>', 'NULL', 'null', 'NaN', 'nan', 'None', '\N',
    'NaT', '0000-00-00', '0000-00-00 00:00:00', '#DIV/0!',
    '#VALUE!', '#REF!', '#NAME?', {_NOT_SET})"""
_SPACES = "e' \\t\\n' || chr(160) || chr(65279)"
_POINT_GROUPS = r"'[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?'"
_COMMA_GROUPS = r"'[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?'"
_NOT_WHOLE = r"'-?\d+[.,]\d*[1-9]\d*|\d{1,3}[.,]000'"  # 17.000 may be seventeen thousand


class Cell(NamedTuple):
    value: str
    problems: str = ""
    """WHEN clauses, on the loaded columns and on the value under its field's name."""
    names: str = ""
    """A table of every `name` that the value may be."""


def trimmed(text: str) -> str:
    """The cell without the spaces around it; NULL for the usual ways to write "nothing"."""
    bare = f"trim({text}, {_SPACES})"
    # Trimming is slow, and most cells start with a digit and hold no space.
    return f"""CASE WHEN {text} BETWEEN '0001' AND ':' AND {text}[-1] BETWEEN '!' AND '~'
        THEN {text} WHEN {bare} NOT IN {_MISSING} THEN {bare} END"""


def first_filled(columns: Sequence[Column]) -> str:
    if len(columns) == 1:
        return columns[0].key
    return f"coalesce({', '.join(trimmed(column.key) for column in columns)})"


def id_cell(loaded: Loaded, field: str, columns: Sequence[Column]) -> Cell:
    value, names = _names(loaded, columns, _id)
    is_exact = all(column.is_exact for column in columns)
    rounded = r"'-?\d\.\d{16}E\+\d+'" if is_exact else r"'\d([.,]\d+)?[eE]\+\d\d'"
    flaws = {
        f"strlen(name) > {MAX_ID_BYTES}": f"is over {MAX_ID_BYTES} bytes",
        f"contains(name, '+') AND regexp_full_match(name, {rounded})": (
            "has lost digits to scientific notation"
        ),
    }
    problems = f"""WHEN "{field}" IS NULL THEN 'the {field} is missing'"""
    return Cell(value, problems + _problems(loaded, field, names, flaws), names)


def type_cell(loaded: Loaded, columns: Sequence[Column]) -> Cell:
    value, names = _names(loaded, columns, lambda *_: None)
    flaws = {
        f"strlen(name) > {MAX_TYPE_BYTES}": f"is over {MAX_TYPE_BYTES} bytes",
        r"regexp_full_match(name, '[\pZ\pC]+')": "is blank",
    }
    return Cell(value, _problems(loaded, "type", names, flaws), names)


def _names(
    loaded: Loaded, columns: Sequence[Column], mend: Callable[[Workspace, str, str], str | None]
) -> tuple[str, str]:
    """SQL for the first that is filled, and a table of every `name` that this can give.

    Cleaning is slow, so it is tried on the distinct cells, and left out if it changes none.
    """
    space, values, names = loaded.space, [], []
    for column in columns:
        key = column.key
        cells = space.store(f"SELECT DISTINCT {key} FROM {loaded.stored} WHERE damage IS NULL")
        if column.is_exact:
            value = f"nullif(nullif({key}, ''), {_NOT_SET if column.array else 'NULL'})"
        else:
            value = mend(space, cells, trimmed(key)) or trimmed(key)
        is_needed = space.value(f"SELECT 1 FROM {cells} WHERE {key} IS DISTINCT FROM ({value})")
        values.append(value if is_needed else key)
        names.append(f"SELECT {values[-1]} AS name FROM {cells}")
    each = f"FROM ({' UNION ALL '.join(names)}) WHERE name IS NOT NULL"
    is_distinct = values == [columns[0].key]
    return f"coalesce({', '.join(values)})", space.store(
        each if is_distinct else f"SELECT DISTINCT * {each}"
    )


def _id(space: Workspace, cells: str, text: str) -> str | None:
    """Whole numbers that were saved as floats."""
    whole, fractions, others = space.row(
        rf"""SELECT count(*) FILTER (regexp_full_match(id, '-?\d+[.,]0+')),
            count(*) FILTER (regexp_full_match(id, {_NOT_WHOLE})), count(id)
        FROM (SELECT {text} AS id FROM {cells} WHERE NOT regexp_full_match(#1, '[0-9]+'))"""
    )
    are_floats = whole and not fractions and 2 * whole >= others
    return rf"regexp_replace({text}, '^(-?\d+)[.,]0+$', '\1')" if are_floats else None


def _problems(loaded: Loaded, field: str, names: str, flaws: Mapping[str, str]) -> str:
    """Rows are tested only for the flaws that some name has."""
    quoted = f'"{field}"'
    return "".join(
        f" WHEN {test.replace('name', quoted)} THEN 'the {field} {flaw}'"
        for test, flaw in flaws.items()
        if loaded.space.value(f"SELECT 1 FROM {names} WHERE {test}")
    )


def value_cell(loaded: Loaded, columns: Sequence[Column], decimal: str | None) -> Cell:
    values = ", ".join(number_cell(loaded, column, decimal) for column in columns)
    problems = f"""
        WHEN isnan(value) OR value IS NULL AND {trimmed(first_filled(columns))} IS NOT NULL
        THEN 'the value is not a number'
        WHEN abs(value) > {MAX_VALUE} THEN 'the value is not between -1e6 and 1e6'"""
    return Cell(f"coalesce({values})", problems)


def flag_of(text: str) -> str:
    return rf"try_cast(regexp_replace({trimmed(text)}, '[.,]0+$', '') AS BOOLEAN)"


def number_cell(loaded: Loaded, column: Column, decimal: str | None) -> str:
    return number_of(column.key, decimal or _decimal_mark(loaded, column))


def number_of(cell: str, mark: str) -> str:
    text = rf"regexp_replace(trim({cell}, {_SPACES}), '(\d)\p{{Zs}}(\d{{3}})', '\1\2', 'g')"
    groups, separator = (_POINT_GROUPS, ".") if mark == "," else (_COMMA_GROUPS, ",")
    plain = f"""replace(CASE WHEN regexp_full_match({text}, {groups})
        THEN replace({text}, '{separator}', '') ELSE {text} END, '{mark}', '.')"""
    # Most values are too short to hold a group of thousands, and skip the patterns.
    short = f"CASE WHEN strlen({cell}) < 5 THEN try_cast({cell} AS DOUBLE) END"
    return f"coalesce({short}, try_cast({plain} AS DOUBLE))"


def _decimal_mark(loaded: Loaded, column: Column) -> str:
    """1,234 and 1.234 can each be read two ways; other numbers in the column may settle it."""
    either, key = r"'[+-]?[1-9]\d{0,2}[.,]\d{3}'", column.key
    has_comma, has_point, unclear = loaded.space.row(
        rf"""SELECT
            bool_or(NOT is_unclear AND (regexp_full_match(number, '[+-]?[\d\p{{Zs}}]*,\d+')
                OR regexp_full_match(number, {_POINT_GROUPS}))),
            bool_or(NOT is_unclear AND (regexp_full_match(number, '[+-]?\d*\.\d+')
                OR regexp_full_match(number, {_COMMA_GROUPS}))),
            min(number) FILTER (is_unclear AND (contains(number, ',') OR {loaded.delimiter == ";"}))
        FROM (SELECT trim(text) AS number, regexp_full_match(number, {either}) AS is_unclear
            FROM (SELECT DISTINCT {key} AS text FROM {loaded.stored}
                WHERE contains({key}, ',') OR contains({key}, '.')))"""
    )
    if unclear and bool(has_comma) == bool(has_point):
        raise UnreadableFile(
            f"in {label(column)}, {literal(unclear)} could hold a decimal mark or a thousands "
            "separator: give --decimal . or --decimal ,"
        )
    return "," if has_comma else "."
