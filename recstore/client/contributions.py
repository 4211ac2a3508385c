"""The `sum` formula at read time, from the counters in Redis: for visits, deep lists, explain."""

import heapq
from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import islice

from recstore.client.likes import Like
from recstore.client.lookup import Lookup
from recstore.domain.scoring import (
    Standing,
    Table,
    after_second_round,
    divisors,
    faded,
    halved,
    tables_of,
)
from recstore.domain.settings import Settings
from recstore.store.formats.counters import decode_counters
from recstore.store.formats.standings import decode_standing
from recstore.store.plans import Plan

_VOTES_PER_STEP = 6000

Ranked = Iterator[tuple[str, float]]
_Count = Callable[[str, str, dict[str, float]], None]
"""Is given a voter, a table's name, and the voter's votes by that table."""


class Election:
    """One history's votes. With `returns`, each like also votes for its own item."""

    def __init__(
        self,
        lookup: Lookup,
        settings: Settings,
        likes: Sequence[Like],
        seen: Collection[str],
        returns: bool,
    ) -> None:
        self._lookup, self._settings, self._seen = lookup, settings, seen
        self._tables, self._liked = tables_of(settings), [like.item for like in likes]
        self._weights = {name: self._weigh(likes, table) for name, table in self._tables.items()}
        self._return_weight = settings.return_weight if returns else 0
        self._standings: dict[str, Standing] = {}

    def ranking(self) -> Plan[Ranked]:
        sums = yield from self._sums(lambda *_: None)
        for item, vote in self._returns().items():
            sums[item] = sums.get(item, 0) + vote
        known = self._standings
        return ranked({item: sums[item] * known[item].lift + known[item].bonus for item in sums})

    def parts(self, item: str) -> Plan[dict[str, dict[str, float]]]:
        """For each like that votes for the item, what it adds to the score, by source."""
        parts: defaultdict[str, dict[str, float]] = defaultdict(dict)

        def note(voter: str, table: str, votes: dict[str, float]) -> None:
            if item in votes:
                parts[voter][table] = self._share(voter, table) * votes[item]

        sums = yield from self._sums(note, None if self._settings.second_round else item)
        direct = sum(sum(part.values()) for part in parts.values())
        for part in parts.values():
            part.update({table: vote * (sums[item] / direct) for table, vote in part.items()})
        if own := self._returns().get(item):
            parts[item]["return"] = own
        total = sum(sum(part.values()) for part in parts.values())
        for part in parts.values():
            standing, share = self._standings[item], sum(part.values()) / total
            part.update({source: vote * standing.lift for source, vote in part.items()})
            if standing.bonus:
                part["popular"] = standing.bonus * share
        return parts

    def _weigh(self, likes: Sequence[Like], table: Table) -> dict[str, float]:
        settings = self._settings
        weights = {
            like.item: like.weight * faded(like.later, table) * halved(like.later_ms, settings)
            for like in likes
        }
        total = sum(weights.values()) if settings.normalise else 1
        return {item: weight / total for item, weight in weights.items()}

    def _share(self, voter: str, table: str) -> float:
        return self._tables[table].share * self._weights[table][voter]

    def _sums(self, also: _Count, only: str | None = None) -> Plan[dict[str, float]]:
        sums: defaultdict[str, float] = defaultdict(float)

        def count(voter: str, table: str, votes: dict[str, float]) -> None:
            also(voter, table, votes)
            weight = self._share(voter, table)
            for item, vote in votes.items():
                sums[item] += weight * vote

        yield from self._poll(self._liked, count, only)
        return (yield from self._vote_again(sums)) if self._settings.second_round else sums

    def _vote_again(self, sums: Mapping[str, float]) -> Plan[dict[str, float]]:
        echo: defaultdict[str, float] = defaultdict(float)

        def count(voter: str, table: str, votes: dict[str, float]) -> None:
            weight = self._tables[table].share * sums[voter]
            for item, vote in votes.items():
                echo[item] += weight * vote

        unseen = (item for item, _ in ranked(sums) if item not in self._seen)
        yield from self._poll(list(islice(unseen, self._settings.second_voters)), count)
        share = self._settings.second_round
        return {item: after_second_round(sums[item], echo[item], share) for item in sums}

    def _returns(self) -> dict[str, float]:
        if not self._return_weight:
            return {}
        weights, known = self._weights.get("next") or self._weights["similar"], self._standings
        return {
            item: self._return_weight * weight * known[item].return_rate
            for item, weight in weights.items()
            if item in known and known[item].return_rate
        }

    def _poll(self, voters: Sequence[str], count: _Count, only: str | None = None) -> Plan[None]:
        """With `only`, passes over the rows that lack that item."""
        lookup, known, tables = self._lookup, self._standings, self._tables
        hashes = [lookup.keys.table(name).counters for name in tables]
        step = max(1, _VOTES_PER_STEP // self._settings.neighbours // len(tables))
        for first in range(0, len(voters), step):
            some = voters[first : first + step]
            stored = yield from lookup.fields(some, *hashes)
            rows = [
                (voter, name, row)
                for voter in some
                for name, row in zip(tables, map(decode_counters, stored[voter]), strict=True)
                if only is None or only in row
            ]
            unknown = set(some).union(*(row for *_, row in rows)).difference(known)
            stored = yield from lookup.fields(unknown, lookup.keys.norms)
            known |= {item: decode_standing(held) for item in unknown if (held := stored[item][0])}
            for voter, name, row in rows:
                if voter in known:
                    count(voter, name, self._votes(voter, name, row))

    def _votes(self, voter: str, name: str, counters: Mapping[str, float]) -> dict[str, float]:
        """A neighbour with no norm was deleted after these counters were read."""
        table, known, field = self._tables[name], self._standings, Standing._fields.index(name)
        own, _ = divisors(known[voter][field] or 1, table.asymmetry)
        power, focus = 1 - table.asymmetry, table.focus or 1
        votes = {
            item: (counter / own / norm**power) ** focus
            for item, counter in counters.items()
            if item in known and (norm := known[item][field])
        }
        total = sum(votes.values()) if table.focus else 1
        boost, norm = self._settings.popularity_boost, known[voter][field] or 1
        if not boost:
            return {item: vote / total for item, vote in votes.items()}
        return {
            item: vote / total * (known[item][field] / norm) ** boost
            for item, vote in votes.items()
        }


def ranked(scores: Mapping[str, float]) -> Ranked:
    """Best first as float32, then by id, with scores cut to four digits: as lists are published."""
    heap = list(zip(array("f", (-score for score in scores.values())), scores, strict=True))
    heapq.heapify(heap)
    while heap:
        _, item = heapq.heappop(heap)
        yield item, rounded(scores[item])


def rounded(score: float) -> float:
    return float(f"{score:.4g}")
