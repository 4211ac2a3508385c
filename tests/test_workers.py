"""Real worker processes through takeovers, outages and limits."""

import pickle
import shutil
import signal
import subprocess
import sys
import threading
import time
import zlib
from pathlib import Path

import pytest
from redis import Redis
from rq import Callback, Queue, Worker
from rq.serializers import JSONSerializer

from recstore import Client, Incompatible, StoreFull
from recstore.operations.status import status
from scripts.faults.trial import FAULTS, Trial
from scripts.harness import eventually
from tests.conftest import Store, assert_verified, events, items


def test_one_of_each_fault_loses_nothing(tmp_path):
    trial = Trial(tmp_path, seed=1, workers=2)
    assert trial.run(FAULTS) == []
    assert trial.injected.total() == len(FAULTS)


def test_the_fault_test_fails_without_the_fence(tmp_path):
    """A paused worker does no harm if it happens to notice the lost lease before it writes."""
    trials = (Trial(tmp_path / str(seed), seed, workers=2, fenced=False) for seed in range(8))
    assert any(trial.run(["pause"]) for trial in trials)


def test_a_standby_takes_over_and_stops_cleanly(start):
    server = start.server()
    store, first = Store(server, "default"), start.worker(server.url)
    store.load("u1:A,B")
    second = start.worker(server.url)
    eventually(lambda: len(Worker.all(server.redis)) == 2)
    info = [sys.executable, "-m", "rq.cli", "info", "--url", server.url]
    assert "2 workers" in subprocess.check_output(info, text=True)
    first.stop(signal.SIGKILL)
    store.wait(store.push("u2", "A"), timeout=10)
    assert items(store.recommend("u2")) == ["B"]
    assert second.stop() == 0
    assert store.stream.state().holder is None
    assert not server.redis.keys(f"rq:*-{second.child.pid}-*")


def test_redis_coming_back_older_or_empty_never_leaves_stale_lists(start):
    server = start.server()
    store, worker = Store(server, "default"), start.worker(server.url)
    store.load("u1:A,B")
    server.redis.save()
    store.load("u2:A,LOST")
    server.stop(signal.SIGKILL)
    server.start()
    store.load("u3:A,C")
    assert items(store.similar("A")) == ["B", "C"]
    server.stop(signal.SIGKILL)
    (server.folder / "dump.rdb").unlink()
    server.start()
    store.load("u4:A,D")
    assert items(store.similar("A")) == ["D"]
    assert_verified(store)
    eventually(lambda: Worker.all(server.redis))
    assert "Traceback" not in worker.log.read_text()


def test_sentinel_failover(start, tmp_path):
    primary = start.server("--repl-diskless-sync-delay", "0")
    replica = start.server("--replicaof", "127.0.0.1", str(primary.port))
    eventually(lambda: replica.redis.info("replication")["master_link_status"] == "up")
    (config := tmp_path / "sentinel.conf").write_text(
        f"sentinel monitor main 127.0.0.1 {primary.port} 1\n"
        "sentinel down-after-milliseconds main 500\nsentinel failover-timeout main 2000\n"
    )
    sentinel = start.server(str(config), "--sentinel")
    url = f"redis+sentinel://127.0.0.1:{sentinel.port}/main"
    client, _ = Client(url), start.worker(url)
    client.push_many(events("u1:A,B"))
    client.wait(timeout=90)
    from_replica = Client(replica.url)
    eventually(lambda: items(from_replica.recommend("stranger")) == ["A", "B"])
    assert items(from_replica.similar("A")) == ["B"]
    eventually(lambda: sentinel.redis.sentinel_slaves("main"))
    primary.stop(signal.SIGKILL)
    eventually(lambda: sentinel.redis.sentinel_master("main")["port"] == replica.port)
    client.wait(client.push_many(events("u2:A,C")))
    assert items(client.similar("A")) == ["B", "C"]
    assert_verified(client)


def test_namespaces_spread_over_workers_and_move_when_one_dies(start):
    server = start.server()
    stores = [Store(server, name) for name in "abcd"]

    def held_by(worker):
        return sum(worker.holds(store.stream.state().holder) for store in stores)

    first = start.worker(server.url, "a,b,c,d")
    eventually(lambda: held_by(first) == 4)
    second = start.worker(server.url, "a,b,c,d")
    eventually(lambda: held_by(first) == held_by(second) == 2)
    for store in stores:
        store.load("u1:A,B")
    first.stop(signal.SIGKILL)
    for store in stores:
        store.load("u2:A")
        assert items(store.recommend("u2", fallback=False)) == ["B"]


class Bomb:
    def __reduce__(self):
        return Path.touch, (Path("unpickled").resolve(),)


def test_foreign_jobs_are_refused_and_nothing_is_unpickled(store):
    (worker,) = eventually(lambda: Worker.all(store.redis))
    queue = Queue(worker.queue_names()[0], store.redis, serializer=JSONSerializer)
    ran = str(Path("ran").resolve())
    foreign = queue.enqueue("os.mkdir", ran, on_failure=Callback("os._exit"))
    ours = queue.enqueue("recstore_worker.jobs.refresh", on_success=Callback("builtins.print"))
    pickled = queue.create_job("os.getpid")
    pickled.save()
    store.redis.hset(pickled.key, "data", zlib.compress(pickle.dumps(Bomb())))
    queue.push_job_id(pickled.id)
    eventually(lambda: foreign.is_failed and pickled.is_failed and ours.is_finished)
    store.load("u:A")
    assert not Path("ran").exists()
    assert not Path("unpickled").exists()


def test_keys_and_memory_level_off(start):
    server = start.server()
    store, _ = Store(server, "default"), start.worker(server.url)
    same = [{"user": n % 37, "item": n % 23} for n in range(300)]

    def size_after(rounds):
        for _ in range(rounds):
            store.wait(store.push_many(same), timeout=90)
        store.wait()
        keys = server.redis.keys()
        return len(keys), sum(server.redis.memory_usage(key, samples=0) or 0 for key in keys)

    (keys, memory), (later_keys, later_memory) = size_after(10), size_after(100)
    assert later_keys <= keys + 4  # the records of a job that happens to be running
    assert later_memory < 1.2 * memory


def test_a_hub_item_never_stalls_other_clients(start):
    """Counts Redis's own time in each call, which a busy test machine does not inflate much."""
    server = start.server("--slowlog-log-slower-than", "100000")
    store, _ = Store(server, "default"), start.worker(server.url)
    pings, done = [], threading.Event()

    def ping():
        with Redis.from_url(server.url) as other:
            while not done.wait(0.005):
                pings.append(other.ping())

    pinger = threading.Thread(target=ping)
    pinger.start()
    rows = "".join(f"u{n},hub\nu{n},i{n % 50_000}\n" for n in range(100_000))
    Path("hub.csv").write_text("user,item\n" + rows)
    store.cli("replay", "hub.csv")
    store.wait(store.push("u1", "hub", value=100), timeout=60)
    assert store.similar("i7")[0].score == pytest.approx(2 / (2 * 109_999) ** 0.5, rel=0.002)
    store.delete_item("hub")
    store.wait(timeout=60)
    assert pinger.is_alive()
    done.set()
    assert (store.redis.hlen(store.keys.similar), store.stream.state().items) == (0, 50_000)
    assert pings
    assert server.redis.slowlog_get() == []


def test_a_full_backlog_refuses_pushes_and_drops_nothing(idle):
    idle.configure({"max_backlog": 5})
    idle.stand_in()
    idle.push_many(events("u:A,B,C,D"))
    idle.push("u", "E")
    with pytest.raises(StoreFull, match="more than 5 events"):
        idle.push("u", "F")
    assert idle.stream.state().pending == 5
    idle.stand_in()
    idle.push("u", "F")
    assert (len(idle.history("u")), idle.stream.state().pending) == (5, 1)


def test_entries_that_someone_trimmed_are_reported(idle):
    for event in events("u:A,B,C"):
        idle.xadd(**event)
    idle.redis.xtrim(idle.keys.events, 1, approximate=False)
    idle.stand_in()
    assert (status(idle.stream)["lost"], items(idle.history("u"))) == (2, ["C"])


def test_an_eviction_policy_is_refused_with_the_fix(start):
    server = start.server("--maxmemory-policy", "allkeys-lru")
    assert "noeviction" in Store(server, "default").cli("worker", status=1).stderr


def test_a_newer_format_is_refused(idle):
    idle.redis.hset(idle.keys.state, "format", 2)
    for call in (lambda: idle.push("u", "A"), lambda: idle.recommend("u"), idle.popular, idle.wait):
        with pytest.raises(Incompatible, match="format 2"):
            call()
    assert "upgrade recstore" in idle.cli("worker", status=1).stderr


def test_a_store_of_format_1_opens_whole(start):
    """Never regenerate the fixture: it stands for data that users already have."""
    server = start.server()
    server.stop()
    shutil.copy(Path(__file__).parent / "fixtures" / "format-1.rdb", server.folder / "dump.rdb")
    server.start()
    store = Store(server, "default")
    assert items(store.similar("A")) == ["B", "日本"]
    assert store.history("u1") == [("B", "purchase", 2.5, 20.0), ("A", "view", None, None)]
    store.push("forgotten", "A", time=5)
    store.stand_in()
    report = status(store.stream)
    assert [report[name] for name in ("users", "rejected", "tombstones")] == [4, 1, 1]
    assert store.settings().neighbours == 5
    assert store.recommend("queued", 1, tags=["fruit"])[0].title == "Banana"
    assert_verified(store)


def test_verify_works_under_live_traffic(store):
    done = threading.Event()

    def keep_pushing():
        while not done.wait(0.001):
            store.push(time.time_ns() % 97, time.time_ns() % 89)

    pusher = threading.Thread(target=keep_pushing)
    pusher.start()
    try:
        assert store.json("verify")["ok"]
    finally:
        done.set()
        pusher.join()
    store.wait()
