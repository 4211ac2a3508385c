"""`AsyncClient`, and what both clients take."""

import asyncio
import inspect
import signal
import time
import uuid

import pandas as pd
import pytest
import redis
import redis.asyncio

from recstore import AsyncClient, Client, InvalidInput, Unavailable, WaitTimeout
from recstore.client.calls import Calls
from tests.conftest import Store, events, items
from tests.interfaces import Awaited


def test_both_clients_have_every_call():
    calls = {name for name in vars(Calls) if not name.startswith("_")}
    assert all(inspect.iscoroutinefunction(getattr(AsyncClient, name)) for name in calls)
    assert all(getattr(Client, name).__wrapped__ is getattr(Calls, name) for name in calls)


def test_it_writes_waits_and_refuses_as_client_does(store, idle):
    with Awaited(store.server.url, "one") as client:
        client.set_item("B", title="Bee")
        client.wait(client.push_many(events("u1:A,B; u2:A")))
        client.wait(client.configure({"neighbours": 5}))
        client.wait()
        assert client.recommend_many(["u2"]) == {"u2": store.recommend("u2")}
        assert client.explain("u2", "B") == store.explain("u2", "B")
        assert client.settings().neighbours == 5
        with pytest.raises(InvalidInput, match="user is missing"):
            client.push("", "A")
    unserved = Awaited(store.server.url, idle.keys.namespace)
    with unserved as client, pytest.raises(WaitTimeout, match="no worker is alive"):
        client.wait(client.push("u", "A"), timeout=0.1)


def test_the_apps_own_connection_is_shared_and_stays_open(store):
    async def main():
        own = redis.asyncio.Redis.from_url(
            store.server.url, decode_responses=True, max_connections=2
        )
        async with AsyncClient(own, "one") as client:
            await client.wait(await client.push("u", "A"))
            histories = await asyncio.gather(*(client.history("u") for _ in range(20)))
        assert await own.ping()
        with pytest.raises(InvalidInput, match="use AsyncClient"):
            Client(own)
        await own.aclose()
        return histories

    assert [items(each) for each in asyncio.run(main())] == [["A"]] * 20
    with pytest.raises(InvalidInput, match=r"redis\.asyncio"):
        AsyncClient(store.redis)


def test_a_paused_redis_times_out_and_leaves_the_loop_free(start):
    server = start.server()

    async def main():
        async with AsyncClient(server.url, timeout=0.2) as client:
            await client.popular()
            server.child.send_signal(signal.SIGSTOP)
            read, ticks = asyncio.create_task(client.popular()), 0
            while not read.done():
                await asyncio.sleep(0.01)
                ticks += 1
            server.child.send_signal(signal.SIGCONT)
            with pytest.raises(Unavailable, match=r"no answer within 0\.2 s"):
                read.result()
            assert 2 < ticks < 30
            assert await client.history("u") == []

    asyncio.run(main())


@pytest.mark.parametrize("given", ["a URL", "a connection"])
def test_a_blocking_client_keeps_its_timeout(start, given):
    server = start.server()
    client = Client(
        server.url if given == "a URL" else redis.Redis.from_url(server.url), timeout=0.2
    )
    client.popular()
    server.child.send_signal(signal.SIGSTOP)
    started = time.monotonic()
    with pytest.raises(Unavailable):
        client.popular()
    server.child.send_signal(signal.SIGCONT)
    assert time.monotonic() - started < 3  # well before the default
    assert client.history("u") == []


def test_a_cancelled_call_leaves_no_answer_for_the_next(store):
    store.load("; ".join(f"u{n}:i{n}" for n in range(50)))

    async def main():
        async with AsyncClient(store.server.url, "one") as client:
            cancelled = 0
            for n in range(300):
                call = asyncio.create_task(client.recommend(f"u{n % 50}", friends=["u1", "u2"]))
                for _ in range(n % 15):
                    await asyncio.sleep(0)
                cancelled += call.cancel()
                await asyncio.wait([call])
                assert items(await client.history(f"u{n % 50}")) == [f"i{n % 50}"]
            assert client._connection._permits._value == 100
            (pool,) = client._connection._pools.values()
            assert (cancelled > 50, len(pool._in_use_connections)) == (True, 0)

    asyncio.run(main())


def test_it_connects_again_after_a_restart(start):
    store = Store(start.server(), "default")
    with Awaited(store.server.url) as client:
        client.push("u", "A")
        store.redis.client_kill_filter(_type="normal", skipme=True)
        store.redis.script_flush()
        client._runner.run(asyncio.sleep(0.05))
        client.push("u", "B")
    assert store.stream.state().pending == 2


def test_uuids_are_ids(store):
    user, item = uuid.UUID(int=1), uuid.UUID(int=2)
    store.wait(store.push(user, item))
    assert items(store.history(user)) == [str(item)]
    assert store.popular(exclude=[item]) == []


def test_a_data_frame_with_gaps_and_datetimes(store):
    frame = pd.DataFrame(
        {
            "user": [7.0, 7.0, 7.0],
            "item": pd.Categorical(["A", "B", "C"]),
            "value": [2.5, None, 1],
            "time": pd.to_datetime(["2020-01-01", "2020-01-02", None]),
            "type": pd.array(["buy", pd.NA, None], dtype="string"),
        }
    )
    store.wait(store.push_many(frame))
    untimed, second, first = store.history(7)
    assert first == {"item": "A", "type": "buy", "value": 2.5, "time": 1577836800, "count": 1}
    assert (second.type, second.value, untimed.item) == ("view", None, "C")
    with pytest.raises(InvalidInput, match="index 1: user is missing"):
        store.push_many(frame.assign(user=[7, None, 7]))


@pytest.mark.parametrize("timeout", [0, -1, "1", float("nan")])
def test_a_bad_timeout_is_refused(timeout):
    with pytest.raises(InvalidInput, match="timeout must be"):
        AsyncClient("redis://localhost", timeout=timeout)


def test_a_burst_of_calls_shares_a_hundred_sockets(start):
    server = start.server()

    async def main():
        async with AsyncClient(server.url, timeout=60) as client:
            assert await asyncio.gather(*(client.popular() for _ in range(1000))) == [[]] * 1000
            return server.redis.info()["connected_clients"]

    assert 50 < asyncio.run(main()) <= 102  # and the test's, and one that asked for a Cluster
