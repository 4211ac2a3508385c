"""Collects the first eligible items from one source of candidates after another."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice

from recstore.client.lookup import Lookup
from recstore.client.query import Query
from recstore.client.results import Result, Source, result_of
from recstore.client.shelves import Shelves
from recstore.domain.catalogue import Details
from recstore.domain.filters import Condition, NoneOf, Typed, typed
from recstore.store.formats.details import decode_details
from recstore.store.formats.ranking import time_of_merit
from recstore.store.plans import Plan

_LARGEST_PAGE = 1000


class Selection:
    def __init__(self, lookup: Lookup, query: Query, unwanted: Iterable[str] = ()) -> None:
        self._lookup, self._query, self._skip = lookup, query, {*query.exclude, *unwanted}
        self._chosen: list[Result] = []
        self._conditions = list(query.conditions)
        self._counts = Counter[tuple[str, Typed]]()
        self._full: dict[str, NoneOf] = {}
        """By attribute, the values that have as many results as `max_per` allows."""

    @property
    def missing(self) -> int:
        return self._query.offset + self._query.n - len(self._chosen)

    @property
    def has_full_group(self) -> bool:
        return bool(self._full)

    @property
    def results(self) -> list[Result]:
        return self._chosen[self._query.offset :]

    def offer(self, candidates: Iterable[tuple[str, float]], source: Source) -> Plan[None]:
        """Takes no more candidates than it needs to look at, so they may be computed lazily."""
        unmet = (candidate for candidate in candidates if candidate[0] not in self._skip)
        size, keys = self.missing * (4 if self._conditions else 1), self._lookup.keys
        while self.missing and (page := dict(islice(unmet, min(size, _LARGEST_PAGE)))):
            self._skip.update(page)
            known = yield from self._lookup.fields(page, keys.norms, keys.details)
            for item, score in page.items():
                norm, stored = known[item]
                exists = stored if source == "latest" else norm or source == "history"
                if exists and self._admits(details := decode_details(stored)):
                    self._chosen.append(result_of(item, score, source, details))
                    if not self.missing:
                        return
            size *= 4

    def offer_ranking(self, ranking: str, source: Source) -> Plan[None]:
        shelves, size = Shelves(self._lookup, ranking, self.missing), self.missing + 2
        score_of = time_of_merit if source == "latest" else _recent_count
        while self.missing and (page := (yield from shelves.take(size, self._conditions))):
            yield from self.offer(((item, score_of(merit)) for item, merit in page), source)
            size = min(4 * size, _LARGEST_PAGE)

    def _admits(self, details: Details) -> bool:
        """If so, counts it toward `max_per`."""
        for condition in self._conditions:
            if not condition.holds(details):
                return False
        if details.hidden:
            return False
        for name, most in self._query.max_per.items():
            for value in map(typed, details.values_of(name)):
                self._counts[name, value] += 1
                if self._counts[name, value] == most:
                    self._close(name, value)
        return True

    def _close(self, name: str, value: Typed) -> None:
        others = self._full[name].values if name in self._full else frozenset()
        self._full[name] = NoneOf(name, others | {value})
        self._conditions = list[Condition]((*self._query.conditions, *self._full.values()))


def _recent_count(merit: int) -> float:
    return merit >> 32
