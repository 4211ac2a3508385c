"""Publishes the popular list and the rankings: by popularity, by that of each meaning, by time."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from recstore.domain.catalogue import Details
from recstore.domain.meanings import OF_LIKES
from recstore.domain.rows import Array, names_of
from recstore.model.arrays import NOTHING, grown
from recstore.model.engine import Engine
from recstore.model.view import View
from recstore.store.formats.lists import encode_popular
from recstore.store.formats.ranking import (
    decode_sort_key,
    members_of,
    merit_of_time,
    shelves_of,
    sort_key_of,
)
from recstore.store.hashes import scan
from recstore.store.keys import POPULAR_FIELD
from recstore.store.plans import Argument
from recstore.store.transport import Connection
from recstore.store.writer import Writer

_LISTED = 100
_ITEMS_PER_STEP = 2000


class Rankings:
    """It starts by assuming that Redis holds what it should."""

    def __init__(
        self, engine: Engine, view: View, catalogue: Mapping[str, Details], writer: Writer
    ) -> None:
        self._engine, self._catalogue, self._writer = engine, catalogue, writer
        self._latest = writer.keys.latest
        self._list: bytes | None = None
        self.due: list[Array] = []
        """Lots of items whose places have changed. All at once would hold up new events."""
        self._merits = {self._latest: np.zeros(0, np.int64)} | self._counted(view)
        """By key and item, as last counted, hidden or not."""
        self._published: dict[str, Array] = {}
        self._note_times(catalogue)
        self._published |= {key: self._shown(key, slice(None)) for key in self._merits}

    def relist(self, before: Mapping[str, Details]) -> None:
        """Follow these items' details. Their counts wait for the next round."""
        self._note_times(before)
        self._write(self._engine.items.numbers(before), before)

    def recount(self, view: View) -> None:
        """Writes the popular list, and leaves the rankings to `write_due`."""
        self._merits |= self._counted(view)
        self._fit()
        differs = [self._shown(key, slice(None)) != held for key, held in self._published.items()]
        self.due = _steps(np.any(differs, axis=0).nonzero()[0])

        popularity, engine, keys = view.popularity(), self._engine, self._writer.keys
        best = popularity.best(_LISTED, engine.items.ranks(), engine.hidden)
        listed = encode_popular(names_of(engine.items, best), popularity.recent[best].tolist())
        if listed != self._list:
            self._list = listed
            self._writer.put(keys.popular, [POPULAR_FIELD], [listed])

    def write_due(self) -> None:
        self._write(self.due.pop(), {})

    def repair(self, connection: Connection) -> Iterator[None]:
        """Make the assumption true, a step at a time. Members are held only as their hashes."""
        for key in self._published:
            expected, owners = [NOTHING], [NOTHING]
            for items in _steps(self._published[key].nonzero()[0]):
                members = self._members(key, items)
                expected.append(_hashes(each for some in members for each in some))
                owners.append(np.repeat(items, list(map(len, members))))
                yield
            hashes, places = np.unique(np.concatenate([*expected, [2**63 - 1]]), return_index=True)
            is_missing = places < sum(map(len, owners))
            for page in scan(connection, key, "ZSCAN"):
                at = hashes.searchsorted(found := _hashes(page))
                is_missing[at[hashes[at] == found]] = False
                others = (each for each, odd in zip(page, hashes[at] != found, strict=True) if odd)
                self._writer.each("ZREM", key, [m for m in others if not self._is_due(key, m)])
                yield
            for items in _steps(np.unique(np.concatenate(owners)[places[is_missing]])):
                self._add(key, [each for some in self._members(key, items) for each in some])
                yield

    def _counted(self, view: View) -> dict[str, Array]:
        keys = self._writer.keys
        return {keys.ranking_of(by): view.popularity(by).merits() for by in (None, *OF_LIKES)}

    def _fit(self) -> None:
        items = len(self._engine.hidden)
        for table in (self._merits, self._published):
            table |= {key: grown(held, items) for key, held in table.items() if len(held) < items}

    def _note_times(self, items: Iterable[str]) -> None:
        self._fit()
        merits, numbers = self._merits[self._latest], self._engine.items
        for item in items:
            time = self._catalogue[item].published if item in self._catalogue else None
            merits[numbers[item]] = 0 if time is None else merit_of_time(time)

    def _shown(self, key: str, items: Array | slice) -> Array:
        return np.where(self._engine.hidden[items], 0, self._merits[key][items])

    def _write(self, changed: Array, details_before: Mapping[str, Details]) -> None:
        for items in _steps(changed):
            names = names_of(self._engine.items, items)
            new = [shelves_of(self._catalogue.get(name)) for name in names]
            old = [
                shelves_of(details_before[name]) if name in details_before else shelves
                for name, shelves in zip(names, new, strict=True)
            ]
            for key, published in self._published.items():
                was, now = published[items], self._shown(key, items)
                published[items], before, after = now, set(), set()
                for at in ((was | now) if details_before else (was != now)).nonzero()[0].tolist():
                    before.update(members_of(old[at], int(was[at]), names[at]))
                    after.update(members_of(new[at], int(now[at]), names[at]))
                # Adding first means that a reader may meet an item twice, but never misses one.
                self._add(key, after - before)
                self._writer.each("ZREM", key, list(before - after))

    def _add(self, key: str, members: Iterable[bytes]) -> None:
        scored: list[Argument] = [part for member in sorted(members) for part in (b"0", member)]
        self._writer.each("ZADD", key, scored)

    def _members(self, key: str, items: Array) -> list[list[bytes]]:
        names, merits = names_of(self._engine.items, items), self._published[key][items].tolist()
        return [
            members_of(shelves_of(self._catalogue.get(name)), merit, name)
            for name, merit in zip(names, merits, strict=True)
        ]

    def _is_due(self, key: str, member: bytes) -> bool:
        """It may have been written since the repair began."""
        try:
            item = self._engine.items.get(decode_sort_key(sort_key_of(member))[0])
        except UnicodeError:
            return False
        is_ranked = item is not None and item < len(self._published[key])
        return is_ranked and member in self._members(key, np.array([item]))[0]


def _steps(items: Array) -> list[Array]:
    return [items[at : at + _ITEMS_PER_STEP] for at in range(0, len(items), _ITEMS_PER_STEP)]


def _hashes(members: Iterable[bytes]) -> Array:
    return np.fromiter(map(hash, members), np.int64)
