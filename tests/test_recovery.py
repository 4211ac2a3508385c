"""A worker that takes over writes only what differs, and live events go first."""

import pytest

from recstore_worker.loop import Loop
from tests.conftest import Store, assert_verified, everything_in, items
from tests.generated import crowd
from tests.test_promise import work_until_a_crash


@pytest.fixture
def loaded(start):
    store = Store(start.server(), "default")
    store.push_many(crowd(0, 30_000, 3000, 2000, is_plain=True))
    store.stand_in()
    return store


def bytes_received(store):
    return store.redis.info()["total_net_input_bytes"]


def turn_until(loop, condition):
    for _ in range(10_000):
        if condition():
            return
        loop.turn(0.05)
    raise AssertionError("it never came about")


def test_a_takeover_in_the_middle_of_a_round_rewrites_few_lists(loaded):
    whole = sum(
        loaded.redis.memory_usage(key, samples=0) for key in (loaded.keys.similar, loaded.keys.recs)
    )
    with Loop(loaded.server.url, ["default"]) as loop:
        loaded.push("u1", "i1999")
        turn_until(loop, lambda: not loaded.stream.state().pending)
    assert not loaded.stream.state().settled
    receipt, before = loaded.push("newcomer", "i1998"), bytes_received(loaded)
    with Loop(loaded.server.url, ["default"]) as loop:
        loop.turn(0)
        loaded.wait(receipt, timeout=0)
        assert not loaded.stream.state().is_fresh
        turn_until(loop, lambda: loaded.stream.state().is_fresh)
    assert bytes_received(loaded) - before < whole / 10
    assert_verified(loaded)


@pytest.mark.parametrize("calls", range(1, 14, 2))
@pytest.mark.parametrize("most_owed", [0, 5000])
def test_visible_means_visible_after_a_crash(idle, monkeypatch, calls, most_owed):
    monkeypatch.setattr("recstore_worker.commit._MOST_OWED", most_owed)
    idle.configure({"scorer": "users"}, preset="cosine")
    idle.push_many({"user": user, "item": item} for user, item in ("aA", "aB", "bB", "bC"))
    idle.push("private-id", "A")
    idle.stand_in()
    idle.forget_user("private-id")
    receipt = idle.push("c", "C")
    work_until_a_crash(idle, calls)
    with Loop(idle.server.url, [idle.keys.namespace]) as loop:
        turn_until(loop, lambda: str(idle.stream.state().visible) == receipt)
    assert b"private-id" not in everything_in(idle.redis)
    assert items(idle.recommend("c", fallback=False)) == ["B"]
    assert idle.similar("C")[0].score == 0.5


def test_a_takeover_mends_whatever_it_finds(loaded):
    redis, keys = loaded.redis, loaded.keys
    redis.hset(keys.similar, mapping={"i1": "garbage", "ghost": "{}", b"\xff": "{}"})
    redis.hset(keys.recs, "u1", '{"items":["nobody"],"scores":[1]}')
    redis.hset(keys.counters, "i2", "\0")
    redis.hset(keys.next, "i5", "{}")
    redis.hdel(keys.next_counters, "i6")
    redis.hset(keys.norms, mapping={"i3": -1, "i4": bytes(40)})
    redis.hdel(keys.recs, "u2")
    redis.hset(keys.similar_users, "u3", "{}")
    redis.zpopmax(keys.ranking)
    redis.hset(keys.state, "settled", 0)
    loaded.cli("wait")
    assert_verified(loaded)
