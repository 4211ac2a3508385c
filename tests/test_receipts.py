"""`wait` confirms only what Redis has, and what a failover will keep."""

import signal
import threading
from itertools import count

import pytest
import redis

from recstore import Client, InvalidInput, Unavailable, WaitTimeout, WriteLost
from scripts.harness import Watched, eventually, free_port
from tests.conftest import Store, assert_verified, events, items
from tests.interfaces import Awaited


@pytest.mark.parametrize("was_applied", [True, False])
@pytest.mark.parametrize("ids", ["by the clock", "ahead", "just set ahead"])
def test_a_write_that_redis_lost_is_reported(start, was_applied, ids):
    server = start.server()
    store = Store(server, "default")
    first_id = f"{2**62}-0" if ids == "ahead" else "*"
    kept = server.redis.xadd(store.keys.events, {"user": "u", "item": "A"}, first_id)
    store.stand_in()
    if ids == "just set ahead":
        server.redis.execute_command("XSETID", store.keys.events, f"{2**62}-0")
    server.redis.save()
    lost = store.forget_user("u")
    if was_applied:
        store.stand_in()
        store.wait(lost)
    server.stop(signal.SIGKILL)
    server.start()
    with pytest.raises(WriteLost):
        store.wait(lost)
    later = store.push("v", "B")
    store.stand_in()
    with pytest.raises(WriteLost, match="Send it again"):
        store.wait(lost)
    store.wait(kept)
    store.wait(later)


def test_a_write_that_was_trimmed_is_reported_among_its_neighbours(idle):
    receipts = [idle.xadd(user="u", item=n) for n in range(100)]
    idle.redis.xdel(idle.keys.events, *receipts[::7])
    idle.stand_in()
    for n, receipt in enumerate(receipts):
        if n % 7:
            idle.wait(receipt)
        else:
            with pytest.raises(WriteLost):
                idle.wait(receipt)


def test_the_log_is_bounded_and_older_receipts_still_pass(idle, monkeypatch):
    monkeypatch.setattr("recstore.store.formats.receipts.KEPT", 5)
    monkeypatch.setattr("recstore.store.formats.receipts._IDS_PER_LINE", 1)
    first, *_ = [idle.xadd(user="u", item="A") for _ in range(500)]
    idle.stand_in()
    assert idle.redis.xlen(idle.keys.receipts) < 200
    idle.wait(first)


@pytest.mark.parametrize("receipt", ["", "soon", "1-2-3", f"{2**64}-0", b"\xff"])
def test_what_is_no_receipt_is_refused(idle, receipt):
    with pytest.raises(InvalidInput, match="not a receipt"):
        idle.wait(receipt)


def test_a_replica_that_is_behind_reports_no_loss(start):
    store, replica = Store(start.server(), "default"), start.server()
    replica.redis.replicaof("127.0.0.1", free_port())
    with pytest.raises(WaitTimeout):
        Client(replica.url).wait(store.push("u", "A"), timeout=0.1)


@pytest.fixture
def watched(start, tmp_path):
    return start.enter_context(Watched(tmp_path / "watched", sentinels=3))


def test_a_planned_failover_loses_no_confirmed_write(start, watched):
    """It is ordered on the last Sentinel, of which the others hear only afterwards."""
    sentinels = redis.Sentinel([("127.0.0.1", each.port) for each in watched.sentinels])
    clients = [Client(watched.url), Client(sentinels.master_for("main", decode_responses=True))]
    start.worker(watched.url).await_log("ready")
    confirmed, numbers, done = [], count(), threading.Event()

    def keep_writing(client, by_receipt):
        while not done.is_set():
            try:
                receipt = client.push(user := next(numbers), "A")
                client.wait(receipt if by_receipt else None)
                confirmed.append(user)
            except (WriteLost, Unavailable):
                pass

    writers = [
        threading.Thread(target=keep_writing, args=(client, by_receipt))
        for client in clients
        for by_receipt in (True, False)
    ]
    awaited = start.enter_context(Awaited(watched.url))
    writers.append(threading.Thread(target=keep_writing, args=(awaited, True)))
    for writer in writers:
        writer.start()
    try:
        eventually(lambda: len(confirmed) > 50)
        old = watched.primary
        watched.sentinels[-1].redis.sentinel_failover("main")
        eventually(lambda: watched.primary is not old)
        so_far = len(confirmed)
        eventually(lambda: len(confirmed) > so_far + 50)
    finally:
        done.set()
        for writer in writers:
            writer.join()
    survivor = Client(watched.primary.url)
    assert [user for user in confirmed if not survivor.history(user)] == []
    assert_verified(survivor)


def test_a_write_is_confirmed_only_once_the_replica_has_it(start, tmp_path):
    watched = start.enter_context(Watched(tmp_path / "watched"))
    client, (primary, replica) = Client(watched.url), watched.servers
    start.worker(watched.url).await_log("ready")
    client.wait(client.push_many(events("u1:A,B")))
    from_replica = Client(replica.url)
    assert items(from_replica.similar("A")) == ["B"]

    replica.redis.client_pause(60_000, all=False)  # it still answers Sentinel, but applies nothing
    receipt = client.push("u2", "A")
    Client(primary.url).wait()  # else the timeout could be put down to the worker
    awaited = start.enter_context(Awaited(watched.url))
    for each in (client, awaited):
        with pytest.raises(WaitTimeout, match="a replica is behind"):
            each.wait(receipt, timeout=0.1)
    replica.redis.client_unpause()
    client.wait(receipt)
    primary.stop(signal.SIGKILL)
    eventually(lambda: watched.primary is replica)
    client.wait(client.push("u2", "C"))
    awaited.wait(awaited.push("u3", "D"))
    assert items(client.similar("A")) == items(awaited.similar("A")) == ["B", "C"]
    assert_verified(client)


def test_under_sentinel_a_plain_wait_answers_for_the_threads_last_write(start, tmp_path):
    watched = start.enter_context(Watched(tmp_path / "watched"))
    client, direct = Client(watched.url), Store(watched.primary, "default")
    lost = client.push("u", "A")
    with pytest.raises(WaitTimeout):
        client.wait(timeout=0)
    direct.redis.xdel(direct.keys.events, lost)
    with pytest.raises(WriteLost):
        client.wait()
    kept = client.push("u", "B")
    direct.stand_in()
    client.wait(kept)
    direct.empty()
    client.wait()
