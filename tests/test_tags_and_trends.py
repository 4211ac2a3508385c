"""What the model knows beyond pairs of likes: the catalogue, support, and what is popular now."""

import pytest

from recstore import Settings
from recstore.model.tags import MAX_ITEMS
from tests.conftest import assert_verified, events, items
from tests.memory import InMemory


def test_an_item_that_is_only_in_the_catalogue_is_reachable_until_it_is_deleted(store):
    for item in "AN":
        store.set_item(item, title=f"The {item}", tags=["tent", "acme"])
    store.configure({"min_common_users": 2})
    store.load("u1:A,B; u2:A,B; u3:A")
    assert (items(store.similar("N")), "N" in items(store.similar("A"))) == (["A"], True)
    assert ("N", "model", "The N") in [(r.item, r.source, r.title) for r in store.recommend("u3")]
    assert [part.item for part in store.explain("u3", "N").because] == ["A"]
    assert items(store.recommend(visit=["N"], fallback=False)) == ["A"]
    assert "N" not in items(store.popular())
    assert_verified(store)
    store.wait(store.delete_item("N"))
    assert "N" not in items(store.recommend("u3") + store.similar("A") + store.next("A"))
    assert_verified(store)


@pytest.mark.parametrize("change", [{"hidden": True}, {"tags": []}, {"tags": ["stove"]}])
def test_it_leaves_when_hidden_or_tagged_otherwise(store, change):
    for item in "AN":
        store.set_item(item, tags=["tent"])
    store.load("u:A")
    assert items(store.recommend("u")) == ["N"]
    store.wait(store.set_item("N", **change))
    assert store.recommend("u") == store.similar("A") == []


def tagged(names, *tags):
    return [{"op": "set_item", "item": name, "tags": tags} for name in names]


def test_tags_count_alike_whatever_the_strengths():
    def similarities(kind):
        memory = InMemory(Settings(norm_steps=0))
        memory.apply(tagged("ABN", "tent"))
        memory.apply(event | {"type": kind} for event in events("u1:A,C; u2:A,C; u3:B"))
        memory.follow()
        return dict(zip(*memory.similar["A"], strict=True))

    assert similarities("purchase") == pytest.approx(similarities("view"))


def test_a_tag_stops_counting_past_its_limit_and_counts_again_below():
    memory = InMemory(Settings(neighbours=2))
    memory.apply(tagged(map(str, range(MAX_ITEMS)), "wide"))
    for change, lists in ([], MAX_ITEMS), (tagged(["x"], "wide"), 0), (tagged("7"), MAX_ITEMS):
        memory.apply(change)
        memory.assert_equals_a_rebuild()
        assert len(memory.similar) == lists


def test_one_shared_user_does_not_outrank_several(store):
    fans = "; ".join(f"f{n}:A" + ",B" * (n < 3) for n in range(10))
    others = "; ".join(f"o{n}:B" for n in range(10))
    store.load(f"{fans}; {others}; f9:rare")
    assert items(store.similar("A")) == ["B", "rare"]
    store.wait(store.configure({}, preset="cosine"))
    assert items(store.similar("A")) == ["rare", "B"]


def test_of_two_equal_neighbours_the_one_in_demand_now_leads(store):
    store.configure({"trend_window": 16})
    both = [{"user": n, "item": item, "time": 1} for n in range(20) for item in ("A", "old", "up")]
    alone = [
        {"user": f"{item}{n}", "item": item, "time": start + n}
        for item, start in (("old", 10), ("unrelated", 50), ("up", 100))
        for n in range(12)
    ]
    store.push_many([*both, *alone, {"user": "u", "item": "A", "time": 2}])
    store.wait()
    assert items(store.recommend("u", fallback=False)) == ["up", "old"]
    assert "popular" in store.explain("u", "up").because[0].sources
    assert_verified(store)


def test_between_two_steps_of_the_window_an_event_outdates_no_stranger():
    memory = InMemory(Settings(trend_window=80))
    memory.apply({"user": n // 2, "item": n % 20, "time": n + 1} for n in range(400))
    memory.follow()
    outdated = []
    for n in range(10):
        memory.apply([{"user": f"new{n}", "item": "other", "time": 1000 + n}])
        users = memory.engine.update().start_round().users
        outdated.append(int((users < 200).sum()))
    assert outdated == [0] * 9 + [100]  # the step pushes half of the items' oldest likes out
