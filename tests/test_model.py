"""After every batch, the incremental engine equals the SciPy computation from scratch."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recstore.domain.settings import Settings
from recstore.model import reference, reference_likes
from recstore.model.ids import Ids
from recstore.model.sources import SOURCES, base, candidates, counters
from tests.generated import any_details, any_events, any_settings, crowd
from tests.memory import InMemory

SEEDS = st.integers(0, 2**16)


@st.composite
def stories(draw):
    """Batches of events, or new settings, in a world of one of a few sizes."""
    users, items = draw(st.sampled_from([(5, 6), (30, 15), (90, 50), (90, 6), (5, 50)]))
    is_plain = draw(st.booleans())
    wave = SEEDS.map(lambda seed: crowd(seed, 60, users, items, is_plain))
    few = st.lists(any_events(min(users, 8), min(items, 10)), min_size=1, max_size=4)
    details = st.lists(any_details(min(items, 10) + 3), min_size=1, max_size=6)
    mixed = st.tuples(few, details).map(lambda both: both[0] + both[1])
    step = st.sampled_from([few, few, few, few, wave, wave, details, mixed, any_settings])
    return [
        draw(wave) + draw(details),
        *(draw(draw(step)) for _ in range(draw(st.integers(1, 20)))),
    ]


@settings(max_examples=90)
@given(any_settings, stories())
def test_every_batch_equals_a_rebuild(first_settings, story):
    memory = InMemory(first_settings)
    for step in story:
        memory.now += 1
        memory.engine.configure(step) if isinstance(step, Settings) else memory.apply(step)
        memory.assert_equals_a_rebuild()


@settings(max_examples=12)
@given(any_settings, any_settings, SEEDS)
def test_a_change_of_one_setting_equals_a_rebuild(old, new, seed):
    memory = InMemory(old)
    memory.apply(crowd(seed, 300, 20, 15))
    memory.follow()
    for name, value in new.flat().items():
        memory.engine.configure(memory.engine.settings.updated({name: value}))
        memory.assert_equals_a_rebuild()


def test_a_like_counts_half_after_a_half_life():
    memory = InMemory(Settings().updated({"recency_half_life": 2, "popularity_boost": 0}, "cosine"))
    likes = [("u", "A", 1), ("u", "x", 2), ("u", "y", 3), ("v", "A", 1), ("v", "B", 1)]
    memory.apply({"user": user, "item": item, "time": time} for user, item, time in likes)
    memory.assert_equals_a_rebuild()
    assert memory.recs["u"] == (["B"], [pytest.approx(0.5 / 2**0.5)])


def test_a_full_budget_for_dense_rows_changes_no_list(monkeypatch):
    for source in SOURCES.values():
        monkeypatch.setattr(source, "dense_bytes_per_like", 1)
        monkeypatch.setattr(source, "least_dense_bytes", 1000)
    memory = InMemory(Settings(neighbours=3))
    for seed in range(8):
        memory.apply(
            [*crowd(seed, 80, 40, 15), {"op": "forget_user", "user": f"u{seed}", "time": 4}]
        )
        memory.assert_equals_a_rebuild()
    for source in memory.view.sources.values():
        dense = source._heavy.dense
        assert 0 < np.count_nonzero(dense.slot != counters.NO_SLOT) == len(dense.sums) < 15


def test_the_reference_is_the_same_in_blocks_of_any_size(monkeypatch):
    monkeypatch.setattr(reference_likes, "_RECORDS_PER_BLOCK", 7)
    monkeypatch.setattr(reference, "BLOCK_CELLS", 50)
    memory = InMemory(Settings(neighbours=3, max_history=6))
    memory.apply(crowd(0, 400, 40, 15))
    memory.assert_equals_a_rebuild()


def test_patches_that_overflow_their_buffer_go_in_several_passes(monkeypatch):
    monkeypatch.setattr(base, "_PATCHES_AT_ONCE", 0)
    rank, left_over = candidates.rank_changed_rows, []

    def watched(state, rows, items, *more):
        done, listed = rank(state, rows, items, *more)
        left_over.append(len(items) - done)
        return done, listed

    monkeypatch.setattr(candidates, "rank_changed_rows", watched)
    memory = InMemory(Settings(neighbours=3))
    for seed, count in enumerate([600, 8, 8, 50, 8]):
        memory.apply(crowd(seed, count, 60, 80, is_plain=True))
        memory.assert_equals_a_rebuild()
    assert max(left_over) > 0


def test_a_huge_strength_that_is_removed_leaves_no_ghost():
    memory = InMemory(Settings(support=0, norm_steps=0, damping=0))
    many = [{"user": n, "item": item, "value": 0.01} for n in range(99) for item in "AB"]
    one = [{"user": "x", "item": item, "type": "purchase", "value": 1e6} for item in "ABC"]
    for events in (many, one, [{"op": "forget_user", "user": "x"}]):
        memory.apply(events)
        memory.follow()
    assert memory.similar["A"] == (["B"], [pytest.approx(1, rel=1e-12)])


def test_a_view_cannot_be_read_after_the_records_change():
    memory = InMemory(Settings())
    view = memory.engine.update()
    memory.apply([{"user": "u", "item": "A"}])
    with pytest.raises(RuntimeError, match="call update"):
        view.recommend(np.zeros(1, np.int64))


def test_ids_rank_by_their_bytes_however_they_arrive():
    rng, ids = random.Random(0), Ids()
    for count in (1, 1, 5, 400, 1, 30, 300):
        ids.numbers("".join(rng.choices("a0\x00é\uffff😀", k=5)) for _ in range(count))
        by_rank = [ids.names[n] for n in np.argsort(ids.ranks()[: len(ids)])]
        assert by_rank == sorted(ids.names, key=str.encode)
