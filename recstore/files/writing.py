"""Writes a table, page by page, as CSV, JSON Lines or Parquet."""

import re
import secrets
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import orjson

from recstore.errors import InvalidInput
from recstore.files.table import EXPORT_MARK
from recstore.files.workspace import AS_IS, blaming, literal, workspace

TEXT, NUMBER, WHOLE, MILLISECONDS = "VARCHAR", "DOUBLE", "INTEGER", "BIGINT"
_FORMATS = {".csv": "csv", ".jsonl": "json", ".parquet": "parquet"}

# A spreadsheet would run a cell that starts so. A leading apostrophe is escaped to keep it too.
_FORMULA = r"^([=+\-@'\s])"


def as_text(cell: str) -> str:
    return f"'{cell}" if re.match(_FORMULA, cell) else cell


def write_table(path: Path, kinds: Mapping[str, str], pages: Iterable[Mapping[str, Any]]) -> int:
    """Each page holds a list for each column. The file appears whole or not at all."""
    if (file_format := _FORMATS.get(path.suffix.lower())) is None:
        raise InvalidInput(f"{path}: the name must end in {', '.join(_FORMATS)}")
    columns = [
        f"{_spelled(f'unnest({_quoted(name)})', kind, file_format)} AS {_quoted(name)}"
        for name, kind in kinds.items()
    ]
    if file_format == "csv":
        columns.append(f"1 AS {EXPORT_MARK}")
    partial = path.resolve().with_name(f".{secrets.token_hex(4)}.partial")
    with workspace() as space:
        spool = space.new_path()
        with blaming(path):
            partial.touch()
        try:
            with spool.open("wb") as file:
                flags = orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
                file.writelines(orjson.dumps(page, option=flags) for page in pages)
            lists = {name: f"{kind}[]" for name, kind in kinds.items()}
            options = f"format = 'newline_delimited', columns = {lists}, {AS_IS}"
            source = f"read_json({literal(spool)}, {options})"
            with blaming(path):
                written: int = space.row(
                    f"COPY (SELECT {', '.join(columns)} FROM {source}) "
                    f"TO {literal(partial)} (FORMAT {file_format}, USE_TMP_FILE false)"
                )[0]
                partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    return written


def _quoted(name: str) -> str:
    return f'"{name}"'


def _spelled(cell: str, kind: str, file_format: str) -> str:
    if kind == MILLISECONDS:
        if file_format == "parquet":
            return f"epoch_ms({cell})::TIMESTAMPTZ"
        return f"strftime(epoch_ms({cell}), '%Y-%m-%dT%H:%M:%S.%gZ')"
    if kind == TEXT and file_format == "csv":
        return rf"regexp_replace({cell}, {literal(_FORMULA)}, '''\1')"
    return cell
