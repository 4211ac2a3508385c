"""Stores of format 1 open whole, beside workers and apps of 0.1 itself."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import time
from io import BytesIO
from pathlib import Path

import pytest

from recstore.store.formats import details, records, tombstones
from scripts.harness import Process, environment, eventually
from tests.conftest import ROOT, Store, assert_verified, events, items, rows
from tests.generated import crowd
from tests.test_promise import work_until_a_crash

RELEASE = "93b885a"
KNOWN_TO_0_1 = ("view", "cart", "purchase", "glance")


def opened(start, fixture):
    """Never regenerate a fixture: it stands for data that users already have."""
    server = start.server()
    server.stop()
    shutil.copy(Path(__file__).parent / "fixtures" / fixture, server.folder / "dump.rdb")
    server.start()
    return Store(server, "default")


def outdated_values(store):
    hashes = {
        records: store.keys.records,
        details: store.keys.details,
        tombstones: store.keys.tombstones,
    }
    return sum(sum(map(kind.is_outdated, store.redis.hvals(key))) for kind, key in hashes.items())


@pytest.mark.parametrize("crash_after", [1, 2, 4, 7, 11, 16, 22, 1000])
def test_the_format_1_fixture_opens_whole_wherever_the_migration_stops(start, crash_after):
    store = opened(start, "format-1.rdb")

    def assert_reads_work():
        assert items(store.similar("A")) == ["B", "日本"]
        assert rows(store.history("u1")) == [
            ("B", "purchase", 2.5, 20.0, 1),
            ("A", "view", None, None, 1),
        ]

    assert_reads_work()
    assert outdated_values(store) > 0
    receipt = store.push("forgotten", "A", time=5)
    work_until_a_crash(store, crash_after)
    assert_reads_work()
    store.stand_in()
    store.wait(receipt)
    assert_reads_work()
    assert (store.stream.state().format, outdated_values(store)) == (2, 0)
    assert [store.status()[name] for name in ("users", "rejected", "tombstones")] == [4, 1, 1]
    settings = store.settings()
    assert (settings.neighbours, settings.value_scale, settings.repeat_boost) == (5, "linear", 0)
    assert store.recommend("queued", 1, tags=["fruit"])[0].title == "Banana"
    assert_verified(store)


def test_the_format_2_fixture_opens_whole(start):
    store = opened(start, "format-2.rdb")
    for _ in ("as stored", "after a worker has held it"):
        assert items(store.recommend("u2", 1, where={"price": {"lt": 5}})) == ["B"]
        assert items(store.next("A"))[0] == "B"
        assert rows(store.history("u1")) == [
            ("B", "ordered", 2.5, 30.0, 2),
            ("A", "view", None, 10.0, 1),
        ]
        assert (items(store.again("u1")), items(store.latest())) == (["B"], ["日本"])
        assert store.status()["rejected"] == 1
        receipt = store.push("forgotten", "A", time=5)
        store.stand_in()
        store.wait(receipt)
    assert (store.history("forgotten"), items(store.history("queued"))) == ([], ["A"])
    assert store.redis.hexists(store.keys.via, "home")
    assert_verified(store)


class OldRelease:
    def __init__(self, folder):
        self._path = {"PYTHONPATH": f"{folder}{os.pathsep}{folder / 'worker'}"}

    def compile_kernels(self):
        """Beforehand, so that no test's timeout has to cover it."""
        code = "from recstore_worker.warm_up import warm_up; warm_up()"
        subprocess.run([sys.executable, "-P", "-c", code], env=os.environ | self._path, check=True)

    def run(self, store, *words, status=0):
        variables = environment(store.server.url) | self._path
        done = subprocess.run(
            [sys.executable, *words], env=variables, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        return done

    def app(self, store, code, status=0):
        start = "import json, recstore; assert not hasattr(recstore, 'WriteLost'); "
        return self.run(store, "-c", f"{start}client = recstore.Client()\n{code}", status=status)

    def worker(self, store):
        command = [sys.executable, "-m", "recstore", "worker"]
        return Process(command, Path("old.log"), env=environment(store.server.url) | self._path)


@pytest.fixture(scope="module")
def old(request):
    """Kept in pytest's cache, with its compiled kernels."""
    folder = request.config.cache.mkdir(f"recstore-{RELEASE}")
    if not (folder / "pyproject.toml").exists():
        archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
        if archive.returncode:
            pytest.skip(f"commit {RELEASE} is not in this checkout")
        with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
    release = OldRelease(folder)
    release.compile_kernels()
    return release


@pytest.mark.long
def test_an_upgrade_from_a_running_0_1(start, old):
    store = Store(start.server(), "default")
    users = [f"u{n}" for n in range(40)]
    Path("crowd.json").write_text(
        json.dumps([e for e in crowd(0, 1500, 40, 30) if e["type"] in KNOWN_TO_0_1])
    )
    Path("rows.csv").write_text("user,item\nu1,untimed\n")
    with old.worker(store) as old_worker:
        old.app(
            store,
            "client.configure({'neighbours': 7, 'weights.glance': 0.5})\n"
            "client.push_many(json.load(open('crowd.json')))\n"
            "client.set_item('i1', title='One', tags=['x'], time=50)\n"
            "client.set_item('i2', hidden=True)\n"
            "client.forget_user('erased'); client.remove('u1', 'gone'); client.delete_item('i29')\n"
            "client.push('visitor', 'i3'); client.merge_user('visitor', 'u2')\n"
            "client.wait(timeout=120)",
        )
        old.run(store, "-m", "recstore", "replay", "rows.csv")

        # Apps are upgraded first, and work with the old worker.
        store.wait(store.push_many(events("early:i1,i4")))
        store.cli("replay", "rows.csv")
        assert (store.stream.state().format, store.status()["pending"]) == (1, 0)
        one = (
            "[[[r.item, r.type, r.value, r.time] for r in client.history(user)],"
            " [[r.item, r.score, r.source, r.title] for r in client.recommend(user, 40)]]"
        )
        read = f"[{one} for user in {users}]"
        by_old = json.loads(old.app(store, f"print(json.dumps({read}))").stdout)
        assert json.loads(json.dumps(eval(read, {"client": store}))) == by_old

        # An id in microseconds gave 0.1 a record in the year 57,000.
        far = f"{time.time_ns() // 1000}-0"
        store.wait(store.redis.xadd(store.keys.events, {"user": "far", "item": "i1"}, far))
        new_worker = start.worker(store.server.url)
        eventually(lambda: len(store.stream.state().workers) == 2)
        assert f"-{old_worker.child.pid}-" in store.stream.state().holder
        old_worker.child.send_signal(signal.SIGSTOP)
        old.app(
            store,
            "client.push('pending', 'i1', time=7); client.merge_user('pending', 'joined')\n"
            "client.configure({'recommendations': 9}); client.set_item('i4', title='Four')",
        )
        store.wait(timeout=90)
        assert new_worker.holds(store.stream.state().holder)
        old_worker.child.send_signal(signal.SIGCONT)
        assert old_worker.child.wait(60) == 1
        assert "upgrade recstore" in old_worker.log.read_text()

    assert (store.stream.state().format, outdated_values(store)) == (2, 0)
    histories = [[list(row[:4]) for row in rows(store.history(user))] for user in users]
    assert histories == [history for history, _ in by_old]
    assert rows(store.history("joined")) == [("i1", "view", None, 7, 1)]
    assert store.history("far")[0].time == pytest.approx(time.time(), abs=300)
    assert (store.settings().neighbours, store.settings().recommendations) == (7, 9)
    late = [("erased", "i1"), ("u1", "gone"), ("u3", "i29"), ("visitor", "i3")]
    store.push_many({"user": user, "item": item, "time": 60} for user, item in late)
    store.wait(store.set_item("i1", title="Older", time=40))
    assert [pair for pair in late if pair[1] in items(store.history(pair[0]))] == []
    assert {each.title for each in store.popular(100)} == {None, "One", "Four"}
    assert "i2" not in items(store.popular(100))
    assert_verified(store)

    calls = "push('u', 'A')", "recommend('u1')", "recommend('u1', tags=['x'])", "similar('i1')"
    calls += "popular()", "history('u1')", "explain('u1', 'i1')", "recommend_many(['u1'])", "wait()"
    attempt = "try: client.%s\nexcept recstore.Incompatible as error: print(error)\n"
    errors = old.app(store, "".join(attempt % call for call in calls)).stdout
    assert errors.count("upgrade recstore") == len(calls)


@pytest.mark.parametrize(
    ("changes", "scale", "boost"),
    [({"retention_days": 9000}, "log2", 1), ({"focus": 2}, "linear", 0)],
)
def test_an_old_stores_events_get_their_meanings(start, old, changes, scale, boost):
    store = Store(start.server(), "default")
    stories = [("a", "A", "purchase"), ("a", "B", "purchase"), ("u", "A", "refund")]
    stories += [("v", "A", "rating", 4), ("w", "A", "rating", 9), ("w", "B", "impression")]
    old.app(store, f"client.configure({changes})\nfor each in {stories}: client.push(*each)")
    old.run(store, "-m", "recstore", "wait")
    assert store.redis.hexists(store.keys.recs, "u")
    store.cli("wait")
    settings = store.settings()
    assert (settings.value_scale, settings.repeat_boost, settings.rating_max) == (scale, boost, 10)
    assert changes.items() <= settings.flat().items()
    assert store.redis.hkeys(store.keys.recs) == [b"w"]
    assert items(store.history("w")) == ["B", "A"]
    assert_verified(store)
