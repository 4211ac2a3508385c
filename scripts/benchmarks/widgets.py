"""Each read of a shop, through each interface, on a synthetic catalogue of a given size."""

import asyncio
import json
import statistics
import time
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from recstore import AsyncClient
from scripts.benchmarks.rig import PATIENCE, Rig, longest_wait, median_seconds, seconds
from scripts.harness import RECSTORE, Process, environment, free_port

_TIMES = 31
_MATCHES = 1000


def widgets(_: Path, size: str) -> dict[str, Any]:
    """Every item has a like, a time of publication and three attributes."""
    count, rng = int(size), np.random.default_rng(0)
    liked = np.concatenate(
        [np.arange(count), (count * rng.random(count * 11 // 9) ** 4).astype(int)]
    )
    events = pd.DataFrame({"user": rng.integers(count // 5, size=len(liked)), "item": liked})
    events["type"] = np.where(rng.random(len(liked)) < 0.2, "purchase", "view")
    events["time"] = 1_700_000_000 + rng.permutation(len(liked))
    side, reads = round((count / _MATCHES) ** 0.5), _reads(count)
    with Rig(events) as rig:
        rig.run("replay", rig.file)
        rig.start_worker()
        columns = (rng.integers(side, size=count).tolist() for _ in range(2))
        details = (
            {"op": "set_item", "item": item, "published": 1_600_000_000 + item}
            | {"attrs": {"brand": f"b{brand}", "category": f"c{category}", "price": item / 100}}
            for item, (brand, category) in enumerate(zip(*columns, strict=True))
        )
        load = seconds(lambda: rig.client.wait(rig.client.push_many(details), PATIENCE))
        rig.settle()
        figures: dict[str, Any] = {"catalogue_s": load}
        figures["redis_mb"] = rig.redis_info("used_memory") / 1e6
        figures["worker_peak_mb"] = rig.worker_peak_bytes() / 1e6

        def all_reads() -> None:
            for method, options in reads.values():
                getattr(rig.client, method)(**options)

        figures["longest_ping_s"] = longest_wait(all_reads, rig.server.redis.ping)[1]
        port = free_port()
        command = [*RECSTORE, "serve", "--port", str(port)]
        with Process(command, rig.folder / "serve.log", env=environment(rig.server.url)) as server:
            server.await_log("http://")
            for name, (method, options) in reads.items():
                times = (
                    median_seconds(partial(getattr(rig.client, method), **options), _TIMES),
                    asyncio.run(_awaited(rig.server.url, method, options)),
                    _over_http(port, method, options),
                    median_seconds(partial(rig.run, *_words(method, options)), 3),
                )
                figures[f"{name}: Python, async, HTTP, command"] = ", ".join(
                    f"{1000 * each:.3g}" for each in times
                )
    return figures


def _reads(count: int) -> dict[str, tuple[str, dict[str, Any]]]:
    """Both filters match a thousand items: the range holds the least popular ones."""
    shelf = {"where": {"brand": "b1", "category": "c1"}}
    dearest = {"where": {"price": {"gte": (count - _MATCHES) / 100}}}
    return {
        "recommend, brand and category": ("recommend", {"user": "7", **shelf}),
        "recommend, price range": ("recommend", {"user": "7", **dearest}),
        "recommend, max_per": ("recommend", {"user": "7", "max_per": {"brand": 1}}),
        "recommend, offset 30": ("recommend", {"user": "7", "offset": 30}),
        "recommend, exclude_seen": ("recommend", {"user": "7", "exclude_seen": ["purchase"]}),
        "recommend, a visit of three": ("recommend", {"visit": ["5", "50", "500"]}),
        "similar, for a user": ("similar", {"item": "5", "user": "7"}),
        "popular, brand and category": ("popular", shelf),
        "popular, price range": ("popular", dearest),
        "popular, purchases": ("popular", {"type": "purchase"}),
        "latest": ("latest", {}),
        "latest, brand and category": ("latest", shelf),
        "again": ("again", {"user": "7"}),
    }


async def _awaited(url: str, method: str, options: dict[str, Any]) -> float:
    times = []
    async with AsyncClient(url, "default") as client:
        for _ in range(_TIMES):
            started = time.perf_counter()
            await getattr(client, method)(**options)
            times.append(time.perf_counter() - started)
    return statistics.median(times)


def _over_http(port: int, method: str, options: dict[str, Any]) -> float:
    connection = HTTPConnection("127.0.0.1", port)
    path = "/recommendations" if method == "recommend" else f"/{method}"

    def ask() -> None:
        connection.request("POST", path, json.dumps(options).encode())
        with connection.getresponse() as response:
            assert (response.status, bool(response.read())) == (200, True)

    return median_seconds(ask, _TIMES)


def _words(method: str, options: dict[str, Any]) -> list[str]:
    words, own = [method, "--json"], "item" if "item" in options else "user"
    for name, value in options.items():
        if name == "max_per":
            value = [f"{attribute}={most}" for attribute, most in value.items()]
        for each in value if isinstance(value, list) else [value]:
            flag = "" if name == own else f"--{name.replace('_', '-')}="
            words.append(flag + (json.dumps(each) if name == "where" else str(each)))
    return words
