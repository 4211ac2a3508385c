"""Delimited text. DuckDB parses it; this finds the lines of the bad rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

from recstore.errors import UnreadableFile
from recstore.files.archives import Part
from recstore.files.layout import Layout, find_delimiter, find_layout, usual_width
from recstore.files.names import Fields
from recstore.files.nested import Column, with_children
from recstore.files.options import ReadOptions
from recstore.files.quotes import STRAY, Quotes, disarm_strays
from recstore.files.table import EXPORT_MARK, BadRow, Loaded, Table
from recstore.files.workspace import AS_IS, Workspace, literal

MAX_COLUMNS = 20_000
_SAMPLE_LINES = 200
_OPEN_QUOTE = "a quote is not closed properly (see --no-quotes)"
_CAUSES = {
    "MISSING COLUMNS": "the row has too few fields",
    "TOO MANY COLUMNS": "the row has too many fields",
    "LINE SIZE OVER MAXIMUM": "the line is longer than 2 MB",
}


def open_delimited(space: Workspace, part: Part, fields: Fields, options: ReadOptions) -> Table:
    with part.path.open(encoding="utf-8", newline="\n") as file:
        lines = [line.rstrip("\n") for line in islice(file, _SAMPLE_LINES)]
    is_export = lines[0].endswith(f",{EXPORT_MARK}")
    is_ours, quotes = is_export or part.is_sheet, Quotes([], set())
    delimiter = "," if is_ours else find_delimiter(space, lines, fields, options)
    if is_ours or options.quotes:
        quotes = disarm_strays(part.path, delimiter, usual_width(lines, delimiter), not is_ours)
    first = [text.rstrip("\n") for _, text in islice(_records(part, quotes), _SAMPLE_LINES)]
    layout = find_layout(first, delimiter, fields, options)
    if layout.width > MAX_COLUMNS:
        raise UnreadableFile(f"it has {layout.width:,} columns, and the limit is {MAX_COLUMNS:,}")
    text = "regexp_replace(c{}, '^''', '')" if is_export else "c{}"
    columns = [
        Column(name.strip(), f"c{at}", text.format(at), is_exact=is_export)
        for at, name in enumerate(layout.header or [""] * layout.width)
    ]
    quote = literal('"' if is_ours or options.quotes else "")
    scan = f"""{literal(part.path)}, auto_detect = false, header = false, {AS_IS},
        skip = {layout.skipped}, delim = {literal(layout.delimiter)}, quote = {quote},
        escape = {quote}, columns = { {column.key: "VARCHAR" for column in columns} }"""
    relation = f"read_csv({scan}, ignore_errors = true)"
    if layout.header and not is_export and not options.wide:
        columns = with_children(space, relation, columns, layout.below)
    notes = []
    if quotes.strays:
        lines_shown = ", ".join(map(str, quotes.strays[:5]))
        notes.append(f"a quote that encloses no cell is read as text, first on line {lines_shown}")
    damage = "NULL" if is_export else _repeated_header(layout.header)
    return _Delimited(
        space,
        relation,
        columns,
        "NULL",
        damage,
        sum(map(any, layout.above)),
        notes,
        part=part,
        layout=layout,
        quotes=quotes,
        scan=scan,
    )


@dataclass(kw_only=True)
class _Delimited(Table):
    part: Part
    layout: Layout
    quotes: Quotes
    scan: str
    """The arguments of `read_csv`."""

    def load(self, columns: Sequence[Column]) -> Loaded:
        rejects, damage = self.space.new_name(), self.damage
        if self.quotes.strays:
            keys = {column.own_key for column in columns}
            is_open = " OR ".join(f"contains({key}, '{STRAY}')" for key in keys)
            damage = f"if({is_open}, '{_OPEN_QUOTE}', {damage})"
        kept = f"rejects_table = '{rejects}', rejects_scan = '{rejects}_scans'"
        stored = self._store(columns, f"read_csv({self.scan}, {kept})", damage)
        locate = partial(self._find_lines, rejects)
        return Loaded(self.space, stored, locate, self.layout.delimiter).expanded(columns)

    def _find_lines(self, rejects: str, problems: str) -> Iterator[BadRow]:
        """DuckDB counts records, not lines, and numbers only those that it could not parse."""
        query = f"SELECT line, min(error_type::VARCHAR) FROM {rejects} GROUP BY line"
        unparsed, skipped = dict(self.space.rows(query)), self.layout.skipped
        pending = self.space.stream(f"{problems} ORDER BY position")
        problem, position = next(pending, None), -1
        records = enumerate(_records(self.part, self.quotes), 1)
        for record, (line, text) in islice(records, skipped, None):
            if not unparsed and not problem:
                return
            causes = []
            if kind := unparsed.pop(record, None):
                causes.append((_CAUSES.get(kind, kind.lower()), 1))
            elif text != "\n":
                position += 1
                while problem and problem[0] == position:
                    causes.append(problem[1:])
                    problem = next(pending, None)
            if causes and text.replace(self.layout.delimiter, "").strip('"\n \t'):
                text = text.rstrip("\n").replace(STRAY, '"')
                for cause, copies in causes:
                    yield BadRow(record if self.part.is_sheet else line, cause, copies, text)


def _records(part: Part, quotes: Quotes) -> Iterator[tuple[int, str]]:
    """Each one's first line, and its text."""
    with part.path.open(encoding="utf-8", newline="\n") as file:
        lines = enumerate(file, 1)
        for first, text in lines:
            last = first
            while last in quotes.continued:
                last, more = next(lines)
                text += more
            yield first, text


def _repeated_header(header: list[str] | None) -> str:
    """Files that were joined repeat it, perhaps after a byte order mark."""
    same = [
        f"c{at} IN ({literal(name)}, chr(65279) || {literal(name)})"
        for at, name in enumerate((header or [])[:4])
        if name
    ]
    return f"CASE WHEN {' AND '.join(same) or False} THEN 'the row repeats the header' END"
