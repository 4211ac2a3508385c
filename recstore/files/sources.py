"""Opens a plain file, whatever its format, as a table."""

import codecs
import io
import re
import shutil
from pathlib import Path

import duckdb

from recstore.errors import InvalidInput, UnreadableFile
from recstore.files.archives import Part
from recstore.files.delimited import open_delimited
from recstore.files.names import Fields
from recstore.files.nested import (
    Column,
    columns_within,
    float_text,
    shape_of,
    shape_of_type,
    with_children,
)
from recstore.files.options import ReadOptions
from recstore.files.table import EXPORT_MARK, NoEvents, Table
from recstore.files.workspace import AS_IS, Workspace, literal

_HEAD = 4096


def open_table(space: Workspace, part: Part, fields: Fields, options: ReadOptions) -> Table:
    with part.path.open("rb") as file:
        if file.read(4) == b"PAR1":
            return _open_parquet(space, part.path)
    text = _as_utf8(space, part.path, "utf-8" if part.is_sheet else options.encoding)
    with text.open(encoding="utf-8") as file:
        head = file.read(_HEAD)
    if not head.strip():
        raise NoEvents("it is empty")
    if "\0" in head and EXPORT_MARK not in head and not part.is_sheet:
        raise UnreadableFile("it is not UTF-8 text; name its encoding, as in --encoding utf-16-le")
    if re.match(r'\s*\[\s*(\{\s*["}]|\]\s*$)', head):
        return _open_json(space, f"read_json_objects({literal(text)}, format = 'array', {AS_IS})")
    if re.match(r'\s*\{\s*"', head) or re.search(r"\.(jsonl|ndjson)(\.gz)?$", part.name):
        lines = (
            f"read_csv({literal(text)}, auto_detect = false, header = false, quote = '', {AS_IS}, "
            r"escape = '', delim = e'\x01\x02\x03\x04', columns = {'json': 'VARCHAR'})"
        )
        return _open_json(space, lines)
    return open_delimited(space, part._replace(path=text), fields, options)


def _as_utf8(space: Workspace, source: Path, encoding: str) -> Path:
    """A copy with one kind of line end; an export's stay as they are, for its ids' sake."""
    target = space.new_path()
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        with source.open("rb") as data, target.open("w", encoding="utf-8", newline="") as copy:
            newline = "" if data.readline(_HEAD).endswith(f",{EXPORT_MARK}\n".encode()) else None
            data.seek(0)
            shutil.copyfileobj(io.TextIOWrapper(data, codec, newline=newline), copy)
    except LookupError:
        raise InvalidInput(f"--encoding {encoding}: there is no such text encoding") from None
    except UnicodeError:
        raise UnreadableFile(
            f"it is not valid {encoding.upper()}; name its encoding, as in --encoding cp1252 "
            "(Excel on Windows), --encoding latin-1 or --encoding utf-16"
        ) from None
    return target


def _open_parquet(space: Workspace, path: Path) -> Table:
    scan = f"read_parquet({literal(path)}, {AS_IS})"
    described = space.db.sql(f"FROM {scan}")
    keys = [f"c{at}" for at in range(len(described.columns))]
    relation, own, children = f"{scan} AS file({', '.join(keys)})", [], []
    for name, key, kind in zip(described.columns, keys, described.types, strict=True):
        text, json = f"{key}::VARCHAR", f"to_json({key})"
        if kind.id in ("float", "double"):
            text = float_text(text)
        elif kind.id == "decimal":
            text = rf"regexp_replace({text}, '\.0+$', '')"
        elif kind.id == "blob":
            text = f"coalesce(try(decode({key})), hex({key}))"
        shape = shape_of(space, relation, json) if kind.id == "map" else shape_of_type(kind)
        own.append(Column(name, key, "NULL::VARCHAR" if shape else text, is_parent=bool(shape)))
        children += columns_within(name, key, json, shape)
    first = space.rows(f"SELECT {', '.join(c.source for c in own)} FROM {relation} LIMIT 200")
    columns = with_children(space, relation, own, first) + children
    named = ", ".join(f"{literal(column.name)}, {column.key}" for column in own)
    return Table(space, relation, columns, f"json_object({named})::VARCHAR")


def _open_json(space: Workspace, source: str) -> Table:
    relation = (
        "(SELECT json AS text, CASE WHEN json_valid(json) AND ltrim(json) LIKE '{%' THEN json END "
        f"AS object FROM {source})"
    )
    try:
        columns = columns_within("", "c", "object", shape_of(space, relation, "object"))
    except duckdb.InvalidInputException as error:
        if "Maximum line size" not in str(error):
            raise
        raise UnreadableFile("it has a line that is longer than 2 MB") from None
    if not columns:
        raise UnreadableFile("it holds no JSON objects; give one on each line, or an array of them")
    damage = "CASE WHEN object IS NULL THEN 'the line is not a JSON object' END"
    return Table(space, relation, columns, "text", damage)
