"""Opens a file, whatever its format, as a table."""

import codecs
import gzip
import io
import re
import shutil
import sys
import zlib
from collections.abc import Mapping
from pathlib import Path

from recstore.errors import InvalidInput, UnreadableFile
from recstore.files.columns import Field
from recstore.files.delimited import open_delimited
from recstore.files.options import ReadOptions
from recstore.files.table import EXPORT_MARK, Table
from recstore.files.workspace import Workspace, literal

STANDARD_INPUT = Path("-")
_GZIP, _PARQUET, _ZIP, _OLD_EXCEL = b"\x1f\x8b", b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_HEAD = 4096


def open_table(
    space: Workspace, path: Path, fields: Mapping[str, Field], options: ReadOptions
) -> Table:
    # Working on a link or a copy keeps DuckDB from reading a name as a pattern or a URL.
    local = space.new_path()
    if path != STANDARD_INPUT and path.is_file():
        local.symlink_to(path.resolve())
    else:
        source = sys.stdin.buffer if path == STANDARD_INPUT else path.open("rb")
        with source, local.open("wb") as copy:
            shutil.copyfileobj(source, copy)
    with local.open("rb") as file:
        magic = file.read(4)
    if magic == _PARQUET:
        return _open_parquet(space, local, fields)
    if magic in (_ZIP, _OLD_EXCEL):
        raise UnreadableFile("it is a workbook or a zip archive; save or unpack it as CSV first")
    text = _as_utf8(space, local, magic.startswith(_GZIP), options.encoding)
    with text.open(encoding="utf-8") as file:
        head = file.read(_HEAD)
    if not head.strip():
        raise UnreadableFile("it is empty")
    if "\0" in head and EXPORT_MARK not in head:
        raise UnreadableFile("it is not UTF-8 text; name its encoding, as in --encoding utf-16-le")
    if re.match(r'\s*\[\s*(\{\s*["}]|\]\s*$)', head):
        return _open_json(space, f"read_json_objects({literal(text)}, format = 'array')", fields)
    if re.match(r'\s*\{\s*"', head) or not {".jsonl", ".ndjson"}.isdisjoint(path.suffixes):
        lines = (
            f"read_csv({literal(text)}, auto_detect = false, header = false, quote = '', "
            r"escape = '', delim = e'\x01\x02\x03\x04', columns = {'json': 'VARCHAR'})"
        )
        return _open_json(space, lines, fields)
    return open_delimited(space, text, fields, options)


def _as_utf8(space: Workspace, source: Path, is_gzip: bool, encoding: str) -> Path:
    """A plain copy with one kind of line end; an export's stay as they are, for its ids' sake."""
    target = space.new_path()
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        with gzip.open(source) if is_gzip else source.open("rb") as data:
            newline = "" if data.readline(_HEAD).endswith(f",{EXPORT_MARK}\n".encode()) else None
            data.seek(0)
            with target.open("w", encoding="utf-8", newline="") as copy:
                shutil.copyfileobj(io.TextIOWrapper(data, codec, newline=newline), copy)
    except LookupError:
        raise InvalidInput(f"--encoding {encoding}: there is no such text encoding") from None
    except UnicodeError:
        raise UnreadableFile(
            f"it is not valid {encoding.upper()}; name its encoding, as in --encoding cp1252 "
            "(Excel on Windows), --encoding latin-1 or --encoding utf-16"
        ) from None
    except (EOFError, zlib.error):
        raise UnreadableFile("the gzip data is cut short or damaged; get the file again") from None
    return target


def _float_text(text: str) -> str:
    """17850.0 is the id 17850. A float in scientific notation has lost digits, and is no id."""
    return rf"""CASE WHEN NOT regexp_matches({text}, '^nan$|e\+?\d\d')
        THEN regexp_replace({text}, '^(-?\d+)\.0+$', '\1') END"""


def _open_parquet(space: Workspace, path: Path, fields: Mapping[str, Field]) -> Table:
    relation = f"read_parquet({literal(path)}, hive_partitioning = false)"
    names, cells = [], []
    for at, (name, kind, *_) in enumerate(space.rows(f"DESCRIBE FROM {relation}"), 1):
        text = f"#{at}::VARCHAR"
        if kind in ("FLOAT", "DOUBLE") or kind.startswith("DECIMAL"):
            text = _float_text(text)
        elif kind == "BLOB":
            text = f"coalesce(try(decode(#{at})), hex(#{at}))"
        elif kind.endswith("[]"):
            text = f"array_to_string(#{at}, ',')" if "tags" in fields else "NULL::VARCHAR"
        elif kind.startswith(("STRUCT", "MAP")):
            text = "NULL::VARCHAR"
        names.append(name)
        cells.append(text)
    return Table(space, relation, names, cells)


def _open_json(space: Workspace, source: str, fields: Mapping[str, Field]) -> Table:
    relation = (
        "(SELECT json AS text, CASE WHEN json_valid(json) AND ltrim(json) LIKE '{%' THEN json END "
        f"AS object FROM {source})"
    )
    keys = f"SELECT DISTINCT unnest(json_keys(object)) FROM {relation} ORDER BY 1 LIMIT 1000"
    names = [name for (name,) in space.rows(keys)]
    if not names:
        raise UnreadableFile("it holds no JSON objects; give one on each line, or an array of them")
    pointers = [literal("/" + name.replace("~", "~0").replace("/", "~1")) for name in names]
    cells = [
        f"""CASE json_type(object, {at})
            WHEN 'DOUBLE' THEN {_float_text(f"object ->> {at}")}
            WHEN 'OBJECT' THEN NULL
            WHEN 'ARRAY' THEN CASE WHEN {"tags" in fields}
                THEN array_to_string((object -> {at})::VARCHAR[], ',') END
            ELSE object ->> {at} END"""
        for at in pointers
    ]
    damage = "CASE WHEN object IS NULL THEN 'the line is not a JSON object' END"
    return Table(space, relation, names, cells, "coalesce(trim(text), '') = ''", damage, "text")
