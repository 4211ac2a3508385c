import json
import os
import subprocess
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from recstore import Client
from recstore.operations.status import status
from recstore.operations.verify import verify
from recstore_worker.loop import Loop
from scripts.harness import RECSTORE, Server, Worker, environment, precompile
from tests.interfaces import Awaited, OverHttp
from tests.web import Web

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("RECSTORE_TEST_DATA") or ROOT.parent / "shared" / "data")

# Seeded, so that a run can be repeated.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    report_multiple_bugs=False,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure():
    precompile()


def data(name):
    if not (DATA / name).exists():
        pytest.skip(f"the public data set {name} is absent; see docs/development.md")
    return DATA / name


def events(spec):
    """`u1:A,B; u2:A` means that u1 has events on A and B, and u2 on A."""
    pairs = (part.strip().split(":") for part in spec.split(";"))
    return [{"user": user, "item": item} for user, items in pairs for item in items.split(",")]


def items(results):
    return [result.item for result in results]


def rows(results):
    return [tuple(result.values()) for result in results]


def scored(results):
    return [(result.item, result.score) for result in results]


def everything_in(redis):
    redis.config_set("rdbcompression", "no")
    return b"".join(key + (redis.dump(key) or b"") for key in redis.scan_iter())


def status_of(client):
    return client.stream.connection.run(status(client.stream.keys))


def assert_verified(client):
    report = verify(client.stream, lambda receipt: client.wait(receipt, 60))
    assert report["examples"] == []


class Store(Client):
    """A client, with shortcuts for tests."""

    def __init__(self, server, namespace):
        super().__init__(server.url, namespace)
        self.server, self.redis, self.keys = server, server.redis, self.stream.keys

    def load(self, spec):
        self.push_many(events(spec))
        self.wait(timeout=90)

    def empty(self):
        """Keeps the lease, which spares the next test the wait for a new one."""
        state = self.keys.state
        lease = {
            field: value
            for field, value in self.redis.hgetall(state).items()
            if field.startswith((b"holder", b"worker:"))
        }
        with self.redis.pipeline() as together:
            together.unlink(*self.keys.all())
            if lease:
                together.hset(state, mapping=lease)
            together.execute()

    def status(self):
        return status_of(self)

    def xadd(self, **fields):
        return self.redis.xadd(self.keys.events, fields)

    def lists(self):
        self.wait(timeout=90)
        return [
            self.redis.hgetall(key) for key in (self.keys.similar, self.keys.next, self.keys.recs)
        ]

    def stand_in(self):
        """Does the worker's job in this process, as a command does when no worker is alive."""
        with Loop(self.server.url, [self.keys.namespace], is_eager=True) as loop:
            while not self.stream.state().is_fresh:
                loop.turn(0.01)

    def cli(self, *words, **options):
        return cli(*words, url=self.server.url, namespace=self.keys.namespace, **options)

    def json(self, *words, **options):
        return json.loads(self.cli(*words, "--json", **options).stdout)


def cli(*words, url=None, namespace="default", status=0, env=(), **options):
    done = subprocess.run(
        [*RECSTORE, *map(str, words)],
        env=environment(url, namespace) | dict(env),
        capture_output=True,
        text=True,
        timeout=180,
        **{"input": ""} | options,
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("RECSTORE_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="session")
def _served(shared_server):
    with Worker(shared_server.url, shared_server.folder / "worker.log", "one,two") as worker:
        worker.await_log("ready", times=2)
        yield worker
    assert "Traceback" not in worker.log.read_text()


def _emptied(server, namespace):
    store = Store(server, namespace)
    store.empty()
    return store


@pytest.fixture
def store(shared_server, _served):
    """An empty namespace that a real worker process serves."""
    return _emptied(shared_server, "one")


@pytest.fixture
def cosine(store):
    """For scores that are easy to check by hand."""
    store.configure({}, preset="cosine")
    return store


@pytest.fixture
def other_store(shared_server, _served):
    return _emptied(shared_server, "two")


@pytest.fixture(scope="session")
def web(shared_server):
    with Web(shared_server.url, shared_server.folder, "one,two") as web:
        yield web


@pytest.fixture(params=["python", "async", "get", "post"])
def reads(request, store):
    """The reads of `store`, through each interface."""
    if request.param == "async":
        with Awaited(store.server.url, store.keys.namespace) as client:
            yield client
    elif request.param == "python":
        yield store
    else:
        yield OverHttp(request.getfixturevalue("web"), posts=request.param == "post")


@pytest.fixture
def idle(shared_server):
    """An empty namespace with no worker."""
    return Store(shared_server, uuid.uuid4().hex)


@pytest.fixture
def start(tmp_path):
    """Starts servers and workers of a test's own, and kills them afterwards."""

    class Starter(ExitStack):
        def server(self, *options, **more):
            return self.enter_context(Server(tmp_path / uuid.uuid4().hex[:6], *options, **more))

        def worker(self, url, namespace="default", **more):
            log = tmp_path / uuid.uuid4().hex[:6]
            return self.enter_context(Worker(url, log, namespace, **more))

    with Starter() as starter:
        yield starter
