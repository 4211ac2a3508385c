"""What was read, what was passed over or skipped, and why."""

import csv
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from recstore.files.columns import Chosen, label
from recstore.files.table import BadRow, Table
from recstore.files.workspace import blaming
from recstore.files.writing import as_text

_LINES_SHOWN = 5


@dataclass
class Report:
    rejects_path: Path | None
    accepted: int = 0
    passed_over: int = 0
    files: list[dict[str, Any]] = field(default_factory=list)
    causes: dict[tuple[str, str], dict[str, Any]] = field(default_factory=dict)

    @property
    def skipped(self) -> int:
        return sum(cause["count"] for cause in self.causes.values())

    def summary(self) -> dict[str, Any]:
        return {
            "read": self.accepted + self.skipped + self.passed_over,
            "accepted": self.accepted,
            "skipped": self.skipped,
            "passed_over": self.passed_over,
            "files": self.files,
            "causes": list(self.causes.values()),
            "rejects_file": str(self.rejects_path) if self.causes and self.rejects_path else None,
        }

    def why_nothing(self) -> str:
        reasons = [
            f"{cause['cause']} ({cause['count']:,}, first on line {cause['lines'][0]})"
            for cause in self.causes.values()
        ]
        reasons += [note for file in self.files for note in file["notes"] if not reasons]
        return "no usable row: " + ("; ".join(reasons) or "there are no rows below the header")


class FileReport:
    """One file's share of a report."""

    def __init__(self, report: Report, name: str) -> None:
        self._report, self._name = report, name
        self._entry: dict[str, Any] = {
            "file": name,
            "columns": {},
            "ignored": [],
            "title_lines": 0,
            "notes": [],
        }
        report.files.append(self._entry)

    def note(self, sentence: str) -> None:
        self._entry["notes"].append(sentence)

    def pass_over(self, count: int, because: str) -> None:
        if count:
            self._report.passed_over += count
            self.note(f"passed over {count:,} rows that {because}")

    def note_columns(self, table: Table, chosen: Chosen) -> None:
        used = {label(c) for field in chosen.keys() - {"quantity"} for c in chosen[field]}
        parents = used | {name.partition(".")[0] for name in used}
        tops = (label(c).partition(".")[0] if c.path else label(c) for c in table.columns)
        self._entry["notes"] += table.notes
        self._entry |= {
            "columns": {
                field: ",".join(map(label, columns))
                for field, columns in chosen.items()
                if field not in ("matrix", "quantity")
            },
            "ignored": [name for name in dict.fromkeys(tops) if name not in parents],
            "title_lines": table.title_lines,
        }

    def note_bad_rows(self, rows: Iterable[BadRow]) -> None:
        pending, name, causes = iter(rows), self._name, self._report.causes
        if (first := next(pending, None)) is None:
            return
        path = self._report.rejects_path or Path(os.devnull)
        with blaming(path), path.open("a" if causes else "w", encoding="utf-8", newline="") as file:
            writer, safe_name = csv.writer(file), as_text(name)
            if not causes:
                writer.writerow(("file", "line", "cause", "row"))
            for line, cause, copies, text in chain([first], pending):
                if not (tally := causes.get((name, cause))):
                    tally = causes[name, cause] = {
                        "file": name,
                        "cause": cause,
                        "count": 0,
                        "lines": [],
                    }
                tally["count"] += copies
                if len(tally["lines"]) < _LINES_SHOWN and line not in tally["lines"]:
                    tally["lines"].append(line)
                writer.writerow((safe_name, line, cause, as_text(text)))
