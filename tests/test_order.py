"""What the order of a history says: `next`, recent likes and returns."""

import json
from pathlib import Path

import pytest

from recstore import Settings
from tests.conftest import assert_verified, events, items
from tests.memory import InMemory

TEN_EACH_WAY = "; ".join(f"p{n}:A,B; q{n}:C,A" for n in range(10))


@pytest.mark.parametrize("times", ["from the queue", "given, and sent backwards"])
def test_what_follows_an_item_beats_what_precedes_it(store, times):
    taken = events(f"{TEN_EACH_WAY}; new:A")
    if "given" in times:
        taken = [event | {"time": at} for at, event in enumerate(taken)][::-1]
    store.push_many(taken)
    store.wait()
    assert items(store.next("A")) == items(store.recommend("new")) == ["B", "C"]
    assert len({result.score for result in store.similar("A")}) == 1
    assert json.loads(store.redis.hget("recstore:{one}:next", "C"))["items"] == ["A"]
    assert_verified(store)


def test_the_command_line_has_next_visits_and_sources(store):
    store.load(f"{TEN_EACH_WAY}; new:A")
    assert [each["item"] for each in store.json("next", "A")] == ["B", "C"]
    assert store.json("recommend", "--visit", "A") == store.json("recommend", "new")
    assert store.json("explain", "new", "B")["because"][0]["source"] == "next"
    assert "next" in store.cli("explain", "new", "B").stdout
    store.cli("export", "next", "next.jsonl")
    assert '{"item":"A","rank":1,"next":"B",' in Path("next.jsonl").read_text()


def test_the_cosine_preset_has_no_next_and_default_brings_it_back(store):
    store.load(TEN_EACH_WAY)
    before = store.lists()
    store.wait(store.configure({}, preset="cosine"))
    assert store.next("A") == []
    assert not store.redis.exists(store.keys.next, store.keys.next_counters)
    store.configure({}, preset="default")
    assert store.lists() == before


def test_the_end_of_a_visit_counts_most(store):
    store.load("u1:A,A2; u2:B,B2")
    assert items(store.recommend(visit=["A", "B"], fallback=False)) == ["B2", "A2"]
    assert items(store.recommend(visit=["B", "A"], fallback=False)) == ["A2", "B2"]


def test_own_items_compete_by_how_often_people_return_to_them(store):
    store.load("; ".join(f"m{n}:milk,milk; t{n}:telly,stand" for n in range(30)))
    offered = store.recommend(visit=["milk", "telly"], include_seen=True, fallback=False)
    assert items(offered) == ["milk", "stand", "telly"]
    (part,) = store.explain("m0", "milk").because
    assert (part.item, part.source) == ("milk", "return")


def counters_after(item, timed_items, **settings):
    memory = InMemory(Settings(support=0, **settings))
    memory.apply(
        {"user": "u", "item": name, "type": "view", "value": None, "time": time}
        for name, time in timed_items
    )
    memory.assert_equals_a_rebuild()
    return dict(zip(*memory.next.get(item, ((), ())), strict=True))


def test_a_pair_counts_by_its_distance_in_likes():
    path = zip("ZABCDE", [1, 2, 3, 3, 10**6, 10**7], strict=True)
    found = counters_after("A", path, next_window=3, next_decay=1, next_backward=0.25)
    assert found == pytest.approx({"B": 1, "C": 1, "D": 1 / 3, "Z": 0.25}, rel=0.001)


def test_an_orders_lines_are_taken_together_and_rows_with_no_time_have_no_order():
    assert counters_after("A", [("Z", 5), ("A", 5), ("B", 5)]) == {"B": 1, "Z": 1}
    assert counters_after("A", [("A", None), ("B", None), ("C", 5)]) == {}


def test_a_like_at_the_end_derives_one_row_and_a_late_one_a_window_of_them(monkeypatch):
    memory = InMemory(Settings(next_window=3))
    memory.apply({"user": "u", "item": f"i{n}", "time": 10 * n} for n in range(100))
    memory.follow()
    source, derived = memory.view.sources["next"], []
    patch = source._patch
    monkeypatch.setattr(source, "_patch", lambda *a: (derived.append(len(a[1])), patch(*a)))
    for item, time in (("end", 5000), ("late", 505), ("i20", 6000)):
        memory.apply([{"user": "u", "item": item, "time": time}])
        memory.assert_equals_a_rebuild()
    assert derived == [1, 4, 4]
