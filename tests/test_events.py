"""Events in, lists out, through Redis and a real worker."""

import json
import subprocess
import sys
import time
from datetime import UTC, datetime

import pytest
import redis

from recstore import Client, InvalidInput, Unavailable
from tests.conftest import assert_verified, events, items, rows, scored, status_of

ODD_IDS = ["a&b+c", "[x] y/z", '"q"\\', "007", "7", "9007199254740993", "日本"]


def test_cosines_and_recommendations(cosine):
    cosine.load("u1:A,B; u2:A,B,C; u3:A")
    assert scored(cosine.similar("A")) == [("B", 0.8165), ("C", 0.5774)]
    assert scored(cosine.similar("B")) == [("A", 0.8165), ("C", 0.7071)]
    assert items(cosine.recommend("u3")) == ["B", "C"]


def test_an_app_needs_only_xadd_and_hget(cosine):
    for event in events("u1:A,B; u2:A,B,C; u3:A"):
        cosine.redis.xadd("recstore:{one}:events", event | {"value": "", "other": b"\xff"})
    cosine.wait()
    hget = cosine.redis.hget
    assert hget("recstore:{one}:similar", "B") == b'{"items":["A","C"],"scores":[0.8165,0.7071]}'
    assert hget("recstore:{one}:popular", "all") == b'{"items":["A","B","C"],"scores":[3,2,1]}'
    assert json.loads(hget("recstore:{one}:recs", "u3"))["items"] == ["B", "C"]
    assert hget("recstore:{one}:recs", "u2") is None


def test_an_event_changes_the_lists_of_items_that_it_never_named(cosine):
    cosine.load("u1:A,B; u2:A,B,C; u3:A")
    cosine.wait(cosine.push("u4", "B"))
    assert scored(cosine.similar("A"))[0] == ("B", 0.6667)


def test_other_users_follow_with_no_event_of_their_own(store):
    store.load("u1:A")
    store.load("u2:A,B")
    assert items(store.recommend("u1", fallback=False)) == ["B"]


def test_items_that_share_no_user_are_no_neighbours(store):
    store.load("u1:A,B; u2:C")
    assert items(store.similar("A")) == ["B"]
    assert store.similar("C") == store.similar("unknown") == []


def test_repeating_or_splitting_events_changes_nothing(store, other_store):
    timed = [event | {"time": at} for at, event in enumerate(events("u1:A,B; u2:A,B,C; u3:A"))]
    store.push_many(timed)
    for event in reversed(timed * 2):
        other_store.wait(other_store.push(**event))
    assert store.lists() == other_store.lists() != [{}, {}]


def test_a_new_item_is_listed_at_once(store):
    store.load("u0:X")
    store.wait(store.push_many(events("u1:A,NEW")))
    assert (items(store.similar("A")), items(store.similar("NEW"))) == (["NEW"], ["A"])


def test_the_popular_fill_is_labelled_and_leaves_out_seen_items(store):
    store.load("u1:A; u2:A; u3:B")
    assert store.recommend("u1") == [{"item": "B", "score": 1, "source": "popular"}]
    assert items(store.recommend("stranger")) == items(store.popular()) == ["A", "B"]
    assert store.recommend("u1", fallback=False) == []


@pytest.mark.parametrize("value", [None, -1])
def test_a_dislike_is_seen_but_never_counts(store, value):
    store.push("u1", "C", type="DISLIKE", value=value)
    store.load("u1:A,B; u2:A; u3:C")
    assert items(store.recommend("u2", fallback=False)) == ["B"]
    assert "C" not in items(store.recommend("u1"))


def test_a_view_never_overwrites_a_rating(store):
    store.push("u1", "A", value=7)
    store.load("u1:A")
    assert [record.value for record in store.history("u1")] == [None, 7]
    assert store.recommend(friends=["u1"])[0].score == 3


def test_queue_order_decides_within_a_millisecond(store):
    store.push_many([{"user": "u", "item": "A", "value": value} for value in (5, 9, 2)])
    store.push_many([{"user": "u", "item": "B", "value": v, "time": 7} for v in (5, 9, 2)])
    store.wait()
    assert [(record.item, record.value) for record in store.history("u")] == [("A", 2), ("B", 9)]


def test_namespaces_share_nothing(store, other_store):
    store.load("u1:A,B")
    other_store.load("u1:A,C")
    assert (items(store.similar("A")), items(other_store.similar("A"))) == (["B"], ["C"])


def test_ids_stay_exactly_as_they_are(cosine):
    odd = [*ODD_IDS, "a/b:c {d}", " ", "\0\n", "é" * 128]
    cosine.push_many({"user": user, "item": item} for user in odd[1:] for item in odd)
    cosine.wait(cosine.push(odd[0], odd[0]))
    assert items(cosine.recommend(odd[0], 20)) == sorted(odd[1:], key=str.encode)
    assert items(cosine.similar(7, 1)) == items(cosine.similar("7", 1))
    assert_verified(cosine)


@pytest.mark.parametrize(
    "spelling",
    [
        1_700_000_000.25,
        1_700_000_000_250,
        "1700000000.2501",
        "2023-11-14T22:13:20.250",
        "2023-11-14 23:13:20.250+01:00",
        datetime(2023, 11, 14, 22, 13, 20, 250_000, UTC),
    ],
)
def test_spellings_of_a_time(store, spelling):
    store.wait(store.push("u", "A", time=spelling))
    assert store.history("u")[0].time == 1_700_000_000.25


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"user": ""}, "user is missing"),
        ({"item": "x" * 257}, "item must be 1 to 256 bytes"),
        ({"item": "é" * 129}, "item must be 1 to 256 bytes"),
        ({"user": b"\xff"}, "user is not valid UTF-8"),
        ({"value": "nan"}, "value must be a finite number"),
        ({"value": 1e7}, "value must be less than"),
        ({"value": "five"}, "value must be a valid number"),
        ({"time": "yesterday"}, "time must be Unix seconds"),
        ({"time": "nan"}, "time is not a valid moment"),
        ({"time": "1e300"}, "more than a day ahead"),
        ({"time": time.time() + 2 * 86400}, "more than a day ahead"),
        ({"type": "t" * 65}, "type must be 1 to 64 bytes"),
        ({"op": "explode"}, "op must be"),
        ({"op": b"\xff"}, "op must be"),
        ({"op": "merge_user"}, "into is missing"),
        ({"op": "set_item", "hidden": "maybe"}, "hidden must be"),
    ],
)
def test_a_bad_event_raises_at_the_call_or_becomes_a_dead_letter(store, fields, cause):
    event = {"user": "u", "item": "A"} | fields
    with pytest.raises(InvalidInput, match=f"index 1: .*{cause}"):
        store.push_many([{"user": "first", "item": "A"}, event])
    store.xadd(**event)
    store.load("good:B")
    report = status_of(store)
    assert (report["rejected"], report["interactions"], report["items"]) == (1, 1, 1)
    assert cause in report["recent_rejects"][0]["reason"]


@pytest.mark.parametrize("field", ["events", "chunk", "last-chunk", "command"])
def test_a_damaged_packed_entry_stops_nothing(store, field):
    for payload in (b"", b"\xff" * 9, b"[1]", b"{}", b"\0\0\0\0[1,2,3]", b'[{"op":[]}]'):
        store.xadd(**{f"recstore:{field}": payload})
    store.load("u:A")
    assert (store.stream.state().progress.rejected, store.stream.state().interactions) == (6, 1)


def test_dead_letters_are_capped(store):
    with store.redis.pipeline() as pipeline:
        for _ in range(1200):
            pipeline.xadd(store.keys.events, {"item": "A"})
        pipeline.execute()
    store.wait()
    assert (store.redis.xlen(store.keys.rejects), store.stream.state().progress.rejected) == (
        1000,
        1200,
    )


@pytest.mark.parametrize("options", [{"decode_responses": True}, {"protocol": 3}])
def test_a_client_takes_any_connection(store, options):
    client = Client(redis.Redis.from_url(store.server.url, **options), namespace="one")
    client.wait(client.push_many(events("u1:A,B; u2:A")))
    client.wait()
    assert (items(client.recommend("u2")), len(client.history("u1"))) == (["B"], 2)


def test_wait_says_that_no_worker_is_alive(idle):
    receipt = idle.push("u", "A")
    for waited_for in (receipt, None):
        with pytest.raises(TimeoutError, match="no worker is alive"):
            idle.wait(waited_for, timeout=0.05)


def test_a_client_never_starts_a_server():
    with pytest.raises(Unavailable, match="RECSTORE_URL"):
        Client()


def test_the_client_loads_no_numerical_library():
    check = "import sys, recstore; print({'numpy', 'scipy', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("fields", "record"),
    [
        ({"event_type": "purchase", "timestamp": "2020-01-01"}, ("purchase", None, 1577836800)),
        ({"type": "cart", "event_type": "x", "time": 5, "timestamp": "?"}, ("cart", None, 5)),
        ({"type": "", "event_type": "cart", "time": "", "timestamp": 5}, ("cart", None, 5)),
        ({"rating": 4, "time": 5}, ("rating", 4, 5)),
        ({"rating": 4, "event_type": "review", "time": 5}, ("review", 4, 5)),
        ({"rating": 4, "value": 2, "time": 5}, ("view", 2, 5)),
    ],
)
def test_other_names_for_type_time_and_rating(store, fields, record):
    store.xadd(user="by-xadd", item="A", **fields)
    store.wait(store.push_many([{"user": "by-python", "item": "A", **fields}]))
    assert rows(store.history("by-xadd")) == rows(store.history("by-python")) == [("A", *record, 1)]


def test_a_removal_takes_the_other_names_too(store):
    store.push_many({"user": "u", "item": "A", "type": kind, "time": 5} for kind in ("a", "b"))
    store.xadd(op="remove", user="u", item="A", event_type="b", timestamp=4)
    store.wait(store.xadd(op="remove", user="u", item="A", event_type="a", rating="?"))
    assert [record.type for record in store.history("u")] == ["b"]
