"""The command line, and the embedded server."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from redis import Redis

from recstore import Client
from recstore.store.embedded.location import embedded_url
from recstore.store.embedded.server import embedded_server
from scripts.harness import RECSTORE, Process, environment, eventually
from tests.conftest import ROOT, assert_verified, cli, items


def test_the_embedded_server_keeps_its_data_and_stops(tmp_path):
    folder = tmp_path / ("a long name " * 12) / "data"
    variables = {"RECSTORE_DIR": str(folder)}
    both = [
        subprocess.Popen([*RECSTORE, "push", "u1", item], env=environment(None) | variables)
        for item in "AB"
    ]
    assert [process.wait(120) for process in both] == [0, 0]
    assert embedded_url(folder) is None
    done = cli("similar", "A", "--json", env=variables)
    assert json.loads(done.stdout) == [
        {"item": "B", "score": round(2**-0.4 / 21, 5), "source": "model"}
    ]
    assert "Started the embedded Redis" in done.stderr
    assert embedded_url(folder) is None


def test_the_embedded_servers_files_do_not_grow_for_ever(tmp_path):
    with embedded_server(tmp_path, print) as url, Redis.from_url(url) as redis:
        for _ in range(20):
            redis.set("key", "x" * 2**20)
    assert sum(file.stat().st_size for file in tmp_path.glob("appendonlydir/*")) < 2**21


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_up_serves_and_leaves_nothing_behind(tmp_path, how):
    with Process([*RECSTORE, "up", "--port", "0"], tmp_path / "log", env=environment(None)) as up:
        up.await_log("Console and API")
        assert "RECSTORE_URL=unix://" in up.log.read_text()
        client = Client()
        client.wait(client.push("u", "A"), timeout=90)
        (worker,) = client.stream.state().workers
        assert up.stop(how) == (0 if how == signal.SIGINT else -how)
    eventually(lambda: embedded_url(tmp_path / ".recstore") is None)
    ps = ["ps", "-o", "stat=", "-p", worker.name.split("-")[-2]]
    eventually(lambda: subprocess.run(ps, capture_output=True).stdout.strip()[:1] in (b"", b"Z"))


def test_without_a_binary_the_message_says_how_to_get_one(tmp_path):
    message = cli("status", env={"PATH": str(tmp_path)}, status=1).stderr
    assert all(f"{tool} install" in message for tool in ("apt", "brew", "conda"))


def test_the_demo_shows_a_change_each_time(idle):
    for _ in range(2):
        report = idle.json("demo")
        assert report["before"][0]["item"].startswith("coffee")
        assert report["after"][0]["item"].startswith("camping")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["push", "u", "A", "--value", "nan"], "finite"),
        (["config", "set", "neighbors=5"], "did you mean neighbours"),
        (["config", "set", "neighbours=501"], "500"),
        (["config", "neighbours=5"], "config set"),
        (["status", "--namespace", "a b"], "letters, digits"),
        (["status", "--url", "localhost"], "URL"),
        (["status", "--url", "redis://127.0.0.1?colour=red"], "URL"),
        (["replay", "-", "-"], "only once"),
        (["replay", "-", "--encoding", "hex"], "no such text encoding"),
        (["export", "events", "out.xlsx"], ".parquet"),
    ],
)
def test_wrong_usage_exits_2(idle, words, cause):
    assert cause in idle.cli(*words, status=2).stderr


def test_an_unreachable_redis_exits_1(start):
    server = start.server()
    server.stop()
    assert "cannot reach Redis" in cli("--url", server.url, "popular", status=1).stderr


def test_a_change_of_settings_applies_to_what_is_stored(idle):
    idle.push("u1", "A", type="cart")
    idle.push("u1", "B")
    settings = idle.json("config", "set", "weights.Cart=-1", "neighbours=7")
    assert (settings["weights.cart"], settings["neighbours"]) == (-1, 7)
    assert (idle.similar("B"), items(idle.popular())) == ([], ["B"])
    assert idle.json("status")["types"]["cart"] == {"count": 1, "meaning": "dislike", "weight": -1}


def test_verify_finds_each_kind_of_damage_and_rebuild_mends_it(store):
    store.load("u1:A,B; u2:A,B,C; u3:A")
    redis, keys = store.redis, store.keys
    redis.hset(keys.similar, "A", '{"items":["C","B"],"scores":[0.8165,0.5774]}')
    redis.hset(keys.similar, "B", '{"items":["A","C"],"scores":[0.8195,0.7071]}')
    redis.hset(keys.similar, "C", "garbage")
    redis.hdel(keys.recs, "u3")
    redis.hset(keys.recs, "ghost", "{}")
    redis.hset(keys.norms, "A", 9)
    redis.zpopmin(keys.ranking)
    assert store.json("verify", status=1)["differences"] == 7
    store.cli("rebuild")
    assert_verified(store)


def test_reset_asks_first_and_drops_one_namespace(store, other_store):
    store.load("u1:A,B")
    other_store.load("u1:A,B")
    store.cli("reset", input="n\n", status=1)
    assert store.similar("A")
    store.cli("reset", input="y\n")
    store.load("u2:A,C")
    assert (items(store.similar("A")), items(other_store.similar("A"))) == (["C"], ["B"])


def test_ids_stay_text_in_a_terminal(store):
    store.load("u1:A,[bold]x[/bold]\x1b[2J")
    assert r"[bold]x[/bold]\x1b[2J" in store.cli("similar", "A").stdout


def test_history_and_forget(store):
    store.cli("push", "u", "A", "--type", "cart", "--value", 2, "--time", "2024-01-01")
    record = {"item": "A", "type": "cart", "value": 2, "time": 1704067200, "count": 1}
    assert store.json("history", "u") == [record]
    store.cli("forget", "u")
    assert store.history("u") == []


def test_a_later_file_with_no_times_wins(idle):
    for rating in (5, 1):
        Path("ratings.csv").write_text(f"user,item,value\nu,A,{rating}\n")
        replay = [sys.executable, ROOT / "scripts" / "replay.py", "ratings.csv"]
        subprocess.run(replay, env=environment(idle.server.url, idle.keys.namespace), check=True)
    assert [record.value for record in idle.history("u")] == [1]


def test_a_catalogue_sets_details_and_hides_what_it_lacks(store):
    store.load("u1:A,B,C")
    Path("items.csv").write_text("SKU;Name;Category\nA;Apple;fruit|red\nB;Bean;\n")
    assert store.json("items", "items.csv", "--hide-missing")["hidden_as_missing"] == 1
    assert [(each.item, each.title) for each in store.popular()] == [("A", "Apple"), ("B", "Bean")]
    assert items(store.popular(tags=["red"])) == ["A"]
    store.cli("items", "-", "--hide-missing", input="id,title\nA,Apple\nB,Bean, dry\n", status=1)
    assert items(store.popular()) == ["A", "B"]
    store.cli("items", "-", "--hide-missing", input="id,title\nC,Corn\n")
    assert items(store.popular()) == ["C"]


@pytest.mark.parametrize("folder", ["data", "a long name " * 12])
def test_the_embedded_server_comes_back_after_a_kill(tmp_path, monkeypatch, folder):
    monkeypatch.setenv("RECSTORE_DIR", folder)
    variables = environment(None) | {"RECSTORE_DIR": folder}
    with Process([*RECSTORE, "up", "--port", "0"], tmp_path / "log", env=variables) as up:
        up.await_log("Console and API")
        client = Client()
        client.wait(client.push("u", "A"), timeout=90)
        os.kill(client.stream.connection.client.info()["process_id"], signal.SIGKILL)
        up.await_log("Started the embedded Redis", times=2)
        eventually(lambda: cli("status", env={"RECSTORE_DIR": folder}))
        client.wait(client.push("u", "B"))
        assert items(client.history("u")) == ["B", "A"]
        assert up.stop(signal.SIGINT) == 0
    assert embedded_url(tmp_path / folder) is None
