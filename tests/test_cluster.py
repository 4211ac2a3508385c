"""A real Redis Cluster of three shards. The fault trials add crashes."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import redis

from recstore import Client, InvalidInput, Unavailable
from recstore.store.hashes import scan
from scripts.harness import Sharded, eventually
from tests.conftest import assert_verified, cli, events, items
from tests.interfaces import Awaited
from tests.web import Web

NAMESPACES = ("a", "b", "c", "d")


@pytest.fixture
def cluster(start, tmp_path):
    return start.enter_context(Sharded(tmp_path / "cluster"))


def test_every_interface_through_a_migration_and_a_failover(cluster, start, tmp_path):
    assert len({cluster.shard_of(name)[0] for name in NAMESPACES}) == 3
    names = ",".join(NAMESPACES)
    workers = [start.worker(server.url, names) for server in cluster.servers[-2:]]
    clients = [Client(cluster.url, name) for name in NAMESPACES]
    for client in clients:
        client.wait(client.push_many(events("u1:A,B; u2:A")), 90)

    def holders():
        return [client.stream.state().holder for client in clients]

    eventually(lambda: [sum(map(each.holds, holders())) for each in workers] == [2, 2])
    web = start.enter_context(Web(cluster.url, tmp_path, names))
    awaited = start.enter_context(Awaited(cluster.url, "a"))

    def disturb():
        cluster.move("a", pause=0.02)
        cluster.move("recstore")  # RQ's keys
        cluster.await_redundancy()
        cluster.fail_over("a")

    with ThreadPoolExecutor(1) as pool:
        disturbance, pushed = pool.submit(disturb), 0
        while not disturbance.done() or pushed < 20:
            writer = (clients[0], awaited)[pushed % 2]
            writer.wait(writer.push_many(events(f"busy:i{pushed}; other:X")), 60)
            assert items(awaited.similar("A")) == items(clients[0].similar("A")) == ["B"]
            assert web.get("/similar", item="A")["results"][0]["item"] == "B"
            pushed += 1
        disturbance.result()
    assert len(clients[0].history("busy")) == pushed
    assert_verified(clients[0])

    node = cluster.shard_of("recstore")[0].redis
    eventually(lambda: node.scard("rq:{recstore}:workers") == 2)
    assert workers[0].stop() == 0
    eventually(lambda: node.keys("rq:{recstore}:results:*"))  # the call to take over was a job
    eventually(lambda: all(map(workers[1].holds, holders())))
    assert not any("Traceback" in each.log.read_text() for each in workers)


def test_every_command(start, tmp_path):
    cluster = start.enter_context(Sharded(tmp_path / "cluster", replicas=0))
    elsewhere = next(each for each in cluster.servers if each is not cluster.shard_of("b")[0])
    Path("rows.csv").write_text("user,item\nu1,A\nu1,B\nu2,A\n")

    def run(line):
        return cli(*line.split(), url=elsewhere.url, namespace="b").stdout

    run("replay rows.csv")
    start.worker(cluster.url, "b").await_log("ready")
    for line in ("items rows.csv", "config set neighbours=5", "backup saved", "reset --yes"):
        run(line)
    for line in ("restore saved", "rebuild", "verify", "status", "export recs recs.csv"):
        run(line)
    assert "u2,1,B" in Path("recs.csv").read_text()
    assert "B" in run("recommend u2")

    stream, fields = Client(cluster.url, "c").stream, dict.fromkeys(range(3000), "x" * 100)
    cluster.shard_of("c")[0].redis.hset(stream.keys.via, mapping=fields)
    found = {}
    for number, page in enumerate(scan(stream.connection, stream.keys.via)):
        found |= page
        if number == 3:
            cluster.move("c")
    assert len(found) == len(fields)

    with pytest.raises(InvalidInput, match="URL of any node"):
        Client(redis.RedisCluster.from_url(cluster.url))
    with pytest.raises(Unavailable, match="needs a URL"):
        Client(elsewhere.redis, "b").popular()
