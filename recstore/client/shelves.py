"""Finds a ranking's best items that may meet some conditions, without reading the others.

One value's shelf is in order, so it can be walked from its top. A range of values is not, and must
be gathered whole. Which is cheaper depends on how soon a walk finds matches, which nobody knows. So
it walks until that has cost as much as gathering would, and then gathers. Either way, Redis sieves
out the items that are not on the other conditions' shelves.
"""

import heapq
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from recstore.client.lookup import Lookup
from recstore.domain.filters import Between, Condition, NoneOf, OneOf
from recstore.store.formats.ranking import (
    ALL_ITEMS,
    Span,
    decode_sort_key,
    shelf_of,
    sort_key_of,
    span_of,
    span_of_attribute,
)
from recstore.store.plans import Argument, Command, Plan
from recstore.store.scripts import READ_SHELF

_LARGEST_PAGE = 1000
_GATHERED_PER_WALKED = 8  # a walked item's details are fetched and checked
_MOST_SIEVE_SHELVES = 6


@dataclass
class _Cursor:
    start: bytes
    end: bytes
    page_size: int
    unread: deque[bytes] = field(default_factory=deque)
    is_last_page: bool = False


class Shelves:
    def __init__(self, lookup: Lookup, ranking: str, wanted: int) -> None:
        self._lookup, self._ranking, self._wanted = lookup, ranking, wanted
        self._cursors: list[_Cursor] = []
        self._heads: list[tuple[bytes, int]] = []
        """The best sort key that each cursor has not given yet, and the cursor's number."""
        self._headless: list[int] = []
        self._sieve: list[Argument] = []
        self._taken = self._sieved_out = 0
        self._is_gathered = False

    def take(self, count: int, conditions: Sequence[Condition]) -> Plan[list[tuple[str, int]]]:
        """The next items with their merits; fewer only at the end. An item may come twice.

        From one call to the next, the conditions may only become stricter.
        """
        if not self._taken:
            yield from self._open([each for each in conditions if isinstance(each, OneOf)])
        elif not self._is_gathered and (self._heads or self._headless):
            self._drop_closed(conditions)
            yield from self._gather_if_cheap(conditions, count)
        taken: list[tuple[str, int]] = []
        while len(taken) < count:
            while self._headless:
                yield from self._find_heads()
                if self._headless:
                    yield from self._gather_if_cheap(conditions, count)
            if not self._heads:
                break
            key, number = heapq.heappop(self._heads)
            taken.append(decode_sort_key(key))
            self._headless = [] if self._is_gathered else [number]
        self._taken += count
        return taken

    def _open(self, conditions: list[OneOf]) -> Plan[None]:
        choices = list(map(_spans_of, conditions)) or [[span_of(ALL_ITEMS)]]
        spans = choices[0] if len(choices) == 1 else min((yield from self._sized(choices)))[1]
        room = _MOST_SIEVE_SHELVES
        for each in sorted(conditions, key=lambda each: len(each.values)):
            if _spans_of(each) != spans and (room := room - len(each.values)) >= 0:
                self._sieve += (len(each.values), *(shelf_of(each.name, v) for _, v in each.values))
        page_size = min(2 * self._wanted, 2 + 8 * self._wanted // max(1, len(spans)), _LARGEST_PAGE)
        self._cursors = [_Cursor(b"[" + start, b"(" + end, page_size) for start, end in spans]
        self._headless = list(range(len(spans)))

    def _drop_closed(self, conditions: Sequence[Condition]) -> None:
        """Stop walking a shelf whose value has since been ruled out."""
        ruled_out = (each for each in conditions if isinstance(each, NoneOf))
        ends = {b"(" + end for each in ruled_out for _, end in _spans_of(each)}
        self._headless = [at for at in self._headless if self._cursors[at].end not in ends]
        self._heads = sorted(head for head in self._heads if self._cursors[head[1]].end not in ends)

    def _gather_if_cheap(self, conditions: Sequence[Condition], wanted: int) -> Plan[None]:
        choices = []
        for each in conditions:
            if isinstance(each, Between):
                choices.append([span_of(*(shelf_of(each.name, end) for end in each[1:]))])
            elif isinstance(each, NoneOf) and (yield from self._do_all_have(each.name)):
                first, end = span_of_attribute(each.name)
                edges = [first, *(edge for span in _spans_of(each) for edge in span), end]
                choices.append(list(zip(edges[::2], edges[1::2], strict=True)))
        if not choices:
            return
        size, spans = min((yield from self._sized(choices)))
        if size > _GATHERED_PER_WALKED * (self._taken + wanted) + self._sieved_out:
            return
        self._heads, self._headless, self._is_gathered = [], [], True
        cursors = [_Cursor(b"[" + start, b"(" + end, _LARGEST_PAGE) for start, end in spans]
        while cursors := [cursor for cursor in cursors if not cursor.is_last_page]:
            yield from self._turn_pages(cursors)
            for cursor in cursors:
                self._heads += ((sort_key_of(member), 0) for member in cursor.unread)
                cursor.unread.clear()
        heapq.heapify(self._heads)

    def _do_all_have(self, name: str) -> Plan[bool]:
        """Else those that lack the attribute would be missed, since they are on no shelf of it."""
        having, every = yield from self._sized([[span_of_attribute(name)], [span_of(ALL_ITEMS)]])
        return having[0] == every[0]

    def _sized(self, choices: list[list[Span]]) -> Plan[list[tuple[int, list[Span]]]]:
        spans = [span for spans in choices for span in spans]
        commands = [("ZLEXCOUNT", self._ranking, b"[" + start, b"(" + end) for start, end in spans]
        sizes = dict(zip(spans, (yield from self._lookup.replies(commands)), strict=True))
        return [(sum(sizes[span] for span in spans), spans) for spans in choices]

    def _find_heads(self) -> Plan[None]:
        numbers, self._headless = self._headless, []
        cursors = [self._cursors[number] for number in numbers]
        if spent := [each for each in cursors if not (each.unread or each.is_last_page)]:
            yield from self._turn_pages(spent)
        for number, cursor in zip(numbers, cursors, strict=True):
            if cursor.unread:
                heapq.heappush(self._heads, (sort_key_of(cursor.unread.popleft()), number))
            elif not cursor.is_last_page:
                self._headless.append(number)

    def _turn_pages(self, cursors: list[_Cursor]) -> Plan[None]:
        pages = yield from self._lookup.replies(list(map(self._next_page, cursors)))
        for cursor, page in zip(cursors, pages, strict=True):
            read, last, members = page if self._sieve else (len(page), b"".join(page[-1:]), page)
            cursor.unread += members
            cursor.start, cursor.is_last_page = b"(" + last, read < cursor.page_size
            cursor.page_size = min(4 * cursor.page_size, _LARGEST_PAGE)
            self._sieved_out += read - len(members)

    def _next_page(self, cursor: _Cursor) -> Command:
        key, start, end, size = self._ranking, cursor.start, cursor.end, cursor.page_size
        if self._sieve:
            return READ_SHELF([key], start, end, size, *self._sieve)
        return ("ZRANGE", key, start, end, "BYLEX", "LIMIT", 0, size)


def _spans_of(condition: OneOf | NoneOf) -> list[Span]:
    return sorted(span_of(shelf_of(condition.name, value)) for _, value in condition.values)
