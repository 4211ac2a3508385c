"""A scratch folder with a DuckDB that spills into it, so that memory stays bounded."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np

from recstore.domain.rows import Array
from recstore.errors import UnreadableFile

AS_IS = "hive_partitioning = false"
"""Or DuckDB would take a temporary folder named `c0=x` for the value of a column."""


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
        return self._folder / self.new_name()

    def new_name(self) -> str:
        return f"t{next(self._serial)}"

    def store(self, query: str) -> str:
        """Returns the name of a new table, whose rowid keeps the query's order."""
        name = self.new_name()
        self.db.execute(f"CREATE TABLE {name} AS {query}")
        return name

    def stream(self, query: str) -> Iterator[Any]:
        with self.db.cursor() as cursor:
            cursor.execute(query)
            while page := cursor.fetchmany(10_000):
                yield from page

    def rows(self, query: str) -> list[Any]:
        return self.db.execute(query).fetchall()

    def row(self, query: str) -> Any:
        return self.rows(query)[0]

    def column(self, query: str) -> Array:
        (only,) = self.db.execute(query).fetchnumpy().values()
        return np.asarray(only)

    def value(self, query: str) -> Any:
        """The first cell, or None if there is no row."""
        rows = self.rows(f"{query} LIMIT 1")
        return rows[0][0] if rows else None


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
