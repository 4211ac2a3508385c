"""recstore beside the refit script: live waves, a backfill, and memory."""

import statistics
import sys
from functools import partial

import pandas as pd

from scripts.benchmarks.refit import Refit, shape_of
from scripts.benchmarks.rig import Rig, seconds

WAVES = {1: 300, 100: 20, 1000: 7}
_LARGE = 2_000_000


def headline(events: pd.DataFrame) -> dict[str, float]:
    repeats, figures = (1 if len(events) > _LARGE else 3), {}
    with Rig(events) as rig:
        theirs, ours, url = [], [], rig.server.url
        for _ in range(repeats):
            rig.server.redis.flushall()
            script = (sys.executable, "-m", "scripts.benchmarks.refit")
            theirs.append(rig.run(rig.file, url, program=script))
            rig.server.redis.flushall()
            ours.append(rig.run("replay", rig.file))
        figures["refit_backfill_s"] = statistics.median(theirs)
        figures["backfill_s"] = statistics.median(ours)
        figures["worker_ready_s"] = rig.start_worker()

        waves = {size: [rig.take(size) for _ in range(count)] for size, count in WAVES.items()}
        for size, some in waves.items():
            rig.settle()
            times = [rig.visible_after(wave) for wave in some]
            # A rate counts every wave; the latency of one event is the typical one.
            figures[f"wave_{size}_s"] = (statistics.median if size == 1 else statistics.mean)(times)
        rig.client.push_many(rig.take(rig.events_left).to_dict("records"))
        rig.settle()
        figures["redis_mb"] = rig.redis_info("used_memory") / 1e6
        figures["worker_peak_mb"] = rig.worker_peak_bytes() / 1e6
        figures["verify_s"] = rig.run("verify")
        rig.worker.stop()

        refit = Refit(url, rig.loaded, shape_of(events))
        for size, some in waves.items():
            times = [seconds(partial(refit.push, wave)) for wave in some[: 2 * repeats - 1]]
            figures[f"refit_wave_{size}_s"] = statistics.median(times)
    for name in ("backfill", *(f"wave_{size}" for size in WAVES)):
        figures[f"{name}_ratio"] = figures[f"refit_{name}_s"] / figures[f"{name}_s"]
    return figures
