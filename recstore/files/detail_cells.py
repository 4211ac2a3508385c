"""SQL for the cells of a catalogue. Each is NULL where it is empty."""

import re
from collections.abc import Callable

from recstore.domain.events import MAX_ID_BYTES, MAX_TAGS, MAX_TITLE_BYTES
from recstore.files.cells import Cell, first_filled, flag_of, number_cell, trimmed
from recstore.files.columns import Chosen
from recstore.files.nested import Column
from recstore.files.options import ReadOptions
from recstore.files.profiles import Profile, profiles
from recstore.files.table import Loaded
from recstore.files.times import time_cell
from recstore.files.workspace import literal

ATTRIBUTE = "attrs."
_PRICE = r"^(\p{Sc})?\p{Zs}?(\d[\d.,]*)\p{Zs}?(\p{Sc}| [A-Z]{3})?$"
_CURRENCY = re.compile(r"\W| [A-Z]{3}")
_ANY = "UNION(whole BIGINT, number DOUBLE, words VARCHAR)"


def without_currency(loaded: Loaded, chosen: Chosen) -> Loaded:
    """An attribute such as `$9.50` or `9.50 USD` is a number, if its column has one currency."""
    keys = {each[0].key for name, each in chosen.items() if name.startswith(ATTRIBUTE)}
    bare = []
    for key in keys:
        mark = rf"regexp_replace({trimmed(key)}, '{_PRICE}', '\1\3')"
        (marks,) = loaded.space.row(f"SELECT list(DISTINCT {mark})[:3] FROM {loaded.stored}")
        if len(marks := set(marks or ()) - {None}) == 1 and _CURRENCY.fullmatch(marks.pop()):
            bare.append(rf"regexp_replace({trimmed(key)}, '{_PRICE}', '\2') AS {key}")
    return (
        loaded.becomes(f"SELECT * REPLACE ({', '.join(bare)}) FROM {loaded.rows()}")
        if bare
        else loaded
    )


def detail_cells(
    loaded: Loaded, chosen: Chosen, options: ReadOptions, note: Callable[[str], None]
) -> tuple[dict[str, Cell], dict[str, str]]:
    """By a name that is safe in SQL: each cell, and the detail that it sets."""
    cells, details = dict[str, Cell](), dict[str, str]()
    attributes = [each[0] for name, each in chosen.items() if name.startswith(ATTRIBUTE)]
    read_as = dict(zip(attributes, profiles(loaded, attributes), strict=True))
    for name, columns in chosen.items():
        if name == "tags":
            new = {f"tags_{at}": _tags(f"tags_{at}", column) for at, column in enumerate(columns)}
        elif name == "title":
            new = {name: _title(columns)}
        elif name == "hidden":
            new = {name: _hidden(first_filled(columns))}
        elif name in ("published", "expires"):
            new = {name: time_cell(loaded, name, columns, options.time_format, None)}
        else:
            kind, cell = _attribute(loaded, columns[0], read_as[columns[0]], options.decimal)
            note(f"the attribute {name.removeprefix(ATTRIBUTE)} is read as {kind}")
            new = {f"attribute_{len(cells)}": cell}
        cells |= new
        details |= dict.fromkeys(new, name)
    return cells, details


def _title(columns: list[Column]) -> Cell:
    texts = ", ".join(f"if(trim({column.key}) != '', {column.key}, NULL)" for column in columns)
    problem = f"WHEN strlen(title) > {MAX_TITLE_BYTES} THEN 'the title is too long'"
    return Cell(f"coalesce({texts})", problem)


def _hidden(text: str) -> Cell:
    problem = f"WHEN hidden IS NULL AND {trimmed(text)} NOT NULL THEN 'hidden is not 0 or 1'"
    return Cell(flag_of(text), problem)


def _tags(field: str, column: Column) -> Cell:
    """Separated by commas or pipes, or an array as Postgres, JSON or Python spells it."""
    text = trimmed(column.key)
    no_nulls = rf"regexp_replace({text}, '([{{,])NULL\b', '\1', 'g')"
    separated = rf"""CASE WHEN {text} LIKE '{{%}}'
        THEN regexp_replace({no_nulls}, '\\(.)|["{{}}]', '\1', 'g')
        WHEN {text} LIKE '[%]'
        THEN coalesce(array_to_string(try_cast({text} AS VARCHAR[]), ','), {text})
        ELSE {text} END"""
    separators = "'[ ,|]'" if column.name.endswith(":token_seq") else "'[,|]'"
    problem = f"""WHEN len({field}) > {MAX_TAGS} OR list_max([strlen(tag) FOR tag IN {field}])
        > {MAX_ID_BYTES} THEN 'there are too many tags, or one is too long'"""
    return Cell(f"regexp_split_to_array({separated}, {separators})", problem)


def _attribute(
    loaded: Loaded, column: Column, profile: Profile, decimal: str | None
) -> tuple[str, Cell]:
    text = trimmed(column.key)
    cause = literal(f"{column.name or 'an attribute'} is over {MAX_ID_BYTES} bytes")
    problem = f"WHEN strlen({text}) > {MAX_ID_BYTES} THEN {cause}"
    if profile.filled and profile.flags == profile.filled:
        return "true or false", Cell(flag_of(column.key))
    if profile.codes or not profile.are(profile.numbers):
        return "text", Cell(text, problem)
    number = number_cell(loaded, column, decimal)
    value = f"""CASE WHEN {text} IS NULL THEN NULL
        WHEN (abs({number}) <= {2**53}) IS NOT TRUE THEN union_value(words := {text})::{_ANY}
        WHEN {number} % 1 = 0 THEN union_value(whole := ({number})::BIGINT)::{_ANY}
        ELSE union_value(number := {number})::{_ANY} END"""
    others = profile.filled - profile.numbers
    return f"numbers, but {others:,} stay text" if others else "numbers", Cell(value, problem)
