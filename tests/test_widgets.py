"""The lists that a shop or a feed needs besides recommendations, and whether they get clicked."""

import json
import time
from datetime import date

import pytest
from fastapi.encoders import jsonable_encoder
from hypothesis import given, settings
from hypothesis import strategies as st

from recstore import Settings
from recstore.domain.via import DAYS_KEPT, MAX_LABELS, OTHER, Via, click_rate
from scripts.harness import eventually
from tests.conftest import assert_verified, everything_in, items
from tests.test_promise import work_until_a_crash

DAY_MS = 86_400_000
VIEW = Settings().sense("view")


def did(store, spec):
    """`u buy A; u view B`, in that order."""
    acts = (act.split() for act in spec.split(";"))
    store.push_many({"user": user, "type": kind, "item": item} for user, kind, item in acts)
    store.wait()


def test_the_cart_page_offers_what_was_only_viewed_and_never_its_own_items(store, reads):
    did(store, "a buy tent; a buy stove; a buy fuel; a buy mat; b view stove; b buy fuel")
    did(store, "b dislike mat")
    assert reads.recommend("b", items=["tent"]) == []
    assert items(reads.recommend("b", items=["tent"], exclude_seen=["purchase"])) == ["stove"]
    assert "tent" not in items(reads.recommend("b", items=["tent", "fuel"], include_seen=True))
    did(store, "b refund fuel")
    offered = reads.recommend("b", items=["tent"], exclude_seen=["Order Completed"])
    assert sorted(items(offered)) == ["fuel", "stove"]


def test_a_visits_items_count_as_views(store, reads):
    store.load("u:A,B")
    assert items(reads.recommend(visit=["A"], exclude_seen=["view"])) == ["B"]
    assert sorted(items(reads.recommend(visit=["A"], exclude_seen=["purchase"]))) == ["A", "B"]


def test_a_list_for_a_user_leaves_out_what_recommend_would(store, reads):
    did(store, "a view A; a view B; a view C; a view D; u view B; u buy C")
    for read in (reads.similar, reads.next):
        assert items(read("A", user="u")) == ["D"]
        assert sorted(items(read("A", user="u", exclude_seen=["purchase"]))) == ["B", "D"]
    assert items(reads.popular(user="u")) == ["A", "D"]


def test_buying_again_goes_by_how_often_and_how_lately(store, reads):
    did(store, "u buy A; u buy A; u buy A; u buy B; u view C; u buy R; u refund R")
    assert [(each.item, each.source) for each in reads.again("u")] == [
        ("A", "history"),
        ("B", "history"),
    ]
    store.push_many(
        {"user": "v", "item": item, "type": "purchase", "value": 9.5, "time": at}
        for at, item in enumerate(["old", "old", *range(20), "new"])
    )
    store.wait(store.set_item(19, hidden=True))
    assert items(reads.again("v", 2)) == ["new", "18"]
    assert reads.again("stranger") == []


def test_best_sellers_count_only_purchases_that_stand_at_their_own_times(store, reads):
    store.configure({"popular_window": 2})
    bought = [("a", "old", 1), ("b", "old", 2), ("c", "old", 3), ("d", "new", 4), ("e", "new", 5)]
    store.push_many({"user": u, "item": item, "type": "buy", "time": at} for u, item, at in bought)
    did(store, "a view old; b view old; f view looked; g buy back; g refund back")
    best = reads.popular(type="purchase")
    assert [(each.item, each.score) for each in best] == [("new", 2), ("old", 0)]
    assert reads.popular(type="cart") == []
    assert_verified(store)


def test_the_latest_need_no_events(store, reads):
    for item, published in (
        ("old", "2020-01-01"),
        ("new", date(2021, 1, 1)),
        ("due", "2999-01-01"),
    ):
        store.set_item(item, published=published)
    store.wait(store.set_item("undated", title="?"))
    assert [(each.item, each.score) for each in reads.latest()] == [
        ("new", 1609459200),
        ("old", 1577836800),
    ]
    assert items(reads.latest(where={"published": {"lt": "2020-06-01"}})) == ["old"]
    store.delete_item("new")
    store.wait(store.set_item("old", published=""))
    assert reads.latest() == []


def test_stories_come_and_go_by_the_clock_and_histories_still_count(store):
    def everywhere():
        store.wait()
        lists = (store.recommend("w"), store.similar("A"), store.next("A"), store.popular())
        return [{"going", "coming"}.intersection(items(each)) for each in (*lists, store.latest())]

    store.set_item("going", published=1, expires=time.time() + 3)
    store.set_item("coming", published=time.time() + 3)
    store.load("u:A,going,coming; v:going; w:A")
    assert everywhere() == [{"going"}] * 5
    eventually(lambda: everywhere() == [{"coming"}] * 5)
    assert "A" in items(store.recommend("v", fallback=False))
    assert_verified(store)
    store.set_item("going", expires="")
    assert everywhere() == [{"going", "coming"}] * 5


def test_a_command_notices_an_expiry_that_no_worker_saw(idle):
    idle.set_item("story", published=1, expires=time.time() + 1.5)
    idle.stand_in()
    eventually(lambda: idle.stream.state().is_due)
    idle.cli("wait")
    assert idle.latest() == []


def test_results_are_json_objects_for_any_encoder(store):
    store.set_item("B", title="Bee", attrs={"price": 3})
    store.load("u1:A,B; u2:A")
    expected = {"item": "B", "score": 1.0, "source": "model", "title": "Bee", "attrs": {"price": 3}}
    results = store.recommend("u2")
    assert json.loads(json.dumps(results)) == jsonable_encoder(results) == [expected]
    assert (store.similar("B")[0].title, store.similar("B")[0].attrs) == (None, {})
    assert [record["item"] for record in store.history("u1", n=1)] == ["B"]


def shown(label, impressions, views):
    kinds = ["impression"] * impressions + ["click"] * views
    return [
        {"user": f"private{n}", "item": "A", "type": t, "via": label} for n, t in enumerate(kinds)
    ]


@settings(max_examples=15)
@given(st.lists(st.integers(1, 20), min_size=1, max_size=3))
def test_each_event_counts_once_whenever_a_worker_dies(idle, crashes):
    idle.empty()
    for part in (shown("home", 60, 3), [{"op": "merge_user", "user": "x", "into": "y"}]):
        idle.push_many(part + shown("home", 20, 2))
    for calls in crashes:
        work_until_a_crash(idle, calls)
    idle.stand_in()
    assert idle.status()["via"] == {"home": {"impression": 100, "view": 7}}


def test_counts_and_click_rates_reach_every_interface(store, web):
    odd = 'b"}\n\\<i>'
    store.push_many(shown("a", 100, 7) + shown(odd, 10, 0))
    store.xadd(user="u", item="A", type="Order Completed", via="a")
    store.cli("push", "u", "A", "--via", "mail")
    status, today = store.json("status"), time.strftime("%Y-%m-%d", time.gmtime())
    counts = {"impression": 100, "view": 7, "purchase": 1}
    assert status["via"] == {"a": counts, odd: {"impression": 10}, "mail": {"view": 1}}
    assert status["via_rates"]["a"]["interval"] == pytest.approx([0.0343, 0.1375], abs=1e-4)
    report = {"counts": counts, "click_rate": status["via_rates"]["a"], "days": {today: counts}}
    report["daily_rates"] = {today: report["click_rate"]}
    assert web.get("/via", days=1)["via"]["a"] == store.json("via")["a"] == report
    assert status["via_days"]["a"] == {today: counts}
    assert "7.00% (3.43% to 13.75%)" in store.cli("status").stdout
    metrics = web.get("/metrics")
    assert 'recstore_via_events_total{meaning="view",namespace="one",via="a"} 7' in metrics
    assert r'recstore_via_click_rate{namespace="one",via="b\"}\n\\<i>"} 0' in metrics
    for n in range(107):
        store.forget_user(f"private{n}")
    store.wait()
    assert store.status()["via"]["a"] == counts
    assert b"private9" not in everything_in(store.redis)


def test_labels_and_days_are_bounded():
    via = Via({})
    for n in range(MAX_LABELS + 5):
        via.count(f"label {n}", VIEW, DAY_MS)
    assert (len(via.tallies), via.tallies[OTHER].total) == (MAX_LABELS + 1, {"view": 5})
    for day in range(1, 200):
        via.count("label 0", VIEW, day * DAY_MS)
    ((label, tally),) = via.tallies.items()
    assert (label, tally.total, len(tally.days)) == ("label 0", {"view": 200}, DAYS_KEPT)


def test_an_event_counts_on_its_own_day_while_that_is_kept():
    via = Via({})
    for day in (100, 99, 11, 10):
        via.count("home", VIEW, 100 * DAY_MS, day * DAY_MS + 5)
    days = {day: counts["view"] for day, counts in via.tallies["home"].days.items()}
    assert days == {"1970-04-11": 2, "1970-04-10": 1, "1970-01-12": 1}


def test_there_is_no_rate_where_impressions_are_missing():
    assert click_rate({"impression": 2, "view": 5}) is click_rate({"view": 5}) is None


@pytest.mark.parametrize("meaning", ["seen", "view"])
def test_impressions_stay_impressions_whatever_the_model_makes_of_them(store, meaning):
    store.configure({"types.impression": meaning})
    store.wait(store.push_many(shown("feed", 10, 1)))
    assert store.status()["via_rates"]["feed"]["rate"] == 0.1


def test_a_purchase_beyond_the_history_that_counts_can_be_bought_again(store):
    store.configure({"max_history": 1})
    did(store, "u buy old; u view A; u view B")
    assert items(store.again("u")) == ["old"]
