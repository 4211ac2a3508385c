"""Columns, and the paths into those that hold JSON. Nested Parquet is read as JSON too."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import orjson

from recstore.errors import UnreadableFile
from recstore.files.workspace import Workspace, literal

MAX_DEPTH = 64
EACH = None
"""The step of a path into every element of an array."""
Steps: TypeAlias = tuple[str | None, ...]
Shape: TypeAlias = dict[str | None, Any]
"""What each step leads to."""

_MOST_KEYS = 1000  # an object with more is a map, whose keys are data
_TOO_DEEP = f"its JSON is nested more than {MAX_DEPTH} deep"
_SCALAR = "\0"
_OPENING = re.compile(r'\{\s*(?:"[^"]*"\s*:|\})|\[\s*[]["{]')
_SELDOM_FILLED = re.compile(r"(products|items|properties)$", re.IGNORECASE)


@dataclass(frozen=True)
class Column:
    name: str
    key: str
    """What SQL calls it once it is loaded."""
    source: str
    """SQL for the file's own column."""
    path: Steps = ()
    is_exact: bool = True
    """False in other programs' tables of text, where ids may be padded or mangled."""
    is_parent: bool = False
    """It holds JSON whose values are columns of their own."""
    is_joined: bool = False
    """An array gives one text with commas, not a row for each element."""

    @property
    def own_key(self) -> str:
        """That of the file's own column which it lies in."""
        return self.key.partition("_")[0]

    @property
    def array(self) -> Steps:
        """The path to the elements that each make a row."""
        steps = [] if self.is_joined else [n for n, step in enumerate(self.path, 1) if step is EACH]
        return (self.source, *self.path[: steps[-1]]) if steps else ()

    def lies_along(self, array: Steps) -> bool:
        return array[: len(self.array)] == self.array


def shape_of(space: Workspace, relation: str, source: str) -> Shape:
    """Of all rows, since the first purchase may come late in a file."""
    shape: Shape = {}
    query = f"SELECT DISTINCT json_structure({source}) AS text FROM {relation}"
    for (text,) in space.stream(f"FROM ({query}) WHERE text IS NOT NULL"):
        try:
            _merge(shape, orjson.loads(text), MAX_DEPTH)
        except orjson.JSONDecodeError:
            raise UnreadableFile(_TOO_DEEP) from None
    return shape


def shape_of_type(kind: Any) -> Shape:
    if kind.id == "struct":
        return {name: shape_of_type(child) for name, child in kind.children}
    return {EACH: shape_of_type(kind.children[0][1])} if kind.id in ("list", "array") else {}


def _merge(shape: Shape, structure: Any, depth: int) -> None:
    if not isinstance(structure, dict | list):
        if structure != "NULL":
            shape[_SCALAR] = {}
        return
    if not depth:
        raise UnreadableFile(_TOO_DEEP)
    for step, inner in structure.items() if type(structure) is dict else [(EACH, structure[0])]:
        if step in shape or len(shape) < _MOST_KEYS:
            _merge(shape.setdefault(step, {}), inner, depth - 1)


def columns_within(name: str, key: str, source: str, shape: Shape) -> list[Column]:
    """Where some rows hold an array and others one value, that counts as an array of one."""
    found: dict[str, Steps] = {}
    for path in sorted(_leaves(shape, ()), key=len):
        found[".".join(filter(None, [name, *path]))] = path
    return [
        Column(label, f"{key}_{n}", source, path)
        for n, (label, path) in enumerate(sorted(found.items()))
        if path
    ]


def with_children(
    space: Workspace, relation: str, columns: Sequence[Column], first_rows: Sequence[Sequence[Any]]
) -> list[Column]:
    """The columns, and after them those within any whose text is JSON, as databases export it."""
    own, children = list(columns), []
    for at, column in enumerate(columns):
        cells = [row[at] for row in first_rows if len(row) == len(columns) and row[at]]
        if all(map(_OPENING.match, cells)) and (cells or _SELDOM_FILLED.search(column.name)):
            text = column.source
            source = f"if({text}[1] IN ('[', '{{'), try_cast({text} AS JSON), to_json({text}))"
            shape = shape_of(space, relation, source)
            within = columns_within(column.name, column.key, source, shape)
            own[at] = replace(column, is_parent=EACH in shape)
            children += within
    return own + children


def _leaves(shape: Shape, path: Steps) -> Iterator[Steps]:
    if not shape:
        yield path
    for step, inner in shape.items():
        yield from [path] if step == _SCALAR else _leaves(inner, (*path, step))


def selection(columns: Sequence[Column], relation: str, more: str) -> str:
    """A query of the columns that have one cell in each row, and of the array of the others."""
    cells, starts = {"more": more}, dict[str, list[str]]()
    for column in columns:
        if not column.path:
            cells[column.key] = f"{column.source} AS {column.key}"
            continue
        first, *rest = _pointers(column.path)
        if first not in (pointers := starts.setdefault(column.source, [])):
            pointers.append(first)
        value = f"within_{list(starts).index(column.source)}[{pointers.index(first) + 1}]"
        key, cell = ("elements", value) if column.array else (column.key, _joined(value, rest))
        cells[key] = f"{cell} AS {key}"
    # One call for all the paths into a column parses it once.
    within = "".join(
        f", json_extract({source}, [{', '.join(pointers)}]) AS within_{at}"
        for at, (source, pointers) in enumerate(starts.items())
    )
    return f"SELECT {', '.join(cells.values())} FROM (SELECT * {within} FROM {relation})"


def expansion(columns: Sequence[Column], rows: str) -> str | None:
    """A query that gives the rest of the columns, from rows that hold their `selection`."""
    deepest = max(columns, key=lambda column: len(column.array))
    for column in columns:
        if not column.lies_along(deepest.array):
            raise UnreadableFile(f"{column.name} and {deepest.name} lie in different arrays")
    if not deepest.array:
        return None
    for level, pointer in enumerate(["''", *_pointers(deepest.path)[1:-1]], 1):
        cells = "".join(
            f", {_text(f'(element -> {_pointers(column.path)[-1]})')} AS {column.key}"
            for column in dict.fromkeys(columns)
            if column.array.count(EACH) == level
        )
        each = f"unnest({_elements(f'(elements -> {pointer})')}) AS element"
        rows = f"""(SELECT * EXCLUDE (element), element AS elements {cells}
            FROM (SELECT * EXCLUDE (elements), {each} FROM {rows}))"""
    return f"SELECT * EXCLUDE (elements) FROM {rows}"


def float_text(text: str) -> str:
    """17850.0 is the id 17850. A float that has lost digits is spelled so that it shows."""
    return rf"""CASE WHEN abs(try_cast({text} AS DOUBLE)) > {2**53} AND contains({text}, '.')
            OR regexp_matches({text}, '[eE]\+?\d\d') THEN printf('%.16E', {text}::DOUBLE)
        ELSE nullif(regexp_replace({text}, '^(-?\d+)\.0+$', '\1'), 'nan') END"""


def _pointers(path: Iterable[str | None]) -> list[str]:
    """The JSON pointers before, between and after the path's arrays."""
    pointers = [""]
    for step in path:
        if step is EACH:
            pointers.append("")
        else:
            pointers[-1] += "/" + step.replace("~", "~0").replace("/", "~1")
    return list(map(literal, pointers))


def _text(value: str) -> str:
    return f"""CASE json_type({value}) WHEN 'OBJECT' THEN NULL WHEN 'ARRAY' THEN NULL
        WHEN 'DOUBLE' THEN {float_text(f"{value}::VARCHAR")} ELSE {value} ->> '$' END"""


def _elements(value: str) -> str:
    """An empty array still gives a row, which is then counted as one with no item."""
    is_filled = f"json_array_length({value}) > 0"
    return f"CASE WHEN {is_filled} THEN {value}::JSON[] ELSE [{value}] END"


def _joined(value: str, pointers: Sequence[str]) -> str:
    if not pointers:
        return _text(value)
    each = f"e{len(pointers)}"
    inner = _joined(f"({each} -> {pointers[0]})", pointers[1:])
    return f"array_to_string([{inner} FOR {each} IN {_elements(value)}], ',')"
