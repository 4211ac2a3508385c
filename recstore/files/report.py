"""What was read, what was skipped, and why."""

import csv
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from recstore.files.table import BadRow, Table
from recstore.files.workspace import blaming
from recstore.files.writing import as_text

_LINES_SHOWN = 5


@dataclass
class Report:
    rejects_path: Path | None
    accepted: int = 0
    files: list[dict[str, Any]] = field(default_factory=list)
    causes: dict[tuple[str, str], dict[str, Any]] = field(default_factory=dict)

    @property
    def skipped(self) -> int:
        return sum(cause["count"] for cause in self.causes.values())

    def note_columns(self, name: str, table: Table, chosen: Mapping[str, int], wide: bool) -> None:
        names = table.header or [f"column {at + 1}" for at in range(len(table.cells))]
        ignored = [label for at, label in enumerate(names) if at not in chosen.values()]
        columns = {field: names[at] for field, at in chosen.items()}
        self.files.append(
            {
                "file": name,
                "columns": columns,
                "ignored": [] if wide else ignored,
                "title_lines": table.title_lines,
            }
        )

    def note_bad_rows(self, name: str, rows: Iterable[BadRow]) -> None:
        pending = iter(rows)
        if (first := next(pending, None)) is None:
            return
        is_new = not self.causes
        path = self.rejects_path or Path(os.devnull)
        with blaming(path), path.open("w" if is_new else "a", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            if is_new:
                writer.writerow(("file", "line", "cause", "row"))
            for line, cause, text in chain([first], pending):
                blank = {"file": name, "cause": cause, "count": 0, "lines": []}
                tally = self.causes.setdefault((name, cause), blank)
                tally["count"] += 1
                if len(tally["lines"]) < _LINES_SHOWN and line not in tally["lines"]:
                    tally["lines"].append(line)
                writer.writerow((as_text(name), line, cause, as_text(text)))

    def summary(self) -> dict[str, Any]:
        return {
            "read": self.accepted + self.skipped,
            "accepted": self.accepted,
            "skipped": self.skipped,
            "files": self.files,
            "causes": list(self.causes.values()),
            "rejects_file": str(self.rejects_path) if self.causes and self.rejects_path else None,
        }

    def why_nothing(self) -> str:
        reasons = [
            f"{cause['cause']} ({cause['count']:,}, first on line {cause['lines'][0]})"
            for cause in self.causes.values()
        ]
        return "no usable row: " + ("; ".join(reasons) or "there are no rows below the header")
