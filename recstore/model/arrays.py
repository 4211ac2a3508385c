"""Growable storage that kernels can read: flat arrays, and rows of unequal length."""

from typing import Any, NamedTuple

import numpy as np

from recstore.domain.rows import Array
from recstore.model.jit import helper, inlined, kernel, prefetch

NOTHING = np.empty(0, np.int64)
_MOST_PARTS = 10_000
_BLOCK = 256
_CELLS_PER_GAP = 12
_LINE_BYTES, _MOST_LINES_AHEAD, _ROWS_AHEAD = 64, 8, 4


def grown(array: Array, length: int, fill: float = 0) -> Array:
    larger = np.zeros((length, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    if fill:
        larger[len(array) :] = fill
    return larger


def take_marked(marks: Array) -> Array:
    """The positions that are set, which are cleared."""
    marked = marks.nonzero()[0]
    marks[marked] = False
    return marked


@helper
def list_marked(marks: Array, found: Array) -> int:
    """Returns how many. It passes over each block that has none at once."""
    count = 0
    for first in range(0, len(marks), _BLOCK):
        block, is_any = marks[first : first + _BLOCK], False
        for at in range(len(block)):
            is_any |= block[at]
        for at in range(len(block) if is_any else 0):
            if block[at]:
                found[count] = first + at
                count += 1
    return count


class Marked:
    """A set of numbers. Taking them costs nothing for those that are not in it."""

    def __init__(self) -> None:
        self._parts: list[Array] = []

    def add(self, numbers: Array) -> None:
        """They are distinct, and in order."""
        self._parts.append(numbers)
        if len(self._parts) > _MOST_PARTS:
            self._parts = [self.take()]

    def take(self) -> Array:
        parts, self._parts = self._parts or [NOTHING], []
        if len(parts) == 1:
            return parts[0]
        return runs(np.sort(np.concatenate(parts), kind="stable"))[0]


def runs(keys: Array) -> tuple[Array, Array]:
    """For grouped keys: each distinct key, and the n + 1 bounds of their runs."""
    distinct, bounds = np.empty(len(keys), np.int64), np.empty(len(keys) + 1, np.int64)
    count = _find_runs(keys, distinct, bounds)
    return distinct[:count], bounds[: count + 1]


@kernel
def _find_runs(keys: Array, distinct: Array, bounds: Array) -> int:
    count = 0
    for at, key in enumerate(keys):
        if not at or key != keys[at - 1]:
            distinct[count], bounds[count] = key, at
            count += 1
    bounds[count] = len(keys)
    return count


class Arena(NamedTuple):
    """Row `r` is `cells[start[r] : start[r] + size[r]]`."""

    start: Array
    size: Array
    cells: Array


class Ragged:
    """Rows of unequal length in one arena. A row that outgrows its room moves to the end."""

    def __init__(self, cell: np.dtype[Any]) -> None:
        self.arena = Arena(np.zeros(0, np.int64), np.zeros(0, np.int64), np.empty(0, cell))
        self._room = np.zeros(0, np.int32)
        self._end = self._tidy_at = 0

    def grow(self, rows: int) -> None:
        start, size, cells = self.arena
        self.arena = Arena(grown(start, rows), grown(size, rows), cells)
        self._room = grown(self._room, rows)

    def row(self, number: int) -> Array:
        start, size, cells = self.arena
        return cells[start[number] : start[number] + size[number]]

    def extend(self, rows: Array, bounds: Array) -> int:
        """Make room in each row for its run of more cells. Returns the largest size to come."""
        sizes = np.empty(len(rows), np.int64)
        longest = _add_runs(self.arena.size, rows, bounds, sizes)
        self.reserve(rows, sizes)
        return longest

    def reserve(self, rows: Array, sizes: Array) -> bool:
        """Make room for that many cells in each of the distinct rows. Tells if any lacked it."""
        end = _make_room(self.arena, rows, sizes, self._room, self._end)
        if end > len(self.arena.cells):
            # Moving every row to a new arena also closes the gaps that moved rows left.
            cells = np.empty(2 * int(self._room.sum()), self.arena.cells.dtype)
            self._end = _move_rows(self.arena, np.arange(len(self._room)), self._room, cells)
            self.arena = Arena(self.arena.start, self.arena.size, cells)
            return True
        has_moved, self._end = end > self._end, end
        if end > self._tidy_at:
            self._close_gaps()
        return has_moved

    def _close_gaps(self) -> None:
        """In place, since the arena's end takes no memory until it is first written."""
        held = int(self._room.sum())
        allowed = max(held // _CELLS_PER_GAP, len(self._room))
        if self._end > held + allowed:
            order = self.arena.start.argsort()
            self._end = _move_rows(self.arena, order, self._room, self.arena.cells)
        self._tidy_at = self._end + allowed


@kernel
def _add_runs(held: Array, rows: Array, bounds: Array, sizes: Array) -> int:
    longest = 0
    for at, row in enumerate(rows):
        sizes[at] = held[row] + bounds[at + 1] - bounds[at]
        longest = max(longest, sizes[at])
    return longest


@kernel
def _make_room(arena: Arena, rows: Array, sizes: Array, room: Array, end: int) -> int:
    """Returns the new end. If that is past the arena's, some rows are still to be moved."""
    for at, row in enumerate(rows):
        if sizes[at] > room[row]:
            room[row] = sizes[at] + sizes[at] // 16 + 1
            if end + room[row] <= len(arena.cells):
                _move_row(arena, row, arena.cells, end)
            end += room[row]
    return end


@kernel
def _move_rows(arena: Arena, rows: Array, room: Array, target: Array) -> int:
    end = 0
    for row in rows:
        _move_row(arena, row, target, end)
        end += room[row]
    return end


@inlined
def _move_row(arena: Arena, row: int, target: Array, start: int) -> None:
    for offset in range(arena.size[row]):
        target[start + offset] = arena.cells[arena.start[row] + offset]
    arena.start[row] = start


@inlined
def cells_of(arena: Arena, row: int) -> Array:
    return arena.cells[arena.start[row] : arena.start[row] + arena.size[row]]


@inlined
def prefetch_cells(cells: Array, start: int, size: int) -> None:
    step = _LINE_BYTES // cells.itemsize
    for offset in range(0, min(size + step - 1, _MOST_LINES_AHEAD * step), step):
        prefetch(cells, start + offset)


@inlined
def prefetch_row(table: Array, row: int) -> None:
    prefetch_cells(table, row * table.shape[1], table.shape[1])


@inlined
def prefetch_walk(arena: Arena, links: Array, at: int) -> None:
    """For a walk that has come to `links[at].other`. Waiting for each row would take most of it."""
    if at + 2 * _ROWS_AHEAD < len(links):
        row = links[at + 2 * _ROWS_AHEAD].other
        prefetch(arena.start, row)
        prefetch(arena.size, row)
    if at + _ROWS_AHEAD < len(links):
        row = links[at + _ROWS_AHEAD].other
        prefetch_cells(arena.cells, arena.start[row], arena.size[row])
