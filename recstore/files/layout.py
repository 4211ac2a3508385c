"""From the first lines of delimited text: its delimiter, its header, and how wide it is."""

import csv
import re
from collections import Counter
from typing import NamedTuple

from recstore.errors import UnreadableFile
from recstore.files.columns import header_likeness
from recstore.files.names import Fields
from recstore.files.options import ReadOptions
from recstore.files.workspace import AS_IS, Workspace, literal

_TITLE_LINES, _FULL_TITLE_LINES = 30, 10
_USUAL_DELIMITERS = ",;\t|"


class Layout(NamedTuple):
    delimiter: str
    width: int
    header: list[str] | None
    above: list[list[str]]
    """The rows before the header."""
    below: list[list[str]]

    @property
    def skipped(self) -> int:
        return len(self.above) + bool(self.header)


def usual_width(texts: list[str], delimiter: str) -> int:
    whole = [text for text in texts if text.count('"') % 2 == 0] or texts
    widths = Counter(len(_split(text, delimiter)) for text in whole if delimiter in text)
    return max(widths, key=lambda width: (widths[width], width), default=1)


def find_layout(records: list[str], delimiter: str, fields: Fields, options: ReadOptions) -> Layout:
    rows, width = [_split(text, delimiter) for text in records], usual_width(records, delimiter)
    if (at := _find_header(rows, width, fields, options)) is None:
        return Layout(delimiter, width, None, [], rows)
    header = rows[at]
    while len(header) > width and not header[-1].strip():  # a last delimiter makes no column
        header.pop()
    return Layout(delimiter, len(header), header, rows[:at], rows[at + 1 :])


def find_delimiter(space: Workspace, lines: list[str], fields: Fields, options: ReadOptions) -> str:
    """From the header alone if there is one, since the cells below may be full of commas."""
    if options.delimiter:
        return "\t" if options.delimiter in ("\\t", "tab") else options.delimiter
    lines = [line for line in lines if line.strip()]
    cells = {line: re.split(f"[{_USUAL_DELIMITERS}]", line) for line in lines[:_TITLE_LINES]}
    named = [line for line in cells if header_likeness(cells[line], fields, options) > 1][:1]
    (sample := space.new_path()).write_text("\n".join([*(named or lines), ""]), encoding="utf-8")
    found: str = space.value(
        f"SELECT Delimiter FROM sniff_csv({literal(sample)}, all_varchar = true, null_padding = "
        f"true, ignore_errors = true, strict_mode = false, parallel = false, {AS_IS})"
    )
    for other in _USUAL_DELIMITERS[1:] if found == "," else "":
        widths = {len(_split(line, other)) for line in lines}
        if len(widths) == 1 and widths != {1}:
            raise UnreadableFile(f"both ',' and {other!r} split every line: give --delimiter")
    return found


def _split(line: str, delimiter: str) -> list[str]:
    if len(delimiter) > 1 or '"' not in line or "\r" in line:
        return line.split(delimiter)
    csv.field_size_limit(2**31 - 1)
    return next(csv.reader([line], delimiter=delimiter))


def _find_header(
    rows: list[list[str]], width: int, fields: Fields, options: ReadOptions
) -> int | None:
    """The header's line, counted from 0. Whatever stands above it is a title."""
    top = {at: row for at, row in enumerate(rows[:_TITLE_LINES]) if any(map(str.strip, row))}
    full = [at for at in top if sum(map(bool, top[at])) >= max(2, width - 1)] or list(top)
    if options.header is False or not full:
        return None
    required = (options.columns.get(name, "") for name in fields if fields[name].is_required)
    is_by_number = all(map(str.isdecimal, required))
    # Where no header is needed, a row of data that happens to hold known names is none.
    last = full[0] if is_by_number or options.wide else full[:_FULL_TITLE_LINES][-1]
    for at in top:
        if at <= last and header_likeness(top[at], fields, options) > 1:
            return at
    first, body = top[full[0]], [top[at] for at in full[1:] if len(top[at]) == width]
    is_text = not any(map(_is_number, first))
    tops_numbers = any(all(map(_is_number, column)) for column in zip(*body, strict=True))
    if options.header or options.wide or (is_text and tops_numbers):
        return full[0]
    if not (is_text and header_likeness(first, fields, options)):
        return None
    if is_by_number:  # one known name, such as "book", may as well be an id
        raise UnreadableFile("its first row could be a header: give --header or --no-header")
    return full[0]


def _is_number(cell: str) -> bool:
    return cell.strip().replace(".", "", 1).isdecimal()
