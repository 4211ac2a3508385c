"""--where: a SQL condition that can read the file's columns and nothing else."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import Any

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
_FUNCTIONS = """lower upper trim ltrim rtrim length len left right substr substring replace concat
    contains starts_with ends_with split_part strpos regexp_matches regexp_full_match regexp_extract
    like_escape not_like_escape nullif if least greatest abs round floor ceil trunc mod hash md5
    year month day hour dayofweek date_part date_trunc date_diff epoch epoch_ms to_timestamp
    strptime strftime now today to_years to_months to_weeks to_days to_hours to_minutes
    to_seconds"""
_CLOCK = ("current_date", "current_timestamp")
_EQUALITIES = ("COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_IN", "COMPARE_NOT_IN")
_MOST_TRIES = 64


class Condition:
    def __init__(self, space: Workspace, text: str, columns: Sequence[Column]) -> None:
        self._text, tree = text, _parsed(space, text)
        self._as_text: set[Column | None] = set()
        found: dict[str, Column] = {}
        nodes = list(_nodes(tree["statements"][0]["node"]["select_list"]))
        for node in nodes:
            if (name := ".".join(node.get("column_names", ()))) and name.lower() not in _CLOCK:
                column = find("--where", name, columns)
                node["column_names"] = [f"typed_{column.key}"]
                found[node["column_names"][0]] = column
        for node in (node for node in nodes if node["type"] in _EQUALITIES):
            sides = node.get("children") or [node["left"], node["right"]]
            if any(side.get("literal", {}).get("kind") == "STRING" for side in sides):
                self._as_text |= {found.get(side.get("column_names", [""])[0]) for side in sides}
        self.columns = list(found.values())
        rewritten = f"SELECT json_deserialize_sql({literal(orjson.dumps(tree).decode())})"
        self._sql = space.value(rewritten).removeprefix("SELECT ")

    def apply(self, loaded: Loaded, options: ReadOptions) -> Loaded:
        """Each column has the type that its cells read as, or is text if that does not fit."""
        readings = [
            [*([] if column in self._as_text else _typed(loaded, column, profile, options)), None]
            for column, profile in zip(self.columns, profiles(loaded, self.columns), strict=True)
        ]
        failure: Exception | None = None
        for choice in islice(product(*readings), _MOST_TRIES):
            try:
                return loaded.becomes(self._query(loaded, choice))
            except duckdb.BinderException as error:
                failure = failure or error
            except (duckdb.ConversionException, duckdb.InvalidInputException) as error:
                failure = error
                break
        cause = re.sub(r"typed_c\w+", "a column", str(failure).splitlines()[0].partition(": ")[2])
        raise InvalidInput(f"--where {self._text}: {cause}")

    def _query(self, loaded: Loaded, choice: Sequence[str | None]) -> str:
        cells, misfits = "", ""
        for column, typed in zip(self.columns, choice, strict=True):
            cells += f", {typed or trimmed(column.key)} AS typed_{column.key}"
            cause = literal(f"the {label(column)} is unlike the rest of its column")
            misfits += (
                f" WHEN typed_{column.key} IS NULL AND {trimmed(column.key)} NOT NULL THEN {cause}"
            )
        return f"""SELECT * EXCLUDE (damage, misfit), misfit AS damage FROM (
            SELECT *, CASE WHEN damage NOT NULL THEN damage {misfits} END AS misfit
            FROM (SELECT * {cells} FROM {loaded.rows()})) WHERE misfit NOT NULL OR ({self._sql})"""


def _typed(loaded: Loaded, column: Column, profile: Profile, options: ReadOptions) -> list[str]:
    if profile.wholes == profile.filled:
        return [f"try_cast({trimmed(column.key)} AS HUGEINT)"]
    if 2 * profile.numbers > profile.filled:
        return [number_cell(loaded, column, options.decimal)]
    if 2 * profile.dates > profile.filled:
        return [f"epoch_ms({milliseconds_of(loaded, column.key, options.time_format)})"]
    return [flag_of(column.key)] if profile.flags == profile.filled else []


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
    for part in _nodes(parts):
        name = part.get("function_name", "").lower()
        is_known = not name or part["is_operator"] or name in _FUNCTIONS.split()
        if part["class"] not in _PARTS.split() or not is_known:
            what = name or part["class"].lower()
            raise InvalidInput(
                f"--where can only read the file's own columns, and cannot use {what}"
            )
    return tree


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    pending = [tree]
    while pending:
        part = pending.pop()
        if isinstance(part, dict):
            yield from [part] if "class" in part else []
            pending += part.values()
        elif isinstance(part, list):
            pending += part
