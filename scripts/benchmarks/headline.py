"""recstore beside the refit script: live waves, a backfill, and memory."""

import statistics
import sys
from collections import defaultdict
from functools import partial

import pandas as pd

from scripts.benchmarks.refit import Refit, shape_of
from scripts.benchmarks.rig import LARGE, Rig, seconds

WAVES = {1: 100, 100: 7, 1000: 2}
"""How many of each size a round has."""
_ROUNDS = 3


def headline(events: pd.DataFrame, preset: str | None = None) -> dict[str, float]:
    """Each figure is the median of the rounds, in each of which both take their turn."""
    rounds: dict[str, list[float]] = defaultdict(list)

    def note(name: str, ours: float, theirs: float) -> None:
        for key, value in (("{}_s", ours), ("refit_{}_s", theirs), ("{}_ratio", theirs / ours)):
            rounds[key.format(name)].append(value)

    with Rig(events) as rig:
        redis, url = rig.server.redis, rig.server.url
        for _ in range(_ROUNDS):
            redis.flushall()
            theirs = rig.run(rig.file, url, program=(sys.executable, "-m", Refit.__module__))
            redis.flushall()
            if preset:
                rig.run("config", "use", preset)
            note("backfill", rig.run("replay", rig.file), theirs)
        rig.start_worker()

        refit = Refit(url, rig.loaded, shape_of(events))
        for size, count in [*WAVES.items()] * _ROUNDS:
            waves = [rig.take(size) for _ in range(count)]
            times = [rig.visible_after(wave) for wave in waves]
            rig.settle()
            some = waves[: 1 if len(events) > LARGE else 3]
            theirs = statistics.median(seconds(partial(refit.push, wave)) for wave in some)
            # A rate counts every wave; the latency of one event is the typical one.
            note(
                f"wave_{size}", (statistics.mean if size > 1 else statistics.median)(times), theirs
            )
        redis.delete(*redis.keys("refit:*"))

        rig.client.push_many(rig.take(rig.events_left).to_dict("records"))
        rig.settle()
        figures = {"redis_mb": rig.redis_info("used_memory") / 1e6}
        rig.run("verify")
    return {name: statistics.median(values) for name, values in rounds.items()} | figures


def cosine(events: pd.DataFrame) -> dict[str, float]:
    """With the refit script's own arithmetic."""
    return headline(events, "cosine")
