"""What the user can say about a file. Whatever is left out is found from the file itself."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class ReadOptions:
    columns: dict[str, str] = field(default_factory=dict)
    """For a field such as "user": a column's name, path or 1-based number, several, or "none"."""
    tags: Sequence[str] = ()
    attributes: Sequence[str] = ()
    """Each a column, or NAME=COLUMN."""
    table: str | None = None
    where: str | None = None
    delimiter: str | None = None
    encoding: str = "utf-8"
    header: bool | None = None
    quotes: bool = True
    wide: bool = False
    decimal: str | None = None
    time_format: str | None = None
    as_type: str | None = None
    as_of: str | None = None
    rejects: Path | None = None
    """Where to write the rows that are skipped."""
