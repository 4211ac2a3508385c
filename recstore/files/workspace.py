"""A scratch folder with a DuckDB that spills into it, so that memory stays bounded."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from recstore.errors import UnreadableFile


class Workspace:
    def __init__(self, folder: Path) -> None:
        self._folder, self._serial = folder, count()
        self.db = duckdb.connect(
            config={
                "memory_limit": "600MB",
                "threads": 2,
                "temp_directory": str(folder / "spill"),
                "autoinstall_known_extensions": False,
            }
        )
        self.db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")

    def new_path(self) -> Path:
        return self._folder / f"file-{next(self._serial)}"

    def rows(self, query: str) -> list[Any]:
        return self.db.execute(query).fetchall()

    def row(self, query: str) -> Any:
        return self.rows(query)[0]


@contextmanager
def workspace() -> Iterator[Workspace]:
    with TemporaryDirectory(prefix="recstore-") as folder:
        space = Workspace(Path(folder))
        try:
            yield space
        finally:
            space.db.close()


@contextmanager
def blaming(name: object) -> Iterator[None]:
    """Report any failure to read or write as a problem with that file."""
    try:
        yield
    except UnreadableFile as error:
        raise UnreadableFile(f"{name}: {error}") from None
    except duckdb.Error as error:
        raise UnreadableFile(f"{name}: {str(error).splitlines()[0]}") from None
    except OSError as error:
        raise UnreadableFile(f"{name}: {error.strerror or error}") from None


def literal(text: object) -> str:
    """Text as an SQL string."""
    return "'" + str(text).replace("'", "''") + "'"
