"""SQL that reads a column of times as milliseconds, and refuses to guess at an unclear one."""

import re
import time
from collections.abc import Sequence

from recstore.domain.events import EARLIEST_SECONDS, MILLISECONDS_FROM
from recstore.errors import UnreadableFile
from recstore.files.cells import Cell, first_filled, trimmed
from recstore.files.nested import Column
from recstore.files.table import SAMPLE_ROWS, Loaded
from recstore.files.workspace import literal

_YEAR_FIRST = r"'^(\d{4})[-/.](\d\d?)[-/.](\d\d?)'"
_YEAR_LAST = r"'^(\d\d?)[-/. ](\d\d?)(?:[-/.]|, )(\d{4}|\d\d)\b,?'"
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_SPELLED_DATES = (
    *("%y-%m-%d", "%Y-%m-%d", "%d-%b-%y", "%d-%b-%Y"),
    *("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
)
_UTC = r"'\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d+)?(Z| UTC|\+00(:00)?)?)?'"
_DAYS_TO_1970 = {"excel": 25569, "julian": 2440587.5}
_YEAR_1995, _YEAR_5000 = 788_918_400_000, 95_617_584_000_000
_YEAR, _MONTH, _DAY = r"(19|20)\d\d", "(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
# Numbers that would be read as Unix time in the wrong decade, and the format that they suggest.
_DISGUISES = {
    "%Y%m%d": _YEAR + _MONTH + _DAY,
    "%Y%m%d%H%M": _YEAR + _MONTH + _DAY + r"[0-2]\d[0-5]\d",
    "%Y%m%d%H%M%S": _YEAR + _MONTH + _DAY + r"[0-2]\d[0-5]\d[0-5]\d",
    "%Y%m%d%H": r"20\d\d" + _MONTH + _DAY + r"[0-2]\d",
    "%y%m%d": r"\d\d" + _MONTH + _DAY,
    "%d%m%y": r"[0-3]?\d" + _MONTH + r"\d\d",
    "%m%d%y": r"[01]?\d" + _DAY + r"\d\d",
    "%d%m%Y": r"[0-3]?\d" + _MONTH + _YEAR,
    "%m%d%Y": r"[01]?\d" + _DAY + _YEAR,
    "%Y%m": _YEAR + _MONTH,
    "%Y": _YEAR,
    "excel": r"(3[2-9]|[45]\d)\d{3}([.,]\d+)?",
    "julian": r"24[4-7]\d{4}([.,]\d+)?",
}
DAY_NUMBER = "|".join(_DISGUISES[name] for name in ("%y%m%d", "excel", "julian"))


def time_cell(
    loaded: Loaded,
    field: str,
    columns: Sequence[Column],
    time_format: str | None,
    latest: int | None,
) -> Cell:
    """With no `latest`, a time may be as late as it likes, such as 9999-12-31 for never."""
    text = first_filled(columns)
    problems = rf"""
        WHEN {field} IS NULL AND {trimmed(text)} IS NOT NULL OR {field} < {EARLIEST_SECONDS}000
        THEN 'the {field} cannot be read (see --time-format)'
        WHEN contains({text}, '+') AND regexp_full_match({text}, '\d[.,]\d{{0,5}}[eE]\+\d+')
        THEN 'a spreadsheet has rounded the {field} to scientific notation'"""
    value = milliseconds_of(loaded, text, time_format)
    if latest:
        problems += f" WHEN {field} > {latest} THEN 'the {field} is more than a day ahead'"
    else:
        value = f"if({text} = 'infinity' OR {value} > {_YEAR_5000}, {_YEAR_5000}, {value})"
    return Cell(value, problems)


def milliseconds_of(loaded: Loaded, cell: str, time_format: str | None) -> str:
    number = f"coalesce(try_cast({cell} AS DOUBLE), try_cast(replace({cell}, ',', '.') AS DOUBLE))"
    if time_format in _DAYS_TO_1970:
        reading = f"86400000 * ({number} - {_DAYS_TO_1970[time_format]})"
    elif time_format and time_format != "unix":
        text = f"regexp_replace({trimmed(cell)}, ' UTC$', '')"
        moment = f"try_strptime({text}, {literal(time_format)})"
        # %Y would take 24 for the year 24.
        reading = f"CASE WHEN year({moment}) > 99 THEN epoch_us({moment}) / 1000 END"
    else:
        reading = _unix(number)
        if not time_format:
            _refuse_disguised(loaded, cell)
            others = f"""SELECT {trimmed(cell)} AS date FROM {loaded.stored}
                WHERE CASE WHEN try_cast({cell} AS DOUBLE) IS NULL
                THEN NOT regexp_full_match({cell}, {_UTC}) END"""
            common = f"""CASE WHEN {cell}[5] = '-' AND regexp_full_match({cell}, {_UTC})
                THEN epoch_us(try_cast({cell} AS TIMESTAMP)) / 1000 END"""
            rare = "NULL"
            if loaded.space.value(f"FROM ({others}) WHERE date IS NOT NULL"):
                rare = _date_reading(trimmed(cell), _is_day_first(loaded, others))
            reading = (
                f"coalesce({_unix(f'try_cast({cell} AS DOUBLE)')}, {common}, {reading}, {rare})"
            )
    return f"try_cast(({reading})::DOUBLE AS BIGINT)"


def is_date(text: str) -> str:
    is_likely = (
        rf"regexp_matches({text}, '^((\w+, )?\d+[-/. ]\w+[-/., ]+\d\d|\w+ \d+, \d|\d{{8}}T)')"
    )
    either = f"coalesce({_date_reading(text, True)}, {_date_reading(text, False)})"
    return f"CASE WHEN {is_likely} THEN {either} IS NOT NULL END"


def is_recent_number(text: str) -> str:
    """A Unix time from 1995 on, or a date such as 20240301."""
    moment = _unix(f"try_cast({text} AS DOUBLE)")
    return f"""({moment} BETWEEN {_YEAR_1995} AND {int(1000 * time.time()) + 86_400_000}
        AND {text}[1] BETWEEN '1' AND '9' OR regexp_full_match({text}, '{_DISGUISES["%Y%m%d"]}')
        ) IS TRUE"""


def _unix(number: str) -> str:
    """Seconds, or thousandths, millionths or billionths of them, as its size says."""
    return f"""CASE WHEN {number} < {MILLISECONDS_FROM} THEN 1000 * {number}
        WHEN {number} < {MILLISECONDS_FROM * 1e3} THEN {number}
        WHEN {number} < {MILLISECONDS_FROM * 1e6} THEN {number} / 1e3 ELSE {number} / 1e6 END"""


def _refuse_disguised(loaded: Loaded, cell: str) -> None:
    numbers = rf"""SELECT regexp_replace(trim({cell}), '[.,]0+$', '') FROM {loaded.stored}
        WHERE damage IS NULL LIMIT {SAMPLE_ROWS}"""
    sample = [
        text
        for (text,) in loaded.space.rows(numbers)
        if re.fullmatch(r"0*[1-9][\d.,]*", text or "")
    ]
    formats = [
        name
        for name, pattern in _DISGUISES.items()
        if sum(map(bool, map(re.compile(pattern).fullmatch, sample))) > 0.9 * len(sample)
    ]
    if formats:
        flags = " or ".join(f"--time-format {name}" for name in [*formats, "unix"])
        raise UnreadableFile(
            f"times such as {sample[0]} look like dates, not Unix time: give {flags}"
        )


def _is_day_first(loaded: Loaded, dates: str) -> bool:
    day_first, month_first, example = loaded.space.row(
        f"""SELECT bool_or(first > 12 AND second <= 12), bool_or(second > 12 AND first <= 12),
            min(date) FILTER (first != second)
        FROM (SELECT date, regexp_extract(date, {_YEAR_LAST}, 1)::INT AS first,
                regexp_extract(date, {_YEAR_LAST}, 2)::INT AS second
            FROM (SELECT DISTINCT date FROM ({dates}) WHERE regexp_matches(date, {_YEAR_LAST})))"""
    )
    if example and day_first == month_first:
        raise UnreadableFile(
            f"dates such as {literal(example)} could be day-first or month-first: give "
            "--time-format, as in '%d/%m/%Y' or '%m/%d/%Y %H:%M'"
        )
    return bool(day_first)


def _date_reading(text: str, day_first: bool) -> str:
    bare = f"regexp_replace({text}, '^[A-Z][a-z][a-z], | (UTC|GMT)$', '', 'g')"
    order = r"'\3-\2-\1'" if day_first else r"'\3-\1-\2'"
    iso = rf"""regexp_replace(regexp_replace({bare},
        {_YEAR_FIRST}, '\1-\2-\3'), {_YEAR_LAST}, {order})"""
    formats = [date + clock for date in _SPELLED_DATES for clock in _CLOCKS]
    is_iso = rf"regexp_matches({iso}, '^\d{{4}}(-\d|\d{{4}}T)') AND {text} NOT ILIKE '%m'"
    with_offset = rf"regexp_replace({iso}, ' ([+-]\d\d:?\d\d)$', '\1')"
    with_seconds = rf"regexp_replace({with_offset}, '([T ]\d\d:\d\d)([Z+-])', '\1:00\2')"
    return f"""coalesce(
        CASE WHEN {is_iso} THEN epoch_us(try_cast({with_seconds} AS TIMESTAMPTZ)) END,
        epoch_us(try_strptime({iso}, {formats}))) / 1000"""
