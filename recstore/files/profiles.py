"""What a column's cells read as."""

from collections.abc import Sequence
from typing import NamedTuple

from recstore.files.cells import FLAGS, number_of, trimmed
from recstore.files.nested import Column
from recstore.files.table import Loaded
from recstore.files.times import DAY_NUMBER, is_date, is_recent_number

_NEARLY_ALL = 0.9


class Profile(NamedTuple):
    """Counts of cells."""

    filled: int = 0
    numbers: int = 0
    wholes: int = 0
    codes: int = 0
    """Digits that a number would spoil, such as 007."""
    flags: int = 0
    dates: int = 0
    recent_numbers: int = 0
    day_numbers: int = 0
    """Such as 240105, or 45296 in a spreadsheet."""
    long_numbers: int = 0

    def are(self, count: int) -> bool:
        """Whether that is the rule, but for a few slips."""
        return count > 0 and count >= _NEARLY_ALL * self.filled


def profiles(loaded: Loaded, columns: Sequence[Column]) -> list[Profile]:
    if not columns:
        return []
    cells = ", ".join(column.key for column in columns)
    either = f"coalesce({number_of('cell', '.')}, {number_of('cell', ',')})"
    tests = (
        "true",
        "isfinite(number)",
        r"regexp_full_match(cell, '-?\d{1,38}')",
        r"regexp_full_match(cell, '\+\d+|0\d+|-?\d{16,}') AND NOT is_recent",
        f"lower(cell) IN {FLAGS}",
        f"CASE WHEN number IS NULL THEN {is_date('cell')} END",
        "is_recent",
        f"regexp_full_match(cell, '{DAY_NUMBER}')",
        "number >= 1e7",
    )
    counts = ", ".join(f"coalesce(sum(copies) FILTER ({test}), 0)" for test in tests)
    rows = loaded.space.rows(
        f"""SELECT column_at, {counts} FROM (
            SELECT column_at, copies, {trimmed("text")} AS cell, {either} AS number,
                {is_recent_number("cell")} AS is_recent
            FROM (SELECT *, count(*) AS copies FROM (
                SELECT unnest(range({len(columns)})) AS column_at, unnest([{cells}]) AS text
                FROM {loaded.stored} WHERE damage IS NULL) GROUP BY ALL))
        WHERE cell IS NOT NULL GROUP BY 1"""
    )
    found = {at: Profile(*counts) for at, *counts in rows}
    return [found.get(at, Profile()) for at in range(len(columns))]
