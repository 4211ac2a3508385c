"""No entry, no id, no clock and no setting can stop a namespace."""

import sys
import time

import numpy as np
import pytest

from recstore import InvalidInput, Unavailable
from recstore.operations.holding import _holding
from recstore.store.formats.chunks import pack_chunk
from recstore.store.formats.entries import Instruction
from recstore.store.scripts import HOLD
from recstore_worker.loop import Loop
from scripts.harness import SteppedClock, eventually
from tests.conftest import Store, assert_verified, items
from tests.generated import as_rows

LARGEST = 2**64 - 1


@pytest.mark.parametrize(
    "entry_id",
    [
        f"{time.time_ns() // 1000}-0",
        f"{time.time_ns()}-0",
        f"{2**63}-0",
        f"{time.time_ns()}-{LARGEST}",
        f"{LARGEST}-0",
        f"{LARGEST}-{LARGEST}",
    ],
    ids=["microseconds", "nanoseconds", "2**63", "last minor", "last major", "the very last"],
)
def test_an_odd_id_is_no_clock(store, entry_id):
    store.configure({"retention_days": 90})
    first = store.push("u", "A")
    store.wait(store.redis.xadd(store.keys.events, {"user": "u", "item": "B"}, entry_id))
    store.wait(store.xadd(user="u", item="C"))
    store.wait(store.push("u", "D"))
    store.wait(first)
    assert store.json("verify")["ok"]
    assert items(store.history("u")) == ["D", "C", "B", "A"]
    assert [each.time for each in store.history("u")] == [pytest.approx(time.time(), abs=120)] * 4
    assert store.json("export", "events", "out.csv")["rows"] == 4


@pytest.mark.parametrize("entry_id", ["0-1", "1700000000-0"])
def test_a_small_id_is_no_clock_either(idle, entry_id):
    idle.redis.xadd(idle.keys.events, {"user": "u", "item": "A"}, entry_id)
    idle.stand_in()
    idle.wait(entry_id)
    assert idle.history("u")[0].time == pytest.approx(time.time(), abs=120)


def test_a_stream_that_is_replaced_by_one_with_smaller_ids(store):
    store.wait(store.redis.xadd(store.keys.events, {"user": "u", "item": "A"}, f"{2**63}-0"))
    store.redis.delete(store.keys.events)
    store.wait(store.push("u", "B"))
    assert items(store.history("u")) == ["B", "A"]
    assert_verified(store)


@pytest.mark.parametrize("has_worker", [True, False])
def test_ids_that_are_ahead_do_not_carry_a_removal_into_the_future(store, idle, has_worker):
    store = store if has_worker else idle
    store.push("u", "A")
    store.redis.execute_command(
        "XSETID", store.keys.events, f"{int(1000 * time.time()) + 60_000}-0"
    )
    store.remove("u", "A")
    time.sleep(0.05)
    store.push("u", "A", type="cart", time=time.time() - 0.01)
    store.wait() if has_worker else store.stand_in()
    assert [record.type for record in store.history("u")] == ["cart"]


def test_redis_clock_steps_back(start, tmp_path):
    if not (clock := SteppedClock.if_available(tmp_path)):
        pytest.skip("libfaketime is not installed, or this Redis cannot run with it")
    clock.set(3600)
    server = start.server(env=clock.env)
    store, doomed = Store(server, "default"), start.worker(server.url)
    store.push("u", "rated", value=5)
    store.load("u:removed,again")
    doomed.stop(9)
    clock.set(0)
    eventually(lambda: store.stream.state().now < 1000 * (time.time() + 5))
    store.push("u", "rated", value=1)
    store.remove("u", "removed")
    store.remove("u", "again")
    time.sleep(0.05)
    receipt = store.push("u", "again", time=time.time() - 0.01)
    start.worker(server.url)
    store.wait(receipt)
    assert sorted((record.item, record.value) for record in store.history("u")) == [
        ("again", None),
        ("rated", 1),
    ]


@pytest.mark.parametrize("depth", [300, 1010, 5000])
@pytest.mark.parametrize(
    "shape", ['[{"user":"u","item":%s}]', "%s", '{"name":"expire","changes":%s}']
)
@pytest.mark.parametrize("field", ["recstore:events", "recstore:command"])
def test_deep_nesting_is_a_dead_letter(store, field, shape, depth):
    store.xadd(**{field: shape % ("[" * depth + "]" * depth)})
    store.load("u:A")
    assert (store.status()["rejected"], items(store.history("u"))) == (1, ["A"])


def test_a_chunk_with_a_time_before_the_year_1_is_a_dead_letter(store):
    chunk = bytearray(pack_chunk(as_rows([("u", "A", "view", None, 5)])))
    chunk[16:24] = np.int64(-(2**61)).tobytes()
    store.wait(store.xadd(**{"recstore:last-chunk": bytes(chunk)}))
    assert (store.status()["rejected"], store.history("u")) == (1, [])


# What a worker with too little memory does, at a size that a test can afford.
SHORT_OF_MEMORY = """
import os
from recstore.cli import main
from recstore.model.sources import Source
build = Source.build
def build_or_fail(self, *arguments):
    if self.rows.published > 100:
        %s
    build(self, *arguments)
Source.build = build_or_fail
main()
"""


def short_of_memory(how):
    return {"program": (sys.executable, "-c", SHORT_OF_MEMORY % how)}


def test_settings_that_cannot_be_built_are_refused_and_the_old_ones_stay(start):
    server = start.server()
    store = Store(server, "default")
    start.worker(server.url, **short_of_memory("raise MemoryError"))
    store.load("u1:A,B")
    receipt = store.configure({"neighbours": 500})
    store.load("u2:A")
    with pytest.raises(InvalidInput, match=r"old ones stay: .* out of memory"):
        store.wait(receipt)
    assert "out of memory" in store.cli("config", "set", "neighbours=400", status=2).stderr
    assert (store.settings().neighbours, store.status()["rejected"]) == (30, 2)
    assert items(store.recommend("u2")) == ["B"]
    assert_verified(store)


def test_settings_that_kill_each_worker_are_refused_after_three(start):
    server = start.server()
    store = Store(server, "default")
    store.push("u", "A")
    store.stand_in()
    receipt = store.configure({"neighbours": 500})
    for _ in range(3):
        assert start.worker(server.url, **short_of_memory("os._exit(9)")).child.wait(60) == 9
        server.redis.hdel(store.keys.state, "holder")  # spares the wait for the lease
    start.worker(server.url, **short_of_memory("os._exit(9)"))
    with pytest.raises(InvalidInput, match="a worker stopped each time"):
        store.wait(receipt)
    store.load("u:B")


def test_stored_settings_that_no_longer_fit_can_be_changed(start):
    server = start.server()
    store = Store(server, "default")
    store.configure({"neighbours": 500})
    store.push("u", "A")
    store.stand_in()
    for n in range(100):
        store.push("u", n)
    receipt = store.configure({"neighbours": 30})
    start.worker(server.url, **short_of_memory("os._exit(9)"))
    store.wait(receipt)
    assert (store.settings().neighbours, len(store.similar("A", 100))) == (30, 30)
    assert_verified(store)


def test_settings_whose_lists_would_not_fit_in_redis_are_refused(start):
    server = start.server()
    store = Store(server, "default")
    store.push_many({"user": "u", "item": n} for n in range(600))
    store.stand_in()
    server.redis.config_set("maxmemory", server.redis.info()["used_memory"] + 2**21)
    assert "MB free" in store.cli("config", "set", "neighbours=500", status=2).stderr
    store.cli("config", "set", "neighbours=35")
    assert_verified(store)


def test_losing_redis_while_building_is_not_held_against_the_settings(idle, monkeypatch):
    def lose_redis(*_):
        raise Unavailable("cannot reach Redis")

    receipt = idle.configure({"neighbours": 5})
    monkeypatch.setattr("recstore_worker.loop._RETRY_SECONDS", 0)
    with Loop(idle.server.url, [idle.keys.namespace], is_eager=True) as loop:
        with monkeypatch.context() as patch:
            patch.setattr("recstore_worker.reconfigure.free_bytes", lose_redis)
            for _ in range(4):
                with pytest.raises(Unavailable):
                    loop.turn(0)
        loop.turn(0)
    idle.wait(receipt, timeout=0)


def test_a_reader_that_is_killed_leaves_no_hold_for_the_next_to_keep_up(store):
    store.stream.connection.call(*HOLD([store.keys.state], "killed", 500))
    store.wait(store.stream.instruct(Instruction(name="hold", reader="killed")))
    with _holding(store.stream, store.wait):
        receipt = store.push("u", "A")
        with pytest.raises(TimeoutError):
            store.wait(receipt, timeout=0.3)
    store.wait(receipt)
