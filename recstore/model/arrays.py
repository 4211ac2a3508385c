"""Growable storage that kernels can read: flat arrays, and rows of unequal length."""

from typing import Any, NamedTuple

import numpy as np

from recstore.domain.rows import Array
from recstore.model.jit import inlined, kernel

NOTHING = np.empty(0, np.int64)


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


def runs(keys: Array) -> tuple[Array, Array]:
    """For grouped keys: each distinct key, and the n + 1 bounds of their runs."""
    edges = np.empty(len(keys) + 1, np.bool_)
    edges[0] = edges[-1] = True
    np.not_equal(keys[1:], keys[:-1], out=edges[1:-1])
    bounds = edges.nonzero()[0]
    return keys[bounds[:-1]], bounds


class Arena(NamedTuple):
    """Row `r` is `cells[start[r] : start[r] + size[r]]`."""

    start: Array
    size: Array
    cells: Array


class Ragged:
    """Rows of unequal length in one arena. A row that outgrows its room moves to the end."""

    def __init__(self, cell: np.dtype[Any]) -> None:
        self.arena = Arena(np.zeros(0, np.int64), np.zeros(0, np.int64), np.empty(0, cell))
        self._room = np.zeros(0, np.int64)
        self._end = 0

    def grow(self, rows: int) -> None:
        start, size, cells = self.arena
        self.arena = Arena(grown(start, rows), grown(size, rows), cells)
        self._room = grown(self._room, rows)

    def row(self, number: int) -> Array:
        start, size, cells = self.arena
        return cells[start[number] : start[number] + size[number]]

    def reserve(self, rows: Array, sizes: Array) -> bool:
        """Make room for that many cells in each of the distinct rows. Tells if any lacked it."""
        short = (sizes > self._room[rows]).nonzero()[0]
        if not len(short):
            return False
        rows, rooms = rows[short], sizes[short] + sizes[short] // 4 + 2
        self._room[rows] = rooms
        cells = self.arena.cells
        if self._end + rooms.sum() > len(cells):
            # Moving every row to a new arena also closes the gaps that moved rows left.
            rows, self._end = self._room.nonzero()[0], 0
            cells = np.empty(2 * self._room.sum(), cells.dtype)
        self._end = _move_rows(self.arena, rows, self._room, cells, self._end)
        self.arena = Arena(self.arena.start, self.arena.size, cells)
        return True


@kernel
def _move_rows(arena: Arena, rows: Array, room: Array, target: Array, end: int) -> int:
    for row in rows:
        for offset in range(arena.size[row]):
            target[end + offset] = arena.cells[arena.start[row] + offset]
        arena.start[row] = end
        end += room[row]
    return end


@inlined
def cells_of(arena: Arena, row: int) -> Array:
    return arena.cells[arena.start[row] : arena.start[row] + arena.size[row]]
