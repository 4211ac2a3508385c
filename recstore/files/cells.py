"""SQL that turns a column of text into ids or numbers, after a look at the whole column."""

from collections.abc import Sequence
from typing import NamedTuple

from recstore.domain.events import MAX_ID_BYTES, MAX_TYPE_BYTES, MAX_VALUE
from recstore.errors import UnreadableFile
from recstore.files.columns import label
from recstore.files.nested import Column
from recstore.files.table import Loaded
from recstore.files.workspace import literal

FLAGS = "('t', 'f', 'true', 'false', 'yes', 'no')"
_NOT_SET = "'(not set)'"  # GA4's
_MISSING = rf"""('', 'NA', 'N/A', 'n/a', '#N/A', '<NA>', 'NULL', 'null', 'NaN', 'nan', 'None', '\N',
    'NaT', {_NOT_SET})"""
_SPACES = "e' \\t\\n' || chr(160) || chr(65279)"
_POINT_GROUPS = r"'[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?'"
_COMMA_GROUPS = r"'[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?'"
_NOT_WHOLE = r"'-?\d+[.,]\d*[1-9]\d*|\d{1,3}[.,]000'"  # 17.000 may be seventeen thousand


class Cell(NamedTuple):
    value: str
    problems: str = ""
    """WHEN clauses, on the loaded columns and on the value under its field's name."""


def trimmed(text: str) -> str:
    """The cell without the spaces around it; NULL for the usual ways to write "nothing"."""
    bare = f"trim({text}, {_SPACES})"
    # Trimming is slow, and most cells start with a digit and hold no space.
    return f"""CASE WHEN {text} BETWEEN '0' AND ':' AND {text}[-1] BETWEEN '!' AND '~' THEN {text}
        WHEN {bare} NOT IN {_MISSING} THEN {bare} END"""


def filled(column: Column) -> str:
    """Its text, or NULL if it is empty."""
    if not column.is_exact:
        return trimmed(column.key)
    text = f"nullif({column.key}, '')"
    return f"nullif({text}, {_NOT_SET})" if column.array else text


def first_filled(columns: Sequence[Column]) -> str:
    if len(columns) == 1:
        return columns[0].key
    return f"coalesce({', '.join(trimmed(column.key) for column in columns)})"


def id_cell(loaded: Loaded, field: str, columns: Sequence[Column]) -> Cell:
    values = [_id(loaded, column) for column in columns]
    is_exact = all(column.is_exact for column in columns)
    rounded = r"'-?\d\.\d{16}E\+\d+'" if is_exact else r"'\d([.,]\d+)?[eE]\+\d\d'"
    problems = f"""
        WHEN "{field}" IS NULL THEN 'the {field} is missing'
        WHEN strlen("{field}") > {MAX_ID_BYTES} THEN 'the {field} is over {MAX_ID_BYTES} bytes'"""
    if values != [column.key for column in columns]:
        problems += f"""
        WHEN contains("{field}", '+') AND regexp_full_match("{field}", {rounded})
        THEN 'the {field} has lost digits to scientific notation'"""
    return Cell(f"coalesce({', '.join(values)})", problems)


def _id(loaded: Loaded, column: Column) -> str:
    if column.is_exact:
        return filled(column)
    whole, fractions, others, unclean = loaded.space.row(
        rf"""SELECT count(*) FILTER (regexp_full_match(id, '-?\d+[.,]0+')),
            count(*) FILTER (regexp_full_match(id, {_NOT_WHOLE})), count(id),
            count(*) FILTER (id IS DISTINCT FROM text OR contains(id, '+'))
        FROM (SELECT text, {trimmed("text")} AS id FROM (
                SELECT DISTINCT {column.key} AS text FROM {loaded.stored} WHERE damage IS NULL)
            WHERE NOT regexp_full_match(text, '[0-9]+'))"""
    )
    value = trimmed(column.key) if unclean else column.key
    if whole and not fractions and 2 * whole >= others:
        return rf"regexp_replace({value}, '^(-?\d+)[.,]0+$', '\1')"
    return value


def type_cell(columns: Sequence[Column]) -> Cell:
    values = (f"nullif(trim({c.key}), '')" if c.is_exact else trimmed(c.key) for c in columns)
    problems = rf"""
        WHEN strlen(type) > {MAX_TYPE_BYTES} THEN 'the type is over {MAX_TYPE_BYTES} bytes'
        WHEN unicode(type) NOT BETWEEN 33 AND 126 AND regexp_full_match(type, '[\pZ\pC]+')
        THEN 'the type is blank'"""
    return Cell(f"coalesce({', '.join(values)})", problems)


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
