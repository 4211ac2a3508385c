"""Reads beside a bare HGET, start-up, and how much steady traffic one worker keeps up with."""

import json
import re
import subprocess
import sys
import threading
import time
from itertools import cycle
from queue import SimpleQueue
from urllib.request import urlopen

import numpy as np
import pandas as pd
import redis

from recstore.store.formats.entries import Position
from recstore.store.waiting import Visibility
from scripts.benchmarks.rig import LARGE, Rig, median_seconds
from scripts.harness import RECSTORE, Process, environment, free_port

_RATES = (12_000, 8000, 5000, 3000)
_RATES_ON_LARGE_DATA = (1500, 1000, 500)
_STEADY_SECONDS = 20
_TICK_SECONDS = 0.02


def reads(events: pd.DataFrame) -> dict[str, float]:
    with Rig(events) as rig:
        rig.run("replay", rig.file)
        client, bare = rig.client, redis.Redis.from_url(rig.server.url)
        users, key = cycle(map(str, rig.loaded["user"].unique().tolist())), client.stream.keys.recs
        figures = {
            "bare_hget_s": median_seconds(lambda: json.loads(bare.hget(key, next(users))), 20_000),  # type: ignore[arg-type]
            "recommend_s": median_seconds(lambda: client.recommend(next(users)), 20_000),
            "command_s": median_seconds(lambda: rig.run("recommend", next(users)), 9),
        }
        client.push_many(
            {"op": "set_item", "item": item, "title": f"Item {item}", "tags": "a,b"}
            for item in rig.loaded["item"].unique()
        )
        rig.run("wait")
        query = f"?user={next(users)}"
        empty = (sys.executable, "-m", "scripts.benchmarks.empty_route")
        figures["empty_sync_route_rps"] = _request_rate(rig, empty, f"/sync{query}")
        figures["empty_async_route_rps"] = _request_rate(rig, empty, f"/async{query}")
        figures["http_rps"] = _request_rate(rig, (*RECSTORE, "serve"), f"/recommendations{query}")
        figures["recommend_titled_s"] = median_seconds(
            lambda: client.recommend(next(users)), 20_000
        )
    return figures


def _request_rate(rig: Rig, program: tuple[str, ...], path: str) -> float:
    port = free_port()
    command, url = [*program, "--port", str(port)], f"http://127.0.0.1:{port}{path}"
    with Process(command, rig.folder / f"{port}.log", env=environment(rig.server.url)) as server:
        server.await_log("http://")
        urlopen(url).close()
        report = subprocess.check_output(["wrk", "-t1", "-c16", "-d5", url], text=True)
    assert "Non-2xx" not in report
    return float(re.findall(r"Requests/sec:\s*([\d.]+)", report)[0])


def steady(events: pd.DataFrame) -> dict[str, float]:
    """The highest rate that keeps both limits. Each starts from the same store."""
    figures: dict[str, float] = {}
    for rate in _RATES_ON_LARGE_DATA if len(events) > LARGE else _RATES:
        with Rig(events) as rig:
            rig.run("replay", rig.file)
            rig.start_worker()
            visible, fresh, written = _hold_rate(rig, rate)
            figures |= {f"p99_s_at_{rate}": visible, f"fresh_s_at_{rate}": fresh}
            if visible <= 1 and fresh <= 30:
                rig.run("verify")
                return figures | {"rate": rate, "bytes_per_event": written}
    return figures


def _hold_rate(rig: Rig, rate: int) -> tuple[float, float, float]:
    """The 99th percentile until visible, the longest until the active users follow, bytes each."""
    # The held-back tenth runs out, so further events are those of new users who copy old ones.
    count, size = rate * _STEADY_SECONDS, max(1, round(rate * _TICK_SECONDS))
    rest, step = rig.take(rig.events_left), int(rig.events["user"].max()) + 1
    copied = rig.events.sort_values("user")[:count].sample(frac=1, random_state=0)
    traffic = pd.concat([rest, copied.assign(user=copied["user"] + step)])[:count].to_dict(
        "records"
    )
    stream, before = rig.client.stream, rig.redis_info("total_net_input_bytes")
    queues: list[SimpleQueue[tuple[float, str] | None]] = [SimpleQueue(), SimpleQueue()]
    delays: list[list[float]] = [[], []]

    def is_reached(which: int, receipt: str) -> bool:
        if not which:
            return stream.connection.run(Visibility(stream.outbox, receipt).poll(0.5))
        return stream.state(brief=True).followed >= Position.parse(receipt)

    def watch(which: int) -> None:
        for due, receipt in iter(queues[which].get, None):
            while not is_reached(which, receipt):
                time.sleep(0.1 * which)
            delays[which].append(time.perf_counter() - due)

    watchers = [threading.Thread(target=watch, args=(which,)) for which in range(2)]
    for watcher in watchers:
        watcher.start()
    started = time.perf_counter()
    for first in range(0, len(traffic), size):
        due = started + first / rate  # delays count from here, even if the pusher is late
        time.sleep(max(0, due - time.perf_counter()))
        receipt = rig.client.push_many(traffic[first : first + size])
        for queue in queues:
            queue.put((due, receipt))
    for queue, watcher in zip(queues, watchers, strict=True):
        queue.put(None)
        watcher.join()
    written = (rig.redis_info("total_net_input_bytes") - before) / len(traffic)
    return float(np.percentile(delays[0], 99)), max(delays[1]), written
