"""A backup by ordinary commands, for a Redis that gives out no snapshot.

The file is gzipped JSON Lines: a header, pages of the hashes in base64, and a closing line.
"""

import gzip
import secrets
import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import orjson

from recstore.domain.settings import Settings
from recstore.errors import InvalidInput, RecstoreError, UnreadableFile
from recstore.operations.holding import read_consistently
from recstore.store.formats import FORMAT, newer_format
from recstore.store.formats.entries import Instruction, pack_instruction
from recstore.store.hashes import scan
from recstore.store.link import Link
from recstore.store.scripts import RESTORE
from recstore.store.state import settings_fields
from recstore.store.stream import Stream

_END = {"end": True}


def back_up(stream: Stream, path: Path, await_fresh: Callable[[str | None], None]) -> int:
    """Returns the number of interactions. An older file is replaced only by a complete one."""
    try:
        with NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as file:
            draft = Path(file.name)
        try:
            interactions = read_consistently(stream, lambda: _write(stream, draft), await_fresh)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        if isinstance(error, RecstoreError):
            raise
        raise RecstoreError(f"cannot write {path}: {error.strerror}") from None
    return interactions


def _write(stream: Stream, path: Path) -> int:
    state = stream.state()
    if not state.token:
        raise InvalidInput(f"namespace {stream.keys.namespace!r} is empty; check --namespace")
    with gzip.open(path, "wb", compresslevel=1) as file:

        def write(line: Any) -> None:
            file.write(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))

        settings = state.settings.model_dump()
        write({"recstore_backup": FORMAT, "settings": settings, "clock": state.progress.clock})
        for key in stream.keys.staged():
            for page in filter(None, scan(stream.connection, key)):
                flat = [b64encode(part).decode() for pair in page.items() for part in pair]
                write({"hash": _short_name(key), "fields": flat})
        write(_END)
    return state.interactions


def restore(stream: Stream, path: Path) -> str:
    """All or nothing, into an empty namespace. Returns the receipt for building its lists."""
    keys, staged = stream.keys, stream.keys.staged()
    not_empty = InvalidInput(
        f"namespace {keys.namespace!r} is not empty; choose another, or run `recstore reset` first"
    )
    if stream.state().token:
        raise not_empty
    stream.connection.run(stream.outbox.outwait_failover())
    with stream.connection.link() as link:
        link.ask([("UNLINK", *staged.values())])
        try:
            fields = _stage(link, path, {_short_name(key): staged[key] for key in staged})
            renamings = [name for key, staging in staged.items() for name in (staging, key)]
            rebuild = pack_instruction(Instruction(name="rebuild"))[:2]
            (receipt,) = link.ask(
                [RESTORE([keys.state, keys.events, *renamings], *rebuild, *fields)]
            )
            if not receipt:
                raise not_empty
            return str(receipt.decode())
        finally:
            with suppress(RecstoreError):
                link.ask([("UNLINK", *staged.values())])


def _stage(link: Link, path: Path, targets: dict[str, str]) -> tuple[Any, ...]:
    """Returns the fields of the state."""
    try:
        with gzip.open(path) as file:
            header = orjson.loads(file.readline())
            if header["recstore_backup"] > FORMAT:
                raise newer_format(header["recstore_backup"])
            settings = settings_fields(Settings.model_validate(header["settings"]))
            while (line := orjson.loads(file.readline())) != _END:
                link.ask([("HSET", targets[line["hash"]], *map(b64decode, line["fields"]))])
            file.read()  # checks the checksum
        token = secrets.token_hex(8)
        return (*settings, "clock", int(header["clock"]), "format", FORMAT, "token", token)
    except RecstoreError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise UnreadableFile(f"{path}: {error.strerror}") from None
    except (OSError, EOFError, zlib.error, ValueError, KeyError, TypeError):
        raise UnreadableFile(f"{path} is not a complete file of `recstore backup`") from None


def _short_name(key: str) -> str:
    return key.rpartition(":")[2]
