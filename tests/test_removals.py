"""Removals are exact, and what is removed stays away."""

import time
from pathlib import Path

import pytest

from recstore.operations.status import status
from scripts.harness import eventually
from tests.conftest import assert_verified, events, items


def everything_in(redis):
    redis.config_set("rdbcompression", "no")
    return b"".join(key + (redis.dump(key) or b"") for key in redis.scan_iter())


def test_a_removal_gives_the_lists_of_never_having_happened(store, other_store):
    for each, spec in ((store, "u1:A,B; u2:A,B"), (other_store, "u1:A; u2:A,B")):
        each.load(spec)
    store.remove("u1", "B")
    assert store.lists() == other_store.lists()


def test_a_removal_of_one_type_leaves_the_others(store):
    store.push("u", "A", type="cart")
    store.push("u", "A")
    store.wait(store.remove("u", "A", type="Cart"))
    assert [record.type for record in store.history("u")] == ["view"]


def test_replaying_an_old_file_brings_no_deleted_item_back(store):
    Path("old.csv").write_text("user,item\nu1,A\nu1,banana\n")
    store.cli("replay", "old.csv")
    store.set_item("banana", title="A banana")
    store.cli("delete-item", "banana")
    assert store.json("replay", "old.csv")["covered"] == 1
    assert b"banana" not in everything_in(store.redis)
    store.load("u1:banana")
    assert items(store.similar("A")) == ["banana"]


def test_the_next_best_takes_a_removed_neighbours_place(store):
    store.configure({"neighbours": 1})
    store.load("u1:A,B; u2:A,B; u3:A,C")
    store.remove("u1", "B")
    store.wait(store.remove("u2", "B"))
    assert items(store.similar("A")) == ["C"]


@pytest.mark.parametrize("scorer", ["sum", "users"])
def test_nothing_is_left_of_a_forgotten_user(store, scorer):
    store.configure({"scorer": scorer})
    store.push("private-id", "A", time=time.time() + 3600)
    store.load("private-id:B,D; u2:A,B,C")
    store.remove("private-id", "D")
    store.xadd(user="private-id", value="no item")
    store.xadd(user="someone-else")
    store.wait()
    assert b"private-id" in everything_in(store.redis)
    store.wait(store.forget_user("private-id"))
    assert b"private-id" not in everything_in(store.redis)
    report = status(store.stream)
    assert (report["users"], report["tombstones"], len(report["recent_rejects"])) == (1, 1, 1)
    assert_verified(store)


def test_forgetting_a_short_id_spares_other_dead_letters(store):
    store.xadd(user="al")
    store.xadd(user="alice")
    store.wait(store.forget_user("al"))
    assert [each["event"] for each in status(store.stream)["recent_rejects"]] == [{"user": "alice"}]


def test_a_removal_covers_its_own_time_and_no_later(store):
    store.forget_user("u", time=20)
    store.wait(store.push_many({"user": "u", "item": str(at), "time": at} for at in (19, 20, 21)))
    assert items(store.history("u")) == ["21"]


@pytest.mark.parametrize("order", ["ABCx", "xCBA", "CxAB", "BCAx"])
def test_an_older_like_counts_again_when_a_newer_one_goes(store, order):
    store.configure({"max_history": 2})
    for step in order:
        if step == "x":
            store.wait(store.remove("u1", "C", time=4))
        else:
            store.wait(store.push("u1", step, time=" ABC".index(step)))
    assert (items(store.similar("A")), store.similar("C")) == (["B"], [])


def test_retention_drops_old_records_for_good_and_spares_untimed_rows(store):
    Path("untimed.csv").write_text("user,item\nu,untimed\n")
    store.cli("replay", "untimed.csv")
    old = {"user": "u", "item": "old", "time": time.time() - 2 * 86400}
    store.push_many([old, *events("u:new")])
    store.push("u", "expiring", time=time.time() - 86400 + 2)
    store.wait(store.configure({"retention_days": 1}))
    assert "old" not in items(store.history("u"))
    eventually(lambda: items(store.history("u")) == ["new", "untimed"])
    store.configure({"retention_days": None})
    store.wait(store.push(**old))
    assert items(store.history("u")) == ["new", "untimed"]
    assert store.stream.state().tombstones == 0
    assert_verified(store)


def test_a_visitor_joins_the_account(store):
    store.load("v:A; u1:B; u2:A,B")
    (visit,) = store.history("v")
    assert items(store.recommend("u1")) == ["A"]
    store.wait(store.merge_user("v", "u1"))
    assert (store.recommend("u1"), store.history("v")) == ([], [])
    assert visit in store.history("u1")
    assert_verified(store)
