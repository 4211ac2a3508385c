"""Removals are exact, and what is removed stays away."""

import time
from pathlib import Path

import pytest

from recstore import InvalidInput
from tests.conftest import assert_verified, everything_in, items, status_of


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
    report = status_of(store)
    assert (report["users"], report["tombstones"], len(report["recent_rejects"])) == (1, 1, 1)
    assert_verified(store)


def test_forgetting_a_short_id_spares_other_dead_letters(store):
    store.xadd(user="al")
    store.xadd(user="alice")
    store.wait(store.forget_user("al"))
    assert [each["event"] for each in status_of(store)["recent_rejects"]] == [{"user": "alice"}]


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


@pytest.mark.parametrize(
    "fields",
    [
        {"zoë@example.com": "A"},
        {"data": '{"user": "zo\\u00eb@example.com"}'},
        {"page": "/profile?id=zo%C3%AB%40example.com"},
        {"form": "name=Zo%C3%AB&id=zo%C3%AB%40example.com"},
        {"recstore:events": '[{"zoë@example.com": ["zoë@example.com"]}]'},
    ],
)
def test_a_forgotten_id_leaves_a_dead_letter_wherever_it_stands(store, fields):
    store.wait(store.xadd(**fields))
    assert b"example.com" in everything_in(store.redis)
    store.wait(store.forget_user("zoë@example.com"))
    assert b"example.com" not in everything_in(store.redis)
    assert store.status()["recent_rejects"] == []


def test_a_refused_instruction_quotes_nothing(store):
    changes = '{"name": "configure", "changes": {"someone@example.com": 1}}'
    with pytest.raises(InvalidInput, match="not valid"):
        store.wait(store.xadd(**{"recstore:command": changes}))
    assert b"example.com" not in everything_in(store.redis)
