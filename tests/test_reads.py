"""Filters, baskets and explanations, the same through every interface."""

import pytest

from recstore import Client, InvalidInput
from tests.conftest import items, scored
from tests.test_events import ODD_IDS


def test_a_hidden_item_leaves_all_reads_and_returns_with_its_score(store, reads):
    def lists():
        return [reads.recommend("u2"), reads.similar("A"), reads.popular()]

    store.load("u1:A,B; u2:A")
    before = lists()
    assert all("B" in items(results) for results in before)
    store.wait(store.set_item("B", hidden=True))
    assert not any("B" in items(results) for results in lists())
    assert items(reads.similar("B")) == ["A"]
    store.set_item("B", hidden=False)
    store.wait()
    assert lists() == before


@pytest.mark.parametrize("op", [{"op": "delete_item"}, {"op": "set_item", "hidden": True}])
def test_a_list_that_awaits_its_refresh_serves_nothing_that_is_gone(store, reads, op):
    store.load("u1:A,B,C; u2:A")
    stale = store.redis.hget(store.keys.recs, "u2")
    store.push_many([op | {"item": "B"}])
    store.wait()
    store.redis.hset(store.keys.recs, "u2", stale)
    assert items(reads.recommend("u2", 1)) == items(reads.recommend("u2", 5)) == ["C"]


def test_a_merged_visitors_items_are_no_longer_offered(store, reads):
    store.load("v:A; u2:A,B")
    assert "A" in items(reads.recommend("u1"))
    store.wait(store.merge_user("v", "u1"))
    assert (items(reads.recommend("u1")), store.history("v")) == (["B"], [])


def test_new_tags_replace_the_old(store, reads):
    store.load("u1:A,B; u2:A")
    store.set_item("B", tags=["a", "b"], title="Bee")
    store.wait(store.set_item("B", tags="b, c"))
    for tag, expected in (("a", []), ("b", [("B", "Bee")]), ("c", [("B", "Bee")])):
        only = {"tags": [tag, "unused"]}
        for found in (
            reads.recommend("u2", **only),
            reads.similar("A", **only),
            reads.popular(**only),
        ):
            assert [(result.item, result.title) for result in found] == expected


def test_paging_by_exclusion_reaches_every_candidate_once(store, reads):
    groups = (f"g{g}:hub{g}," + ",".join(f"{g}-{n}" for n in range(25)) for g in range(6))
    store.load("; ".join(groups) + "; u:" + ",".join(f"hub{g}" for g in range(6)))
    shown = []
    for _ in range(3):
        shown += items(reads.recommend("u", 50, exclude=shown, fallback=False))
    assert len(set(shown)) == len(shown) == 150
    assert shown == items(reads.recommend("u", 500))


def test_excluding_a_stranger_still_gives_exactly_n(store, reads):
    store.load("u1:A,B,C,D,E,F; u2:A")
    assert items(reads.recommend("u2", 2, exclude=["nobody"])) == ["B", "C"]
    assert items(reads.similar("A", 2, exclude=["B"])) == ["C", "D"]


def test_a_rare_tag_and_a_long_list_reach_far_down_the_popular_items(store, reads):
    store.push_many({"user": f"u{n}", "item": f"i{n:04}"} for n in range(1500))
    store.set_item("i1499", tags=["rare"])
    store.wait()
    assert items(reads.recommend("u1", tags=["rare"])) == ["i1499"]
    assert len(reads.popular(500)) == len(reads.recommend("u1", 500)) == 500


def test_include_seen_allows_repeats_but_no_dislikes(store, reads):
    store.push("u2", "C", type="dislike")
    store.load("u1:A,B,C; u2:A,B")
    assert reads.recommend("u2") == []
    assert sorted(items(reads.recommend("u2", include_seen=True))) == ["A", "B"]


def test_a_basket_scores_like_a_history_and_stores_nothing(store, reads):
    store.push_many({"user": "u", "item": item, "time": 1} for item in "AB")
    store.load("u1:A,B,C; u2:A,D; u3:B,C")
    applied = store.stream.state().progress.applied
    assert reads.recommend(items=["A", "B"]) == reads.recommend("u")
    assert items(reads.recommend(items=["A", "B", "unknown"])) == items(reads.recommend("u"))
    assert store.stream.state().progress.applied == applied


def test_a_visit_scores_like_a_history_and_stores_nothing(store, reads):
    store.load("u1:A,B,C; u2:A,D; u3:B,C; u4:D,E; u:B,A,B,B")
    applied, visit = store.stream.state().progress.applied, ["B", "A", "B", "B"]
    assert reads.recommend(visit=visit) == reads.recommend("u")
    repeats = reads.recommend(visit=visit, include_seen=True)
    assert repeats == reads.recommend("u", include_seen=True)
    assert [item for item in items(repeats) if item in visit] == ["B", "A"]
    assert "C" not in items(reads.recommend("u3", visit=["A"]))
    assert store.stream.state().progress.applied == applied


def test_next_takes_the_filters_of_similar(store, reads):
    store.set_item("C", title="Sea", tags=["blue"])
    store.load("u1:A,B,C,D; u2:A,B")
    assert items(reads.next("A")) == ["B", "C", "D"]
    assert items(reads.next("A", 1, exclude=["B"])) == ["C"]
    assert [result.title for result in reads.next("A", tags=["blue"])] == ["Sea"]
    store.wait(store.set_item("B", hidden=True))
    assert items(reads.next("A")) == ["C", "D"]


def test_friends_rank_by_their_strengths(store, reads):
    store.push("f1", "B", type="purchase")
    store.load("f1:A; f2:A,C; me:C")
    assert scored(reads.recommend("me", friends=["f1", "f2"])) == [("B", 4), ("A", 2)]


def test_odd_ids_survive_a_query_string(store, reads):
    store.push_many({"user": "all", "item": item} for item in ODD_IDS)
    store.wait(store.push_many({"user": name, "item": name} for name in ODD_IDS))
    for name in ODD_IDS:
        others = set(ODD_IDS) - {name}
        assert set(items(reads.recommend(name))) == set(items(reads.similar(name))) == others


def test_contributions_add_up_to_the_score(store, web):
    store.set_item("A", title="Apple")
    store.load("u1:A,B,C; u2:A,C; u3:A,B")
    (offered,) = store.recommend("u3")
    explanation = store.explain("u3", "C")
    assert explanation.score == pytest.approx(offered.score, rel=0.002)
    assert [(part.item, part.title) for part in explanation.because] == [
        ("B", None),
        ("A", "Apple"),
    ]
    answer = web.get("/explain", user="u3", item="C")
    assert sum(part["contribution"] for part in answer["because"]) == answer["score"] > 0
    first = answer["because"][0]
    assert (first["source"], first["sources"]) == ("next", explanation.because[0].sources)
    assert first["sources"].keys() == {"similar", "next"}
    store.wait(store.configure({"scorer": "average"}))
    with pytest.raises(InvalidInput, match="cannot explain"):
        store.explain("u3", "C")


def test_recommend_many_equals_recommend_in_few_round_trips(store):
    store.push_many({"user": n, "item": (n * k) % 40} for n in range(1000) for k in (1, 3))
    store.wait()
    users, client = [*map(str, range(1000)), "stranger"], Client(store.server.url, "one")
    lookups = lambda: store.redis.info("commandstats")["cmdstat_evalsha"]["calls"]  # noqa: E731
    before = lookups()
    many = client.recommend_many(users, 5, exclude=["3"])
    assert lookups() - before < 30
    assert many == {user: store.recommend(user, 5, exclude=["3"]) for user in users}


@pytest.mark.parametrize(
    "arguments",
    [
        {"n": 0},
        {"n": 501},
        {"n": 2.5},
        {"exclude": "A"},
        {"items": range(9999)},
        {"visit": "A"},
        {"visit": ["A"], "items": ["B"]},
    ],
)
def test_bad_arguments_raise(idle, arguments):
    with pytest.raises(InvalidInput):
        idle.recommend("u", **arguments)


def test_many_tags_merge_in_the_order_of_popularity(store, reads):
    store.push_many({"user": user, "item": f"i{n}"} for n in range(60) for user in range(n % 7 + 1))
    store.push_many({"op": "set_item", "item": f"i{n}", "tags": [n % 9, n % 4]} for n in range(60))
    store.wait()
    wanted = [item for item in items(reads.popular(60)) if int(item[1:]) % 9 > 3]
    for n in (3, 60):
        assert items(reads.popular(n, tags=["4", "5", "6", "7", "8", "unused"])) == wanted[:n]
