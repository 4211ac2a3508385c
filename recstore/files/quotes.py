"""A quote that opens a cell by accident would take in the good lines after it."""

import mmap
import re
from pathlib import Path
from typing import NamedTuple

STRAY = "\x1a"
"""Stands in for such a quote."""
_NEXT_ODD_CELL = rb"""
    (?:
        (?:<mark>|\n) "[^"\n]*+" (?=<mark>|\n)          # the usual quoted cell, only to be quick
      | [^"]*+ " (?: (?!<opens>)                        # a quote within a cell, which is text
          | [^"\n]*+ (?:""[^"\n]*+)* " <closes> )       # any other cell on one line
    ){0,999}
    [^"]*+
    (?: (") <opens> ( [^"]*+ (?:""[^"]*+)* " <closes> )? )?  # on several lines, or never closed
""".replace(b"<opens>", rb'(?: (?<![^\n]") | (?<=<mark>") | (?<=<mark>\ ") | (?<=\n\ ") )').replace(
    b"<closes>", rb"(?=\ *(?:<mark>|\n|\Z))"
)


class Quotes(NamedTuple):
    strays: list[int]
    """The lines that have one."""
    continued: set[int]
    """The lines that end inside a cell."""


def disarm_strays(path: Path, delimiter: str, width: int, may_have_any: bool) -> Quotes:
    """Replaces them in the file, which is a copy."""
    found, pattern = (
        Quotes([], set()),
        _NEXT_ODD_CELL.replace(b"<mark>", re.escape(delimiter.encode())),
    )
    others = re.compile(pattern, re.VERBOSE)
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as text:
        line, counted = 1, 0
        for match in others.finditer(text) if text.find(b'"') >= 0 else ():
            if not match[1]:
                continue
            at, cell = match.start(1), match[2] or b""
            line, counted = line + text[counted:at].count(b"\n"), at
            if not cell or (may_have_any and _are_rows(text, at, cell, delimiter.encode(), width)):
                text[at] = ord(STRAY)
                found.strays.append(line)
            else:
                found.continued.update(range(line, line + cell.count(b"\n")))
    return found


def _are_rows(text: mmap.mmap, at: int, cell: bytes, mark: bytes, width: int) -> bool:
    """A cell between two strays is well formed, but each of its lines is a whole row."""
    if b"\n" not in cell or mark + b" " in cell:  # which is prose
        return False
    end = at + 1 + len(cell)
    around = (
        text[text.rfind(b"\n", 0, at) + 1 : at],
        text[end : text.find(b"\n", end) % (len(text) + 1)],
    )
    lines = cell.join(re.sub(b'"[^"]*"', b"", side) for side in around).split(b"\n")
    return all(line.count(mark) == width - 1 for line in lines if line)
