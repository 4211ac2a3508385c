"""--where: a SQL condition that can read the file's columns and nothing else."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeAlias

import duckdb
import orjson

from recstore.errors import InvalidInput
from recstore.files.cells import flag_of, number_cell, trimmed
from recstore.files.columns import find, label
from recstore.files.nested import Column
from recstore.files.options import ReadOptions
from recstore.files.profiles import Profile, profiles
from recstore.files.table import Loaded
from recstore.files.times import milliseconds_of
from recstore.files.workspace import Workspace, literal

MAX_LENGTH = 100_000
_PARTS = "COLUMN_REF CONSTANT COMPARISON CONJUNCTION OPERATOR BETWEEN CASE CAST TYPE FUNCTION"
_OF_TEXT = """lower upper trim ltrim rtrim length len left right substr substring replace concat
    contains starts_with ends_with split_part strpos regexp_matches regexp_full_match regexp_extract
    like_escape not_like_escape strptime hash md5 ~~ !~~ ~~* !~~* ~~~ ||"""
_OF_OTHERS = """nullif if least greatest abs round floor ceil trunc mod year month day hour
    dayofweek date_part date_trunc date_diff epoch epoch_ms to_timestamp strftime now today
    to_years to_months to_weeks to_days to_hours to_minutes to_seconds"""
_CLOCK = ("current_date", "current_timestamp")
_EQUALITIES = ("COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_IN", "COMPARE_NOT_IN")

_Use: TypeAlias = Literal["text", "presence", "time", "own"]
"""What the condition needs of a column; "own" is whatever most of its cells are."""


class Condition:
    def __init__(self, space: Workspace, text: str, columns: Sequence[Column]) -> None:
        self._text, tree = text, _parsed(space, text)
        self._uses: dict[str, tuple[Column, _Use]] = {}
        for node, parent in list(_nodes(tree["statements"][0]["node"]["select_list"], {})):
            if (name := ".".join(node.get("column_names", ()))) and name.lower() not in _CLOCK:
                column, use = find("--where", name, columns), _use_within(parent)
                node["column_names"] = [alias := f"{use}_of_{column.key}"]
                self._uses[alias] = column, use
        self.columns = list(dict.fromkeys(column for column, _ in self._uses.values()))
        rewritten = f"SELECT json_deserialize_sql({literal(orjson.dumps(tree).decode())})"
        self._sql = space.value(rewritten).removeprefix("SELECT ")

    def apply(self, loaded: Loaded, options: ReadOptions) -> Loaded:
        """A row whose cell cannot be read as the condition needs is kept, as a bad one."""
        read_as, cells, misfits = (
            dict(zip(self.columns, profiles(loaded, self.columns), strict=True)),
            "",
            "",
        )
        for alias, (column, use) in self._uses.items():
            cells += f", {_cell(loaded, column, use, read_as[column], options)} AS {alias}"
            cause = literal(f"the {label(column)} is unlike the rest of its column")
            misfits += f" WHEN {alias} IS NULL AND {trimmed(column.key)} NOT NULL THEN {cause}"
        try:
            return loaded.becomes(
                f"""SELECT * EXCLUDE (damage, misfit), misfit AS damage FROM (
                    SELECT *, CASE WHEN damage NOT NULL THEN damage {misfits} END AS misfit
                    FROM (SELECT * {cells} FROM {loaded.rows()}))
                WHERE misfit NOT NULL OR ({self._sql})"""
            )
        except (duckdb.BinderException, duckdb.DataError, duckdb.InvalidInputException) as error:
            cause = re.sub(
                r"\w+_of_c\w+", "a column", str(error).splitlines()[0].partition(": ")[2]
            )
            raise InvalidInput(f"--where {self._text}: {cause}") from None


def _use_within(parent: dict[str, Any]) -> _Use:
    kind = parent.get("type", "")
    literals = (
        node["literal"]
        for node, above in _nodes(parent, {})
        if above is parent and "literal" in node
    )
    texts = [each["text"] for each in literals if each["kind"] == "STRING"]
    is_cast = parent.get("type_expr", {}).get("type_name", "").upper() in ("TEXT", "VARCHAR")
    if (
        is_cast
        or parent.get("function_name", "").lower() in _OF_TEXT.split()
        or (texts and kind in _EQUALITIES)
    ):
        return "text"
    if kind.endswith("_NULL"):
        return "presence"
    return "time" if any(re.match(r"\d{4}-\d\d-", text) for text in texts) else "own"


def _cell(loaded: Loaded, column: Column, use: _Use, profile: Profile, options: ReadOptions) -> str:
    key = column.key
    if use == "text":
        return f"coalesce(trim({key}), '')"
    if use == "time" or (use == "own" and 2 * profile.dates > profile.filled):
        is_compact = not loaded.space.value(
            f"SELECT 1 FROM {loaded.stored} WHERE strlen({key}) != 8"
        )
        time_format = "%Y%m%d" if is_compact and profile.recent_numbers else options.time_format
        return f"epoch_ms({milliseconds_of(loaded, key, time_format)})"
    if use == "own" and profile.wholes == profile.filled:
        return f"try_cast({trimmed(key)} AS HUGEINT)"
    if use == "own" and 2 * profile.numbers > profile.filled:
        return number_cell(loaded, column, options.decimal)
    return flag_of(key) if use == "own" and profile.flags == profile.filled else trimmed(key)


def _parsed(space: Workspace, text: str) -> Any:
    if len(text) > MAX_LENGTH:
        raise InvalidInput(f"--where is longer than {MAX_LENGTH:,} characters")
    serialized = space.value(f"SELECT json_serialize_sql({literal(f'SELECT {text}')})")
    try:
        tree = orjson.loads(serialized)
    except orjson.JSONDecodeError:
        raise InvalidInput("--where is nested too deeply") from None
    if tree["error"]:
        raise InvalidInput(f"--where {text}: {tree['error_message'].splitlines()[0]}")
    (bare,) = orjson.loads(space.value("SELECT json_serialize_sql('SELECT 1')"))["statements"]
    parts = tree["statements"][0]["node"].get("select_list", [])[:1]
    bare["node"]["select_list"] = parts
    if tree["statements"] != [bare] or parts[0]["alias"]:
        raise InvalidInput(f'--where {text}: give one condition, such as "Quantity > 0"')
    for part, _ in _nodes(parts, {}):
        name = part.get("function_name", "").lower()
        is_known = not name or part["is_operator"] or name in f"{_OF_TEXT} {_OF_OTHERS}".split()
        if part["class"] not in _PARTS.split() or not is_known:
            what = name or part["class"].lower()
            raise InvalidInput(
                f"--where can only read the file's own columns, and cannot use {what}"
            )
    return tree


def _nodes(tree: Any, parent: dict[str, Any]) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Each expression, with the one that it is part of."""
    pending = [(tree, parent)]
    while pending:
        part, parent = pending.pop()
        if isinstance(part, dict):
            if "class" in part:
                yield part, parent
            pending += ((inner, part if "class" in part else parent) for inner in part.values())
        elif isinstance(part, list):
            pending += ((inner, parent) for inner in part)
