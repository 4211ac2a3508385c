"""Tags, each of which counts as one more user who likes every item that has it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recstore.domain.rows import Array, Numbering
from recstore.model.arrays import NOTHING, Arena, Ragged, cells_of, grown
from recstore.model.graph import LIKER, Changes, patch_rows
from recstore.model.jit import kernel

MAX_ITEMS = 1000
"""A tag on more items says little about any of them, and its pairs would cost the most."""


class TagLinks(NamedTuple):
    by_item: Arena
    by_tag: Arena
    weight: Array
    """By tag. It moves in steps, so that a tag's other items seldom notice a newcomer."""
    mass: Array
    """By item: the sum of its tags' weights."""


class Retagged(NamedTuple):
    changed: Array
    """Items with other tags, or with a tag of another weight."""
    exposed: Array
    """Items that may have lost a tag in common with one of those."""


class Tags:
    def __init__(self, items: int = 0) -> None:
        self._numbering, self._by_item, self._by_tag = Numbering(), Ragged(LIKER), Ragged(LIKER)
        self._held: dict[int, Sequence[str]] = {}
        self.pending: dict[int, Sequence[str]] = {}
        self._scale, self._weight, self._mass = 0.0, np.zeros(0), np.zeros(0)
        self.grow(items)

    def grow(self, items: int) -> None:
        self._by_item.grow(items)
        self._mass = grown(self._mass, items)
        self._link()

    def set(self, item: int, tags: Sequence[str]) -> None:
        if tags != self._held.get(item, []):
            self.pending[item] = tags
        else:
            self.pending.pop(item, None)

    def build(self, tag_weight: float) -> None:
        self._apply_pending()
        self._scale = tag_weight
        self._weight[:] = self._weights_of(np.arange(len(self._weight)))
        _sum_masses(self.links, np.arange(len(self._mass)))

    def update(self) -> Retagged:
        if not self.pending:
            return Retagged(NOTHING, NOTHING)
        changes = self._apply_pending()
        tags, old = np.unique(changes.item), self._weight.copy()
        self._weight[tags] = self._weights_of(tags)
        counts = (old + self._weight)[changes.item] > 0
        stepped = tags[self._weight[tags] != old[tags]]
        changed = np.union1d(changes.user[counts], self._items_of(stepped))
        _sum_masses(self.links, changed)
        return Retagged(
            changed, self._items_of(np.unique(changes.item[counts & (changes.old > 0)]))
        )

    def _apply_pending(self) -> Changes:
        """Items stand in the role of users, and tags in that of items."""
        pending, self.pending = self.pending, {}
        links: list[tuple[int, int, bool]] = []
        for item, tags in pending.items():
            old, self._held[item] = set(self._held.get(item, ())), tags
            links += ((item, self._numbering[tag], tag in old) for tag in old ^ set(tags))
        item_of, tag_of, was_held = np.array(links, np.int64).reshape(-1, 3).T.copy()
        changes = Changes(item_of, tag_of, 1.0 * was_held, 1.0 - was_held)
        if (count := len(self._numbering)) > len(self._weight):
            self._weight = grown(self._weight, 2 * count)
            self._by_tag.grow(2 * count)
        marked = np.zeros(max(len(self._weight), len(self._mass)), np.bool_)
        patch_rows(self._by_item, changes, marked)
        patch_rows(self._by_tag, changes.swapped(), marked)
        self._link()
        return changes

    def _weights_of(self, tags: Array) -> Array:
        sizes = self._by_tag.arena.size[tags]
        doublings = np.frexp(sizes)[1] - 1
        return np.where((sizes > 1) & (sizes <= MAX_ITEMS), self._scale * 2 ** (-doublings / 2), 0)

    def _items_of(self, tags: Array) -> Array:
        return np.concatenate([NOTHING, *(self._by_tag.row(tag)["other"] for tag in tags)])

    def _link(self) -> None:
        self.links = TagLinks(self._by_item.arena, self._by_tag.arena, self._weight, self._mass)


@kernel
def _sum_masses(links: TagLinks, items: Array) -> None:
    for item in items:
        mass = 0.0
        for tag in cells_of(links.by_item, item):
            mass += links.weight[tag.other]
        links.mass[item] = mass
