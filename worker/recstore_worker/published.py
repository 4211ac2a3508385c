"""The published hashes. Writing is the main cost, so each writes only what has changed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import chain
from struct import error as StructError

import numpy as np

from recstore.domain.rows import Array, Numbering
from recstore.domain.scoring import Standing
from recstore.model.arrays import grown
from recstore.model.jit import helper, kernel
from recstore.model.ranking import Lists
from recstore.model.view import View
from recstore.store.formats import standings
from recstore.store.formats.counters import decode_counters
from recstore.store.formats.counters_writer import encode_counters
from recstore.store.formats.fields_writer import FieldNames
from recstore.store.formats.lists import list_columns
from recstore.store.formats.lists_drift import DRIFT
from recstore.store.formats.lists_writer import encode_lists
from recstore.store.formats.names_writer import EscapedNames, Output, Values
from recstore.store.formats.standings import encode_standings
from recstore.store.writer import Writer

_ENTRIES_PER_SLICE = 60_000
_SAMPLED_OWNERS = 200
_DAMAGE = (ValueError, TypeError, AttributeError, KeyError, StructError)

# Each owner's mark: nothing, or a summary of the value, or one of these.
_UNKNOWN, _WRONG = -1, -2
_NONE = Output().room(0, 0)


class Published(ABC):
    def __init__(self, key: str, fields: FieldNames, width: int) -> None:
        self.key, self._field_names, self.owners, self.width = key, fields, fields.numbering, width

    def publish(self, writer: Writer, view: View, owners: Array) -> None:
        is_few = 0 < len(owners) * self.width <= _ENTRIES_PER_SLICE
        for some in (owners,) if is_few else self.slices(owners):
            changed, values = self.take_changed(view, some)
            if len(changed):
                writer.put_values(self.key, self._field_names, changed, values)

    def slices(self, owners: Array, entries: int = _ENTRIES_PER_SLICE) -> list[Array]:
        step = max(1, entries // self.width)
        return [owners[at : at + step] for at in range(0, len(owners), step)]

    def estimated_bytes(self, view: View) -> float:
        count = len(self.owners)
        sample = np.arange(0, count, count // _SAMPLED_OWNERS + 1)
        return int(self._encode(view, sample).ends[-1]) * count / max(1, len(sample))

    @abstractmethod
    def take_changed(self, view: View, owners: Array) -> tuple[Array, Values]:
        """Those whose value must be written, which is noted as done, and the values."""

    @abstractmethod
    def _encode(self, view: View, owners: Array) -> Values: ...


class PublishedHash(Published):
    """It remembers what Redis holds. A value that is unknown is written when it is next touched."""

    def __init__(self, key: str, fields: FieldNames, width: int) -> None:
        super().__init__(key, fields, width)
        self._marks = np.zeros(0, np.int64)
        self._new_mark = _UNKNOWN

    def take_changed(self, view: View, owners: Array) -> tuple[Array, Values]:
        self._fit()
        return self._take_changed(view, owners)

    def adopt(self, stored: Mapping[int, bytes]) -> Array:
        """Learn these values from Redis. Returns the owners that were unknown until now."""
        self._fit()
        owners = np.fromiter(stored, np.int64)
        owners = owners[self._marks[owners] == _UNKNOWN]
        self._marks[owners] = _WRONG
        with suppress(*_DAMAGE):  # then all of this page is written again
            self._adopt(owners, [stored[owner] for owner in owners.tolist()])
        return owners

    def assume_current(self, view: View) -> None:
        """When all is settled, Redis need not be read to know what it holds."""
        for some in self.slices(self.assume_no_others()):
            self.take_changed(view, some)

    def assume_no_others(self) -> Array:
        """Those still unknown have no value, nor will later owners. Returns the former."""
        self._fit()
        unknown = (self._marks == _UNKNOWN).nonzero()[0]
        self._marks[unknown] = self._new_mark = 0
        return unknown[unknown < len(self.owners)]

    def _fit(self) -> None:
        if (count := len(self.owners)) > len(self._marks):
            self._grow(count + count // 4)

    def _grow(self, owners: int) -> None:
        self._marks = grown(self._marks, owners, self._new_mark)

    @abstractmethod
    def _take_changed(self, view: View, owners: Array) -> tuple[Array, Values]: ...

    @abstractmethod
    def _adopt(self, owners: Array, values: list[bytes]) -> None: ...


class PublishedStandings(PublishedHash):
    """The mark is 1 for an item that has one; its fields are kept too."""

    def __init__(self, key: str, items: FieldNames) -> None:
        super().__init__(key, items, width=len(Standing._fields))
        self._fields = np.zeros((0, self.width))

    def _grow(self, owners: int) -> None:
        super()._grow(owners)
        self._fields = grown(self._fields, owners)

    def _take_changed(self, view: View, owners: Array) -> tuple[Array, Values]:
        rows, differs = view.standings(owners), np.zeros(len(owners), np.bool_)
        _compare_standings(owners, rows, self._marks, self._fields, differs)
        changed = owners[differs]
        return changed, _standings(rows[differs]) if len(changed) else _NONE

    def _encode(self, view: View, owners: Array) -> Values:
        return _standings(view.standings(owners))

    def _adopt(self, owners: Array, values: list[bytes]) -> None:
        if all(len(value) == standings.BYTES for value in values):
            self._fields[owners] = np.frombuffer(b"".join(values), "<f8").reshape(-1, self.width)
            self._marks[owners] = 1


class PublishedCounters(PublishedHash):
    """The mark is a checksum, in which the order of the neighbours plays no part."""

    def __init__(
        self,
        key: str,
        items: FieldNames,
        source: str,
        names: EscapedNames,
        width: int,
        output: Output,
    ) -> None:
        super().__init__(key, items, width)
        self._source, self._names, self._output = source, names, output

    def _take_changed(self, view: View, owners: Array) -> tuple[Array, Values]:
        rows, changed = view.sources[self._source].rows, np.empty(len(owners), np.int64)
        columns = (rows.size, rows.published, rows.members, rows.counts)
        changed = changed[: _compare_sums(owners, *columns, self._marks, changed)]
        return changed, self._encode(view, changed) if len(changed) else _NONE

    def _encode(self, view: View, owners: Array) -> Values:
        return encode_counters(view.sources[self._source].rows, owners, self._names, self._output)

    def _adopt(self, owners: Array, values: list[bytes]) -> None:
        rows = [(list(row), list(row.values())) for row in map(decode_counters, values)]
        lists, is_usable = _as_lists(owners, rows, self.owners, self.width)
        each, (sums, changed) = np.arange(len(owners)), np.zeros((2, len(owners)), np.int64)
        _compare_sums(each, lists.size, self.width, lists.members, lists.scores, sums, changed)
        self._marks[owners] = np.where(is_usable, sums, _WRONG)


class PublishedLists(PublishedHash):
    """The mark is the list's length; its members and scores are kept too."""

    def __init__(
        self,
        key: str,
        owners: FieldNames,
        width: int,
        compute: Callable[[View, Array], Lists],
        names: EscapedNames,
        head: Array,
        output: Output,
    ) -> None:
        super().__init__(key, owners, width)
        self._compute, self._names, self._head, self._output = compute, names, head, output
        self._members = np.zeros((0, width), np.uint32)
        self._scores = np.zeros((0, width), np.float32)

    def _grow(self, owners: int) -> None:
        super()._grow(owners)
        self._members, self._scores = grown(self._members, owners), grown(self._scores, owners)

    def assume_current(self, view: View) -> None:
        """Scores may have drifted, so this only knows who has no list."""
        for some in self.slices(self.assume_no_others()):
            self._marks[some[self._compute(view, some).size > 0]] = _UNKNOWN

    def _take_changed(self, view: View, owners: Array) -> tuple[Array, Values]:
        lists, differs = self._compute(view, owners), np.zeros(len(owners), np.bool_)
        _compare_lists(lists, self._marks, self._members, self._scores, differs)
        changed = differs.nonzero()[0]
        return owners[changed], self._encoded(lists, changed) if len(changed) else _NONE

    def _encode(self, view: View, owners: Array) -> Values:
        return self._encoded(self._compute(view, owners), np.arange(len(owners)))

    def _encoded(self, lists: Lists, which: Array) -> Values:
        return encode_lists(lists, which, self._names, self._head, self._output)

    def _adopt(self, owners: Array, values: list[bytes]) -> None:
        rows = list(map(list_columns, values))
        lists, is_usable = _as_lists(owners, rows, self._names.numbering, self.width)
        self._members[owners], self._scores[owners] = lists.members, lists.scores
        self._marks[owners] = np.where(is_usable, lists.size, _WRONG)


def _standings(rows: Array) -> Values:
    data, ends = encode_standings(rows)
    return Values(data, np.concatenate(([0], ends)))


def _as_lists(
    owners: Array, rows: list[tuple[list[str], list[float]]], numbering: Numbering, width: int
) -> tuple[Lists, Array]:
    """Also tells which rows could be right: those of a fitting length, whose ids are all known."""
    lists = Lists.empty(owners, width)
    rows = [row if len(row[0]) == len(row[1]) <= width else ([], []) for row in rows]
    lists.size[:] = [len(names) for names, _ in rows]
    is_filled, members = np.arange(width) < lists.size[:, None], np.zeros(lists.members.shape)
    names = chain.from_iterable(names for names, _ in rows)
    members[is_filled] = list(map(numbering.get, names))  # None becomes NaN
    lists.scores[is_filled] = list(chain.from_iterable(scores for _, scores in rows))
    lists.members[:] = np.nan_to_num(members)
    return lists, (lists.size > 0) & ~np.isnan(members + lists.scores).any(axis=1)


@kernel
def _compare_standings(
    items: Array, rows: Array, marks: Array, fields: Array, changed: Array
) -> None:
    for at, item in enumerate(items):
        exists = rows[at, 0] > 0
        changed[at], marks[item] = marks[item] != exists, exists
        for field in range(rows.shape[1]):
            changed[at] |= exists and rows[at, field] != fields[item, field]
            fields[item, field] = rows[at, field]


@kernel
def _compare_lists(
    lists: Lists, sizes: Array, members: Array, scores: Array, changed: Array
) -> None:
    for at, owner in enumerate(lists.owners):
        size = lists.size[at]
        differs = size != sizes[owner]
        for place in range(size):
            score = lists.scores[at, place]
            differs |= lists.members[at, place] != members[owner, place]
            differs |= abs(score - scores[owner, place]) > DRIFT * score
        if differs:
            changed[at], sizes[owner] = True, size
            for place in range(size):
                members[owner, place] = lists.members[at, place]
                scores[owner, place] = lists.scores[at, place]


@kernel
def _compare_sums(
    rows: Array,
    sizes: Array,
    width: int,
    members: Array,
    counts: Array,
    sums: Array,
    changed: Array,
) -> int:
    """Replace the rows' checksums, list the rows whose one was another, and return how many."""
    count = 0
    for row in rows:
        total = np.uint64(0)
        for place in range(sizes[row] if sizes[row] < width else width):
            counter = np.float64(counts[row, place]).view(np.uint64)
            total += _scramble(_scramble(counter) + np.uint64(members[row, place]))
        checksum, changed[count] = np.int64(total >> np.uint64(1)), row
        count, sums[row] = count + (checksum != sums[row]), checksum
    return count


@helper
def _scramble(bits: np.uint64) -> np.uint64:
    """The finalizer of SplitMix64."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
