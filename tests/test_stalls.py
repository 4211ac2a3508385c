"""No legal input keeps Redis, or the HTTP server, from everyone else.

The size of each call is checked, since a busy test machine inflates its time; only a whole second
in one call fails by itself. The benchmark's parts `stalls` and `worst` measure the times.
"""

from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from pathlib import Path

import pytest

from recstore.model import ledger
from scripts.harness import eventually
from tests.conftest import Store, assert_verified
from tests.web import Web


@pytest.fixture
def watched(start):
    server = start.server("--slowlog-log-slower-than", "1000000")
    store, _ = Store(server, "default"), start.worker(server.url)
    yield store
    assert server.redis.slowlog_get() == []


def replay(store, pairs):
    Path("rows.csv").write_text(
        "user,item,time\n" + "".join(f"{u},{i},1700000000\n" for u, i in pairs)
    )
    store.cli("replay", "rows.csv")


def bytes_per_call(store, action):
    """The bytes that a script or a transaction sent or returned, on average."""
    store.redis.config_resetstat()
    action()
    stats = store.redis.info("everything")
    calls = sum(stats.get(f"cmdstat_{name}", {"calls": 0})["calls"] for name in ("evalsha", "exec"))
    return max(stats["total_net_input_bytes"], stats["total_net_output_bytes"]) / calls


@pytest.mark.slow
def test_a_hub_item(watched):
    watched.configure({"support": 0, "norm_steps": 0, "damping": 0})
    replay(watched, ((f"u{n}", item) for n in range(100_000) for item in ("hub", f"i{n % 50_000}")))
    watched.redis.config_set("client-query-buffer-limit", "1mb")  # a larger call is cut off
    watched.wait(watched.push("u1", "hub", value=1023), timeout=60)
    assert watched.similar("i7")[0].score == pytest.approx(2 / (2 * 100_099) ** 0.5, rel=0.002)
    watched.delete_item("hub")
    watched.wait(timeout=60)
    assert (watched.redis.hlen(watched.keys.similar), watched.stream.state().items) == (0, 50_000)


@pytest.mark.slow
def test_many_long_histories_at_once(watched, tmp_path):
    watched.configure({"max_history": 20})
    users = [f"v{n}" for n in range(300)]
    replay(watched, ((user, item) for user in users for item in range(2000)))

    def merge_all():
        merges = ({"op": "merge_user", "user": user, "into": f"{user}-account"} for user in users)
        watched.wait(watched.push_many(merges), timeout=90)

    for action in (
        lambda: watched.recommend(friends=users),
        lambda: watched.recommend_many(users),
        merge_all,
    ):
        assert bytes_per_call(watched, action) < 600_000
    assert (len(watched.history("v299-account")), watched.history("v299")) == (2000, [])

    friends = [f"{user}-account" for user in users[:100]]
    with Web(watched.server.url, tmp_path) as web, ThreadPoolExecutor(20) as pool:
        before = watched.redis.info()["total_net_output_bytes"]
        costly = [pool.submit(web.get, "/recommendations", friend=friends) for _ in range(20)]
        eventually(lambda: watched.redis.info()["total_net_output_bytes"] > before + 20 * 10**6)
        for _ in range(5):
            assert web.get("/health")["status"] == "ok"
            assert len(web.get("/popular")["results"]) == 10
        assert not any(each.done() for each in costly)
        assert len(wait(costly, return_when=FIRST_COMPLETED).done.pop().result()["results"]) == 10


def test_deleting_many_items_searches_the_records_once(idle, monkeypatch):
    idle.push_many({"user": n % 50, "item": n, "type": "dislike"} for n in range(400))
    idle.stand_in()
    for n in range(200):
        idle.push_many([{"op": "delete_item", "item": n}, {"user": "u", "item": f"new{n}"}])
    count, searches = ledger._count, []
    monkeypatch.setattr(ledger, "_count", lambda *all: searches.append(count(*all)))
    idle.stand_in()
    assert (idle.status()["items"], 0 < len(searches) < 5) == (400, True)
    assert_verified(idle)


def test_a_pair_with_fifty_thousand_types(store):
    store.push_many({"user": "u", "item": "A", "type": f"t{n % 50_000}"} for n in range(50_100))
    store.wait(store.push("u", "A", type="t7", value=2), timeout=90)
    assert len(store.history("u")) == 50_001


def test_merges_share_one_rewrite_of_the_dead_letters(start):
    store = Store(start.server(), "default")
    for n in range(200):
        store.xadd(user=f"visitor-{n:03}")
    store.stand_in()
    merges = [{"op": "merge_user", "user": f"visitor-{n:03}", "into": "u"} for n in range(100)]
    store.push_many(event for merge in merges for event in (merge, {"user": "u", "item": "A"}))
    store.redis.config_resetstat()
    store.stand_in()
    assert store.redis.info("commandstats")["cmdstat_xadd"]["calls"] < 200
    assert store.redis.xlen(store.keys.rejects) == 100
