"""How three workers share, and what a load, live traffic and a takeover cost as the data grows."""

import resource
import signal
import statistics
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pandas as pd

from recstore import Client
from scripts.benchmarks.rig import PATIENCE, Rig
from scripts.harness import Worker, eventually

_TRICKLE_SECONDS = 0.05
_WATCHED_SECONDS = 40
_ROUNDS = 3


def workers(events: pd.DataFrame) -> dict[str, float]:
    with Rig(events) as rig:
        rig.run("replay", rig.file)
        rig.start_worker()
        logs = (rig.folder / f"standby-{n}.log" for n in range(2))
        standbys = [rig.enter_context(Worker(rig.server.url, log)) for log in logs]
        _await_warm(rig, 2)
        figures = _shares(rig, [rig.worker, *standbys])
        rig.run("verify")
    return figures


def scale(events: pd.DataFrame) -> dict[str, float]:
    with Rig(events) as rig:
        figures = {"backfill_s": rig.run("replay", rig.file), "worker_ready_s": rig.start_worker()}
        figures["wave_1_s"] = statistics.median(rig.visible_after(rig.take(1)) for _ in range(300))
        figures["wave_100_s"] = statistics.mean(rig.visible_after(rig.take(100)) for _ in range(20))
        figures |= _alone(rig)
        rig.take(1000).to_csv(small := rig.folder / "small.csv", index=False)
        figures["replay_1000_rows_s"] = rig.run("replay", small)
        figures["export_events_s"] = rig.run("export", "events", rig.folder / "events.parquet")
        with Worker(rig.server.url, rig.folder / "standby.log"):
            _await_warm(rig, 1)
            figures |= _takeover(rig)
        print(figures, file=sys.stderr, flush=True)  # the rest takes long
        figures["verify_s"] = rig.run("verify")
        largest = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        figures["largest_process_mb"] = 1024 * largest / 1e6
    return figures


def _await_warm(rig: Rig, count: int) -> None:
    eventually(lambda: sum(w.is_warm for w in rig.client.stream.state().workers) == count, PATIENCE)


@contextmanager
def _trickle(rig: Rig) -> Iterator[None]:
    done, pusher = threading.Event(), Client(rig.server.url, "default")

    def push() -> None:
        due = time.monotonic()
        while not done.wait(max(0, (due := due + _TRICKLE_SECONDS) - time.monotonic())):
            pusher.push_many(rig.take(1).to_dict("records"))

    with ThreadPoolExecutor(1) as pool:
        pushing = pool.submit(push)
        try:
            yield
        finally:
            done.set()
        pushing.result()


def _alone(rig: Rig) -> dict[str, float]:
    with _trickle(rig):
        time.sleep(10)
        cpu, received = rig.worker.cpu_seconds(), rig.redis_info("total_net_input_bytes")
        time.sleep(_WATCHED_SECONDS)
        received = rig.redis_info("total_net_input_bytes") - received
        return {
            "trickle_mb_per_s": received / 1e6 / _WATCHED_SECONDS,
            "trickle_cpu": (rig.worker.cpu_seconds() - cpu) / _WATCHED_SECONDS,
            "worker_peak_mb": rig.worker_peak_bytes() / 1e6,
            "redis_mb": rig.redis_info("used_memory") / 1e6,
        }


def _shares(rig: Rig, all_three: list[Worker]) -> dict[str, float]:
    """From when a wave is visible until everyone is fresh."""
    spent = [0.0] * len(all_three)
    rig.settle()
    for _ in range(_ROUNDS):
        rig.visible_after(rig.take(1000))
        before = [worker.cpu_seconds() for worker in all_three]
        rig.settle()
        for at, worker in enumerate(all_three):
            spent[at] += worker.cpu_seconds() - before[at]
    return {"holder_share": spent[0] / sum(spent), "largest_share": max(spent) / sum(spent)}


def _takeover(rig: Rig) -> dict[str, float]:
    with _trickle(rig):
        time.sleep(5)
        rig.worker.stop(signal.SIGKILL)
        killed_at, before = time.perf_counter(), rig.redis_info("total_net_input_bytes")
        rig.client.wait(rig.client.push("someone", "something"), PATIENCE)
        visible = time.perf_counter() - killed_at
    rig.settle()
    return {
        "takeover_visible_s": visible,
        "takeover_fresh_s": time.perf_counter() - killed_at,
        "takeover_written_mb": (rig.redis_info("total_net_input_bytes") - before) / 1e6,
    }
