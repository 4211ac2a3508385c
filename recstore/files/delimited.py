"""Delimited text. DuckDB finds the delimiter and parses; this finds the header and the lines."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice, product, tee
from pathlib import Path

from recstore.errors import UnreadableFile
from recstore.files.columns import Field, header_likeness
from recstore.files.options import ReadOptions
from recstore.files.table import EXPORT_MARK, BadRow, Table
from recstore.files.workspace import Workspace, literal

MAX_COLUMNS = 20_000
_SAMPLE_LINES = 200
_TITLE_LINES = 30
_USUAL_DELIMITERS = ",;\t|"
_MOST_OPEN_QUOTES = 50
_OPEN_QUOTE = "a quote is not closed properly (see --no-quotes)"
_CAUSES = {
    "MISSING COLUMNS": "the row has too few fields",
    "TOO MANY COLUMNS": "the row has too many fields",
    "UNQUOTED VALUE": _OPEN_QUOTE,
    "LINE SIZE OVER MAXIMUM": "the line is longer than 2 MB",
}


@dataclass(kw_only=True)
class DelimitedTable(Table):
    path: Path
    has_quotes: bool
    skipped_lines: int
    sample: list[list[str]]
    open_quotes: dict[int, str] = field(default_factory=dict)

    def preview(self) -> list[list[str]]:
        return self.sample[:4]

    def load(self, columns: Iterable[int]) -> None:
        columns = list(columns)
        for _ in range(_MOST_OPEN_QUOTES):
            self.space.db.execute("DROP TABLE IF EXISTS reject_errors")
            self.space.db.execute("DROP TABLE IF EXISTS reject_scans")
            super().load(columns)
            (runaway,) = self.space.row(
                "SELECT min(line) FROM reject_errors WHERE error_type = 'UNQUOTED VALUE' "
                "AND trim(csv_line, chr(10)) LIKE '%' || chr(10) || '%'"
            )
            if runaway is None:
                return
            self._blank_out(runaway)
        raise UnreadableFile(
            f"more than {_MOST_OPEN_QUOTES} lines open a quote and do not close it, the first "
            f"being line {min(self.open_quotes)}; if quotes are plain text here, give --no-quotes"
        )

    def locate(self, problems: Iterator[tuple[int, str, str]]) -> Iterator[BadRow]:
        query = "SELECT line, min(error_type::VARCHAR) FROM reject_errors GROUP BY line"
        unparsed = dict(self.space.db.execute(query).fetchall())
        waiting, row = len(unparsed) + len(self.open_quotes), -1
        problem = next(problems, None)
        if not waiting and not problem:
            return
        for record, (line, text) in enumerate(self._records(), 1):
            if line in self.open_quotes:
                waiting -= 1
                yield BadRow(line, _OPEN_QUOTE, self.open_quotes[line])
            elif kind := unparsed.get(record):
                waiting -= 1
                if text.replace(self.delimiter or "", "").strip():
                    yield BadRow(line, _CAUSES.get(kind, kind.lower()), text)
            elif text and record > self.skipped_lines:
                row += 1
                while problem and problem[0] == row:
                    yield BadRow(line, problem[1], text)
                    problem = next(problems, None)
            if not waiting and not problem:
                return
        if problem:
            yield from super().locate(iter([problem, *problems]))

    def _records(self) -> Iterator[tuple[int, str]]:
        """Each record's first line and text. DuckDB numbers records, which may span lines."""
        csv.field_size_limit(2**31 - 1)
        with self.path.open(encoding="utf-8", newline="\n") as file:
            lines, texts = tee(file)
            without_returns = (line.replace("\r", " ") for line in lines)
            delimiter, done = (self.delimiter or ",")[-1], 0
            quote = '"' if self.has_quotes else None
            reader = csv.reader(without_returns, delimiter=delimiter, quotechar=quote)
            for _ in reader:
                yield done + 1, "".join(islice(texts, reader.line_num - done)).rstrip("\n")
                done = reader.line_num

    def _blank_out(self, record: int) -> None:
        """Take out a line whose open quote would swallow the good lines after it."""
        number, _ = next(islice(self._records(), record - 1, None))
        repaired = self.space.new_path()
        with self.path.open("rb") as source, repaired.open("wb") as target:
            target.writelines(islice(source, number - 1))
            self.open_quotes[number] = source.readline().decode().rstrip("\n")
            target.write(b"\n")
            target.writelines(source)
        repaired.replace(self.path)


def open_delimited(
    space: Workspace, path: Path, fields: Mapping[str, Field], options: ReadOptions
) -> Table:
    with path.open(encoding="utf-8", newline="\n") as file:
        lines = [line.rstrip("\n") for line in islice(file, _SAMPLE_LINES)]
    is_export = lines[0].endswith(f",{EXPORT_MARK}")
    delimiter = "," if is_export else _delimiter(space, lines, fields, options)
    rows = [_split(line, delimiter) for line in lines]
    width = _usual_width(rows)
    at = _find_header(rows, width, fields, options)
    header = None if at is None else [name.strip() for name in rows[at]]
    if header:
        # A delimiter that ends the header alone makes no column.
        while len(header) > width and not header[-1]:
            header.pop()
        width = len(header)
    if width > MAX_COLUMNS:
        raise UnreadableFile(f"it has {width:,} columns, and the limit is {MAX_COLUMNS:,}")
    skipped = 0 if at is None else at + 1
    names = [f"c{column}" for column in range(width)]
    quote = literal('"' if options.quotes else "")
    relation = (
        f"read_csv({literal(path)}, auto_detect = false, header = false, skip = {skipped}, "
        f"delim = {literal(delimiter)}, quote = {quote}, escape = {quote}, store_rejects = true, "
        f"columns = {dict.fromkeys(names, 'VARCHAR')})"
    )
    is_blank = f"CASE WHEN c0 > '!' THEN false ELSE trim(concat({', '.join(names)})) = '' END"
    # Files that were joined repeat the header, perhaps with a byte order mark before it.
    first, *others = rows[at or 0][: min(width, 8)]
    same = [f"c0 IN ({literal(first)}, chr(65279) || {literal(first)})"] if first else []
    same += [f"c{n} = {literal(name)}" for n, name in enumerate(others, 1) if name]
    repeats_header = " AND ".join(same) if header and not is_export else "false"
    return DelimitedTable(
        space,
        relation,
        header,
        cells=[f"regexp_replace({name}, '^''', '')" for name in names] if is_export else names,
        is_blank=is_blank,
        damage=f"CASE WHEN {repeats_header} THEN 'the row repeats the header' END",
        needs_cleaning=not is_export,
        delimiter=delimiter,
        path=path,
        has_quotes=options.quotes,
        title_lines=sum(any(row) for row in rows[: at or 0]),
        skipped_lines=skipped,
        sample=[row for row in rows[at or 0 :] if any(row)],
    )


def _delimiter(
    space: Workspace, lines: list[str], fields: Mapping[str, Field], options: ReadOptions
) -> str:
    if options.delimiter:
        return "\t" if options.delimiter in ("\\t", "tab") else options.delimiter
    lines = [line for line in lines if line.strip()]
    # DuckDB takes whichever gives the most columns, and commas within cells can mislead it.
    for line, delimiter in product(lines[:_TITLE_LINES], _USUAL_DELIMITERS):
        if header_likeness(_split(line, delimiter), fields, options.columns) > 1:
            return delimiter
    sample = space.new_path()
    sample.write_text("\n".join(lines) + "\n", encoding="utf-8")
    found: str = space.row(
        f"SELECT Delimiter FROM sniff_csv({literal(sample)}, all_varchar = true, header = false, "
        "null_padding = true, ignore_errors = true, strict_mode = false, parallel = false)"
    )[0]
    for other in _USUAL_DELIMITERS.replace(",", "") if found == "," else "":
        widths = {len(_split(line, other)) for line in lines}
        if len(widths) == 1 and widths != {1}:
            raise UnreadableFile(f"both ',' and {other!r} split every line: give --delimiter")
    return found


def _split(line: str, delimiter: str) -> list[str]:
    if len(delimiter) > 1 or '"' not in line or "\r" in line:
        return line.split(delimiter)
    csv.field_size_limit(2**31 - 1)
    return next(csv.reader([line], delimiter=delimiter))


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _find_header(
    rows: list[list[str]], width: int, fields: Mapping[str, Field], options: ReadOptions
) -> int | None:
    """The header's line, counted from 0. Whatever stands above it is a title."""
    if options.header is False:
        return None
    top = [(at, row) for at, row in enumerate(rows[:_TITLE_LINES]) if any(map(str.strip, row))]
    full = [(at, row) for at, row in top if sum(map(bool, row)) >= max(2, width - 1)] or top
    if not full or options.wide:
        return full[0][0] if full else None
    likeness = {at: header_likeness(row, fields, options.columns) for at, row in top}
    required = (options.columns.get(name, "") for name in fields if fields[name].is_required)
    is_by_number = all(map(str.isdecimal, required))
    if named := [at for at, row in top if likeness[at] > 1]:
        # Rows that are as full as the data's are data, unless all else speaks for a title.
        above = sum(at < named[0] for at, _ in full)
        has_digits = any(map(str.isdigit, "".join(rows[named[0]])))
        if not above or (above <= 2 and not is_by_number and not has_digits):
            return named[0]
    (first_at, first), body = full[0], [row for _, row in full[1:] if len(row) == width]
    is_text = not any(map(_is_number, first))
    tops_numbers = any(all(map(_is_number, column)) for column in zip(*body, strict=True))
    if options.header or (is_text and tops_numbers):
        return first_at
    if not (is_text and likeness[first_at]):
        return None
    if is_by_number:  # one known name, such as "book", may as well be an id
        raise UnreadableFile("its first row could be a header: give --header or --no-header")
    return first_at


def _is_number(cell: str) -> bool:
    return cell.strip().replace(".", "", 1).isdecimal()
