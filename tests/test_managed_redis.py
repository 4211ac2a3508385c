"""Redis as providers hand it out, and as an app shares it."""

import pickle
import subprocess
import sys
import time
import zlib
from contextlib import suppress
from pathlib import Path

import pytest
import redis
import rq_dashboard
import trustme
from flask import Flask
from rq import Callback, Queue, Worker
from rq.serializers import JSONSerializer
from rq.suspension import suspend

from recstore import Client, InvalidInput, RecstoreError, StoreFull
from recstore_worker.rq_adapter import call_standbys
from scripts.harness import eventually, free_port
from tests.conftest import Store, assert_verified, cli, events, everything_in, items
from tests.interfaces import Awaited

NO_ADMIN = [
    word
    for name in ("CONFIG", "INFO", "SYNC", "PSYNC", "CLIENT", "SCRIPT", "KEYS")
    for word in ("--rename-command", name, "")
]


@pytest.mark.parametrize(
    ("options", "login"),
    [
        (["--user", "app", "on", ">secret", "~*", "+@all", "-@dangerous"], "app:secret@"),
        (["--user", "app", "on", ">secret", "~recstore:*", "+@all", "-@dangerous"], "app:secret@"),
        (NO_ADMIN, ""),
    ],
    ids=["no dangerous commands", "only its own keys", "no admin commands"],
)
def test_everything_works_without_privileges(start, options, login):
    server = start.server(*options)
    url = server.url.replace("//", f"//{login}")
    worker, client = start.worker(url), Client(url)
    client.wait(client.push_many(events("u1:A,B; u2:A")), timeout=90)
    for words in (["config", "set", "neighbours=5"], ["status"], ["backup", "saved"], ["verify"]):
        cli(*words, url=url)
    cli("restore", "saved", url=url, namespace="copy")
    assert items(Client(url, "copy").recommend("u2")) == ["B"]
    assert worker.stop() == 0
    assert "Traceback" not in worker.log.read_text()


def test_a_backlog_that_fills_a_volatile_redis_drains(start):
    server = start.server("--maxmemory-policy", "volatile-lru")
    store = Store(server, "default")
    server.redis.config_set("maxmemory", server.redis.info()["used_memory"] + 2**21)
    queued = 0
    with suppress(redis.OutOfMemoryError):
        while True:
            store.xadd(user=queued, item="A", padding="x" * 5000)
            queued += 1
    start.worker(server.url)
    store.wait(timeout=90)
    assert store.status()["users"] == queued
    assert [key for key in server.redis.keys("recstore:*") if server.redis.ttl(key) != -1] == []


def test_an_idle_worker_sends_at_most_two_commands_a_second(start):
    """Counts those inside scripts too, as some providers do."""
    server = start.server()
    store, _ = Store(server, "default"), start.worker(server.url)
    store.load("u:A")
    time.sleep(1)
    before = server.redis.info()["total_commands_processed"] + 1
    time.sleep(10)
    assert 0 < server.redis.info()["total_commands_processed"] - before <= 20


@pytest.mark.parametrize(
    "url",
    [
        "redis://:secret/x@127.0.0.1",
        "redis://:secret#x@127.0.0.1",
        "redis://:secret?x@127.0.0.1",
        "redis://:4321/x@127.0.0.1",
        "redis://:4321?secret=x@127.0.0.1",
        "redis://:x@secret/x@127.0.0.1",
        "redis://:[secret]@127.0.0.1:x",
        "redis+sentinel://:secret/x@127.0.0.1/main",
        "redis+sentinel://:x/secret/x@127.0.0.1/main",
        "redis+sentinel://:secret@127.0.0.1",
        "redis+sentinel://:secret@127.0.0.1/main?colour=red",
        "redis:/:secret@127.0.0.1",
        ":secret@127.0.0.1",
    ],
)
def test_a_bad_url_is_refused_without_its_password(url):
    with pytest.raises(InvalidInput, match="URL is not valid") as refusal:
        Client(url)
    assert "secret" not in str(refusal.value) and "4321" not in str(refusal.value)
    assert refusal.value.__suppress_context__ or refusal.value.__context__ is None


def test_a_sentinel_that_is_away_is_named_without_the_passwords():
    url = f"redis+sentinel://:secret@127.0.0.1:{free_port()}/main?sentinel_password=secret"
    with pytest.raises(RecstoreError, match="no Sentinel names a primary") as refusal:
        Client(url).popular()
    assert "secret" not in str(refusal.value)


def test_options_in_the_url_cannot_confuse_a_worker(start):
    server = start.server()
    url = f"{server.url}/1?protocol=3&decode_responses=true&socket_timeout=2"
    worker, client = start.worker(url), Client(url)
    client.wait(client.push_many(events("u1:A,B; u2:A")), timeout=90)
    assert items(client.recommend("u2")) == ["B"]
    eventually(lambda: Worker.all(redis.Redis.from_url(f"{server.url}/1")))
    assert "retrying" not in worker.log.read_text()


@pytest.mark.parametrize(
    "address", ["redis+sentinel://%s/main?ssl=true&", "rediss+sentinel://%s/main?"]
)
def test_tls_through_sentinel(start, tmp_path, address):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        pem := tmp_path / "pem"
    )
    tls = ["--tls-cert-file", pem, "--tls-key-file", pem, "--tls-ca-cert-file", ca]
    tls = [*map(str, tls), "--tls-auth-clients", "no", "--tls-replication", "yes", "--tls-port"]
    primary_port, sentinel_port = free_port(), free_port()
    start.server(*tls, str(primary_port))
    (config := tmp_path / "conf").write_text(f"sentinel monitor main 127.0.0.1 {primary_port} 1\n")
    start.server(str(config), "--sentinel", *tls, str(sentinel_port))
    url = address % f"127.0.0.1:{sentinel_port}" + f"ssl_ca_certs={ca}"
    client, _ = Client(url), start.worker(url)
    client.wait(client.push_many(events("u1:A,B; u2:A")), timeout=90)
    assert items(client.recommend("u2")) == ["B"]
    with Awaited(url) as awaited:
        assert items(awaited.recommend("u2")) == ["B"]
    with pytest.raises(RecstoreError):
        Client(url.rpartition("ssl_ca_certs")[0]).popular()  # the certificate is checked


def test_the_apps_own_rq_is_left_alone(start):
    server = start.server()
    ours = [Queue(name, server.redis).enqueue("os.getpid") for name in ("recstore-sync", "default")]
    suspend(server.redis)
    store, worker = Store(server, "default"), start.worker(server.url)
    store.load("u:A")
    eventually(lambda: Worker.all(server.redis))
    assert worker.stop() == 0
    assert [(job.get_status(), job.get_position()) for job in ours] == [("queued", 0)] * 2
    assert server.redis.exists("rq:suspended")


def test_the_apps_dashboard_shows_a_worker_and_its_jobs(start):
    server = start.server()
    app = Flask("dashboard")
    app.config.from_object(rq_dashboard.default_settings)
    app.config["RQ_DASHBOARD_REDIS_URL"] = server.url
    rq_dashboard.web.setup_rq_connection(app)
    app.register_blueprint(rq_dashboard.blueprint)
    store, _ = Store(server, "default"), start.worker(server.url)
    store.load("u:A")
    eventually(lambda: Worker.all(server.redis))
    for n in range(30):
        store.push("u", n)
        call_standbys(server.url, ["default"])
        assert len(app.test_client().get("/0/data/workers.json").json["workers"]) == 1
    call_standbys(server.url, ["unserved"])
    (job,) = Queue("recstore:{unserved}", server.redis).jobs
    assert job.get_call_string() == "recstore_worker.rq_adapter.take_over()"
    assert app.test_client().get("/0/data/queues.json").status_code == 200
    info = [sys.executable, "-m", "rq.cli", "info", "--url", server.url]
    assert "1 workers" in subprocess.check_output(info, text=True)


class Bomb:
    def __reduce__(self):
        return Path.touch, (Path("unpickled").resolve(),)


def test_foreign_jobs_are_refused_and_nothing_is_unpickled(store):
    (worker,) = eventually(lambda: Worker.all(store.redis))
    name, ran = worker.queue_names()[0], str(Path("ran").resolve())
    queue, as_json = Queue(name, store.redis), Queue(name, store.redis, serializer=JSONSerializer)
    foreign = [
        each.enqueue("os.mkdir", ran, on_failure=Callback("os._exit")) for each in (queue, as_json)
    ]
    ours = queue.enqueue("recstore_worker.rq_adapter.take_over", on_success=Callback("os._exit"))
    bomb = queue.create_job("os.getpid")
    bomb.save()
    store.redis.hset(bomb.key, "data", zlib.compress(pickle.dumps(Bomb())))
    store.redis.hset(bomb.key, "meta", pickle.dumps(Bomb()))
    queue.push_job_id(bomb.id)
    eventually(lambda: all(job.is_failed for job in (*foreign, bomb)) and ours.is_finished)
    store.load("u:A")
    assert not Path("ran").exists()
    assert not Path("unpickled").exists()


def test_a_backup_restores_everything_and_erasures_hold(store, other_store):
    store.configure({"neighbours": 5})
    store.set_item("B", title="Bee", tags=["x"])
    store.push("u1", "C", "purchase", 2.5, time=20)
    store.push("private-id", "A")
    store.forget_user("private-id")
    store.load("u1:A,B; u2:A")
    assert store.json("backup", "saved")["interactions"] == 4
    assert Path("saved").stat().st_mode & 0o077 == 0
    assert "not empty" in store.cli("restore", "saved", status=2).stderr
    assert other_store.json("restore", "saved") == {"interactions": 4}
    other_store.wait(other_store.push("private-id", "A", time=5))
    assert b"private-id" not in everything_in(store.redis)
    for read in (
        Store.settings,
        lambda each: each.history("u1"),
        lambda each: each.recommend("u2"),
    ):
        assert read(other_store) == read(store)
    assert other_store.status()["types"] == store.status()["types"]
    assert_verified(other_store)


def test_a_damaged_backup_restores_nothing(store, idle):
    store.load("u1:A,B")
    store.cli("backup", "saved")
    whole = Path("saved").read_bytes()
    for damaged in (b"", b"user,item\n", whole[:-4], whole[:-40], whole[:-8] + bytes(8)):
        Path("saved").write_bytes(damaged)
        assert "not a complete file" in idle.cli("restore", "saved", status=1).stderr
    assert idle.redis.keys(f"*{idle.keys.namespace}*") == []


def test_a_backup_of_a_mistyped_namespace_replaces_no_file(idle):
    Path("saved").write_text("a good backup")
    assert "is empty" in idle.cli("backup", "saved", status=2).stderr
    assert [path.read_text() for path in Path().iterdir()] == ["a good backup"]


def test_a_redis_that_is_full_of_records_can_be_backed_up_and_thinned(start):
    server = start.server("--maxmemory-policy", "volatile-lru")
    store = Store(server, "default")
    store.push_many({"user": n, "item": "A", "time": 5} for n in range(100))
    store.stand_in()
    server.redis.config_set("maxmemory", 1)
    with pytest.raises(StoreFull):
        store.push("u", "A")
    store.cli("forget", 7)
    assert store.json("backup", "saved")["interactions"] == 99
    store.cli("config", "set", "retention_days=1", "--yes")
    assert store.status()["interactions"] == 0
    assert store.json("verify")["ok"]
