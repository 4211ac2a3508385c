"""What every table of neighbours does alike: keep its rows exact while counters and norms move."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from recstore.domain.rows import Array
from recstore.domain.settings import Settings
from recstore.model.arrays import NOTHING, Arena, Ragged, cells_of, grown, list_marked
from recstore.model.graph import Changes
from recstore.model.jit import THREADS, helper, kernel, lanes_for, share_out
from recstore.model.ranking import Lists, Scratch
from recstore.model.sources import candidates, counters
from recstore.model.sources.candidates import PATCH, Candidates, set_norm
from recstore.model.sources.counters import Counters, HeavyRows
from recstore.model.tags import Retagged, Tags

_ROWS_WORTH_THREADS = 32
_PATCHES_WORTH_THREADS = 5000
_PATCHES_AT_ONCE = 150_000
_LEAST_LIKERS_FOR_STEPS = 10


class Batch(NamedTuple):
    """All that has happened since a source was last brought up to date."""

    users: Array
    """Those whose records may differ."""
    changes: Changes
    rehidden: Array
    retagged: Retagged


class Context(NamedTuple):
    records: Arena
    hidden: Array
    ranks: Array


class Marks(NamedTuple):
    changed: Array
    """Items whose row and mirror must be derived again."""
    exposed: Array
    """Items whose counter with a changed item may have fallen."""


class _Norming(NamedTuple):
    support: float
    steps: int
    asymmetry: float
    by_strength: bool


class Source(ABC):
    """A subclass says what one user adds to a counter, and which items a batch changes.

    It must see to it that each counter that changes has a changed item on one side.
    """

    is_symmetric: ClassVar[bool]
    by_strength: ClassVar[bool]
    dense_bytes_per_like: ClassVar[int]
    least_dense_bytes: ClassVar[int]

    def __init__(
        self, by_item: Ragged, by_user: Ragged, tags: Tags, settings: Settings, asymmetry: float
    ) -> None:
        self._by_item, self._by_user, self._tags, self._settings = by_item, by_user, tags, settings
        self._norming = _Norming(settings.support, settings.norm_steps, asymmetry, self.by_strength)
        width = settings.neighbours + max(2, settings.neighbours // 3)
        self.rows = Candidates(
            published=settings.neighbours,
            size=np.zeros(0, np.int64),
            members=np.zeros((0, width), np.uint32),
            counts=np.zeros((0, width)),
            keys=np.zeros((0, width), np.float32),
            bound_key=np.zeros(0, np.float32),
            bound_member=np.zeros(0, np.uint32),
            norm=np.zeros(0),
            row_divisor=np.zeros(0),
            divisor=np.zeros(0),
            has_new_norm=np.zeros(0, np.bool_),
            touched=np.zeros(0, np.bool_),
        )
        self._tag_strength = np.zeros(0)

    def grow(self) -> None:
        """Follow the capacity of the graph."""
        items, held = len(self._by_item.arena.size), len(self.rows.size)
        if items == held:
            return
        published, *arrays = self.rows
        self.rows = Candidates(published, *(grown(array, items) for array in arrays))
        self.rows.divisor[held:] = np.inf
        self._tag_strength = grown(self._tag_strength, items, fill=1)
        likes, min_common = int(self._by_item.arena.size.sum()), self._settings.min_common_users
        budget = max(self.least_dense_bytes, self.dense_bytes_per_like * likes)
        self._heavy = HeavyRows(items, budget, self.is_symmetric, min_common)
        self._marks, self._found = Marks(*np.zeros((2, items), np.bool_)), np.empty(items, np.int64)
        self._scratch = [Scratch.of(items, self.is_symmetric) for _ in range(THREADS)]
        self._patches = np.empty((THREADS, items + _PATCHES_AT_ONCE), PATCH)

    def build(self, context: Context) -> None:
        """Compute every row of a new instance."""
        self.grow()
        self._start(context)
        items = (self._by_item.arena.size + self._tags.links.mass).nonzero()[0]
        self._count_norms(items, context.hidden)
        state = self._counters()
        self._admit(state, items)
        self._rank(state, items, context.ranks)
        self.rows.touched[:] = False

    def update(self, batch: Batch, context: Context) -> tuple[Array, Array]:
        """Returns the items whose counters or norm may have changed, and those whose list may."""
        marks, rows = self._marks, self.rows
        _mark(marks, batch.changes.item, batch.rehidden, *batch.retagged)
        self._absorb(batch, context)
        changed, state = self._found[: _evict(rows, marks, self._found)].copy(), self._counters()
        old_divisors = self._count_norms(changed, context.hidden)
        self._admit(state, changed)
        self._patch(state, changed, old_divisors, context.ranks)
        count, short = _finish(rows, marks, changed, self._found)
        touched = self._found[:count].copy()
        if short:
            self._rank(state, touched[:short], context.ranks)
            rows.touched[touched[:short]] = False
        return changed, touched

    def lists(self, items: Array) -> Lists:
        lists = Lists.empty(items, self.rows.published)
        candidates.fill_similarities(self.rows, lists)
        return lists

    @abstractmethod
    def _start(self, context: Context) -> None:
        """Derive whatever `_walk` needs from all users."""

    @abstractmethod
    def _absorb(self, batch: Batch, context: Context) -> None:
        """Bring that and the dense rows up to date, and mark what else the batch reaches."""

    @abstractmethod
    def _walk(self) -> Any:
        """What this source's `tally_likers` takes. Its `by_user` are the rows that it reads."""

    def _counters(self) -> Counters:
        min_common, tags = self._settings.min_common_users, self._tags.links
        return Counters(self._walk(), self._heavy.dense, min_common, tags, self._tag_strength)

    def _count_norms(self, items: Array, hidden: Array) -> Array:
        old_divisors, by_item, mass = (
            np.empty(len(items)),
            self._by_item.arena,
            self._tags.links.mass,
        )
        _count_norms(
            self.rows, items, by_item, mass, self._norming, hidden, self._tag_strength, old_divisors
        )
        return old_divisors

    def _admit(self, state: Counters, items: Array) -> None:
        def store(lane: int, lanes: int) -> None:
            counters.store_rows(state, heavy, NOTHING, self._scratch[lane], lane, lanes)

        if len(heavy := self._heavy.admit(items, self._by_item.arena, state.walk.by_user.size)):
            share_out(store, heavy, _ROWS_WORTH_THREADS)

    def _patch(self, state: Counters, items: Array, old_divisors: Array, ranks: Array) -> None:
        """In two steps, so that no two threads write to one row."""
        rows, changed = self.rows, self._marks.changed
        places = list(range(lanes_for(items, _ROWS_WORTH_THREADS)))

        def rank(lane: int, lanes: int) -> Array:
            scratch, patches = self._scratch[lane], self._patches[lane]
            places[lane], listed = candidates.rank_changed_rows(
                state,
                rows,
                items,
                old_divisors,
                changed,
                ranks,
                scratch,
                patches,
                places[lane],
                lanes,
            )
            return patches[:listed]

        while min(places) < len(items):
            for patches in share_out(rank, items, _ROWS_WORTH_THREADS):
                if len(patches):
                    apply = partial(candidates.apply_patches, rows, patches, ranks)
                    share_out(apply, patches, _PATCHES_WORTH_THREADS)

    def _rank(self, state: Counters, items: Array, ranks: Array) -> None:
        def rank(lane: int, lanes: int) -> None:
            candidates.rank_rows(state, self.rows, items, ranks, self._scratch[lane], lane, lanes)

        share_out(rank, items, _ROWS_WORTH_THREADS)


@kernel
def _mark(marks: Marks, liked: Array, rehidden: Array, retagged: Array, exposed: Array) -> None:
    for items in (liked, rehidden, retagged):
        for item in items:
            marks.changed[item] = True
    for item in exposed:
        marks.exposed[item] = True


@kernel
def _evict(rows: Candidates, marks: Marks, found: Array) -> int:
    """Clears the exposed. Then lists the changed in `found`, and returns how many."""
    exposed = found[: list_marked(marks.exposed, found)]
    candidates.evict(rows, exposed, marks.changed)
    for item in exposed:
        marks.exposed[item] = False
    return list_marked(marks.changed, found)


@kernel
def _finish(rows: Candidates, marks: Marks, changed: Array, found: Array) -> tuple[int, int]:
    """Lists the touched rows, first those that ran short. Returns how many of each."""
    for item in changed:
        marks.changed[item] = False
    count, short = list_marked(rows.touched, found), 0
    for at, item in enumerate(found[:count]):
        rows.touched[item] = False
        if rows.size[item] < rows.published and rows.bound_key[item] > 0:
            found[at], found[short] = found[short], item
            short += 1
    return count, short


@kernel
def _count_norms(
    rows: Candidates,
    items: Array,
    by_item: Arena,
    tag_mass: Array,
    norming: _Norming,
    hidden: Array,
    tag_strength: Array,
    old_divisors: Array,
) -> None:
    """A new counter over its item's `old_divisors` is at least its old key, unless exposed."""
    for at, item in enumerate(items):
        likers, mass, squares = by_item.size[item], tag_mass[item], 0.0
        norm, strength = likers + mass + norming.support if likers or mass else 0.0, 1.0
        if likers and norming.by_strength:
            for liker in cells_of(by_item, item):
                squares += liker.strength * liker.strength
            norm, strength = squares * (norm / likers), np.sqrt(squares / likers)
        if norming.steps and likers >= _LEAST_LIKERS_FOR_STEPS:
            norm = _next_step(norm, norming.steps)
        weakening = strength / tag_strength[item] if mass and strength < tag_strength[item] else 1
        old_divisors[at], tag_strength[item] = weakening * rows.divisor[item], strength
        set_norm(rows, item, norm, norming.asymmetry, hidden[item])


@helper
def _next_step(norm: float, steps: int) -> float:
    """A norm that moved with every like would rewrite every list that names the item.

    The steps lie between the round numbers that sums of strengths come to, so that the order of
    adding cannot decide on which side a norm falls.
    """
    return float(2 ** ((np.ceil(steps * np.log2(norm) - 0.25) + 0.25) / steps))
