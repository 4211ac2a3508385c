"""Real worker processes through takeovers, outages and limits."""

import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from redis import Redis
from rq import Worker

from recstore import Client, Incompatible, StoreFull
from recstore.domain.records import MAX_REPEATS
from recstore_worker.health import summary_of
from scripts.harness import eventually
from tests.conftest import Store, assert_verified, events, items, status_of
from tests.web import Web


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

    (keys, memory), (later_keys, later_memory) = size_after(MAX_REPEATS), size_after(100)
    assert later_keys <= keys + 4  # the records of a job that happens to be running
    assert later_memory < 1.2 * memory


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
    assert (status_of(idle)["lost"], items(idle.history("u"))) == (2, ["C"])


def test_an_eviction_policy_is_refused_with_the_fix(start):
    server = start.server("--maxmemory-policy", "allkeys-lru")
    assert "noeviction" in Store(server, "default").cli("worker", status=1).stderr


def test_a_newer_format_is_refused(idle):
    idle.redis.hset(idle.keys.state, "format", 3)
    for call in (lambda: idle.push("u", "A"), lambda: idle.recommend("u"), idle.popular, idle.wait):
        with pytest.raises(Incompatible, match="format 3"):
            call()
    assert "upgrade recstore" in idle.cli("worker", status=1).stderr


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


def test_a_worker_that_stops_calls_a_standby_at_once(start):
    server = start.server()
    store, first = Store(server, "default"), start.worker(server.url)
    store.load("u1:A,B")
    second = start.worker(server.url)
    eventually(lambda: len(Worker.all(server.redis)) == 2)
    assert first.stop() == 0
    eventually(lambda: [each.successful_job_count for each in Worker.all(server.redis)] == [1])
    assert second.holds(store.stream.state().holder)


@pytest.mark.parametrize("denied", ["xread", "xtrim", "xadd", "hscan"])
def test_a_holder_that_fails_at_every_turn_gives_way_and_says_why(start, tmp_path, denied):
    server = start.server("--user", "lame", "on", ">secret", "~*", "+@all", f"-{denied}")
    store = Store(server, "default")
    receipt = store.push_many(events("u1:A,B; u2:A"))
    lame = start.worker(server.url.replace("//", "//lame:secret@"))
    (shown,) = eventually(lambda: [w for w in store.status()["workers"] if "error" in w])
    eventually(lambda: not store.status()["workers"][0]["active"])
    assert "Redis refused a command" in shown["error"]
    with Web(server.url, tmp_path) as web:
        health = web.get("/health")
        assert (health["status"], health["errors"]) == ("failing", [shown["error"]])
        assert "recstore_workers_failing 1.0" in web.get("/metrics")
    with pytest.raises(TimeoutError, match="the worker is failing: Redis refused"):
        store.wait(receipt, timeout=0)
    healthy = start.worker(server.url)
    store.wait(receipt)
    assert healthy.holds(store.stream.state().holder)
    assert (lame.child.poll(), items(store.recommend("u2"))) == (None, ["B"])
    assert "last error: Redis refused" in store.cli("status").stdout


HANGING = """
import threading
from recstore.cli import main
from recstore_worker import health, ingest
health._LEAST_PATIENCE_SECONDS = 1
health.Health.pulse = lambda self, is_idle=False: None
ingest.Ingest.apply = lambda *_: threading.Event().wait()
main()
"""


def test_a_holder_that_hangs_gives_way(start):
    server = start.server()
    store = Store(server, "default")
    receipt = store.push("u", "A")
    start.worker(server.url, program=(sys.executable, "-c", HANGING)).await_log("ready")
    eventually(lambda: "no progress" in store.status()["workers"][0].get("error", ""))
    start.worker(server.url)
    store.wait(receipt)


def test_an_unforeseen_error_is_shown_without_its_text():
    try:
        {}["someone@example.com"]
    except KeyError as error:
        assert re.fullmatch(r"KeyError in test_workers.py:\d+; [\w' ]+", summary_of(error))


def test_a_namespace_with_a_broken_key_leaves_the_others_alone(start):
    server = start.server()
    broken, sound = Store(server, "a"), Store(server, "b")
    start.worker(server.url, "a,b").await_log("ready", times=2)
    server.redis.set(broken.keys.events, "not a stream")
    for spec in ("u1:A,B", "u2:A"):
        sound.load(spec)
    assert items(sound.recommend("u2")) == ["B"]
    server.redis.delete(broken.keys.events)
    broken.load("u:A")


def test_many_threads_can_wait_on_one_client(idle):
    receipt = idle.push("u", "A")
    small_pool = Redis.from_url(idle.server.url, max_connections=50)
    clients = [idle, Client(small_pool, idle.keys.namespace)] * 130
    with ThreadPoolExecutor(len(clients)) as pool:
        waits = [pool.submit(client.wait, receipt, 90) for client in clients]
        time.sleep(0.6)
        idle.stand_in()
        assert [each.result() for each in waits] == [None] * len(clients)
