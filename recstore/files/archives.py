"""Takes a file apart into plain ones: standard input, gzip, zip, workbooks and SQLite."""

import csv
import gzip
import os
import re
import shutil
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from fnmatch import fnmatchcase
from pathlib import Path, PurePath
from typing import IO, NamedTuple

from recstore.errors import UnreadableFile
from recstore.files.sheets import Sheets, open_database, open_workbook
from recstore.files.workspace import Workspace

STANDARD_INPUT = Path("-")
MAX_RATIO, LEAST_ROOM, MOST_ROOM = 200, 256 * 10**6, 100 * 10**9
_MOST_LAYERS = 3
_GZIP, _ZIP, _OLD_EXCEL = b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_SQLITE = b"SQLite format 3\0"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "META-INF/manifest.xml"}
_NOT_DATA = re.compile(r"\..*|(readme|licen[cs]e)(\.\w+)?", re.IGNORECASE)


class Part(NamedTuple):
    name: str
    path: Path
    is_sheet: bool = False
    """It is CSV that was written here, from a workbook or a database."""


def parts_of(space: Workspace, path: Path, table: str | None) -> list[Part]:
    # Working on a link or a copy keeps DuckDB from reading a name as a pattern or a URL.
    local = space.new_path()
    if path != STANDARD_INPUT and path.is_file():
        local.symlink_to(path.resolve())
    else:
        source = sys.stdin.buffer if path == STANDARD_INPUT else path.open("rb")
        with source, local.open("wb") as copy:
            shutil.copyfileobj(source, copy)
    unpacker = _Unpacker(space, local.stat().st_size, table)
    try:
        parts = list(unpacker.parts(os.fsencode(path).decode(errors="replace"), local, 0))
    except (EOFError, zlib.error, zipfile.BadZipFile, gzip.BadGzipFile):
        raise UnreadableFile("the archive is cut short or damaged; get the file again") from None
    except RuntimeError as error:  # such as a password, or an unknown method
        raise UnreadableFile(str(error)) from None
    if table and not unpacker.has_picked:
        raise UnreadableFile(f"--table {table}: it has no such table, sheet or member")
    return parts


class _Unpacker:
    def __init__(self, space: Workspace, size: int, table: str | None) -> None:
        self._space, self._table, self.has_picked = space, table, False
        self._room = self._left = min(max(MAX_RATIO * size, LEAST_ROOM), MOST_ROOM)

    def parts(self, name: str, path: Path, layers: int) -> Iterator[Part]:
        if layers > _MOST_LAYERS:
            raise UnreadableFile(f"it is packed more than {_MOST_LAYERS} times over")
        with path.open("rb") as file:
            magic = file.read(len(_SQLITE))
        if magic.startswith(_GZIP):
            yield from self.parts(name, self._copy(gzip.GzipFile(path)), layers + 1)
        elif magic.startswith(_ZIP):
            yield from self._members(name, path, layers)
        elif magic.startswith(_OLD_EXCEL):
            yield from self._sheets(name, open_workbook(path))
        elif magic == _SQLITE:
            yield from self._sheets(name, open_database(path))
        else:
            yield Part(name, path)

    def _members(self, name: str, path: Path, layers: int) -> Iterator[Part]:
        with zipfile.ZipFile(path) as archive:
            sizes = {member.filename: member.file_size for member in archive.infolist()}
            if _WORKBOOK_PARTS & sizes.keys():
                self._check(sum(sizes.values()))
                yield from self._sheets(name, open_workbook(path))
                return
            is_data = (each for each in sizes if not _NOT_DATA.fullmatch(PurePath(each).name))
            members = self._pick([member for member in is_data if sizes[member]], True)
            self._check(sum(map(sizes.__getitem__, members)))
            for member in members:
                copy = self._copy(archive.open(member))
                yield from self.parts(f"{name}:{member}", copy, layers + 1)

    def _sheets(self, name: str, opened: AbstractContextManager[Sheets]) -> Iterator[Part]:
        with opened as sheets:
            for sheet in self._pick(list(sheets)):
                with (path := self._space.new_path()).open(
                    "w", encoding="utf-8", newline=""
                ) as file:
                    for size in map(csv.writer(file).writerow, sheets[sheet]):
                        self._spend(size)
                yield Part(f"{name}:{sheet}", path, is_sheet=True)

    def _pick(self, names: list[str], may_hold_tables: bool = False) -> list[str]:
        found = _matching(names, self._table) if self._table else []
        self.has_picked |= bool(found)
        if found or (len(names) == 1 and (may_hold_tables or self.has_picked or not self._table)):
            return found or names
        if not names:
            raise UnreadableFile("it is empty")
        shown = ", ".join(names[:50])
        raise UnreadableFile(f"give --table one of {shown}; or for several, a pattern such as '*'")

    def _copy(self, source: IO[bytes] | gzip.GzipFile) -> Path:
        with source, (path := self._space.new_path()).open("wb") as copy:
            while block := source.read(1 << 20):
                self._spend(copy.write(block))
        return path

    def _spend(self, size: int) -> None:
        self._check(size)
        self._left -= size

    def _check(self, size: int) -> None:
        if size > self._left:
            raise UnreadableFile(
                f"it unpacks to more than {self._room // 10**6:,} MB, the limit for its size; "
                "if you trust it, unpack it first"
            )


def _matching(names: Iterable[str], pattern: str) -> list[str]:
    """By the whole name if one has it; else whatever the case, and with or without its folder."""
    if pattern in names:
        return [pattern]
    spellings = {name: (name, PurePath(name).name, PurePath(name).stem) for name in names}
    return [
        name
        for name in sorted(spellings)
        if any(fnmatchcase(spelling.lower(), pattern.lower()) for spelling in spellings[name])
    ]
