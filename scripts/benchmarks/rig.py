"""A Redis with most of a data set loaded, a real worker, and the rest of the events to push."""

import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from recstore import Client
from scripts.harness import RECSTORE, Server, Worker, environment

PATIENCE = 900
LARGE = 2_000_000
_MOST_HELD_BACK = 1_000_000


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def median_seconds(action: Callable[[], object], times: int) -> float:
    return statistics.median(seconds(action) for _ in range(times))


def longest_wait(action: Callable[[], object], probe: Callable[[], object]) -> tuple[float, float]:
    """The time of the action, and that of the slowest probe meanwhile."""
    with ThreadPoolExecutor(1) as pool:
        step, longest = pool.submit(seconds, action), 0.0
        while not wait([step], 0.002).done:
            longest = max(longest, seconds(probe))
    return step.result(), longest


class Rig(ExitStack):
    def __init__(self, events: pd.DataFrame) -> None:
        super().__init__()
        self.folder = Path(self.enter_context(TemporaryDirectory()))
        self.server = self.enter_context(Server(self.folder))
        self.client = Client(self.server.url, "default")
        self.events, self._used = events, len(events) - min(len(events) // 10, _MOST_HELD_BACK)
        self.loaded, self.file = events[: self._used], self.folder / "events.csv"
        self.loaded.to_csv(self.file, index=False)

    def run(self, *words: object, program: Sequence[str] = RECSTORE) -> float:
        """The time of a whole command."""
        command, variables = [*program, *map(str, words)], environment(self.server.url)
        return seconds(
            lambda: subprocess.run(command, env=variables, check=True, stdout=subprocess.DEVNULL)
        )

    def start_worker(self) -> float:
        """The time from starting the process until a first event is visible."""
        started = time.perf_counter()
        self.worker = self.enter_context(Worker(self.server.url, self.folder / "worker.log"))
        self.client.wait(self.client.remove("nobody", "nothing"), PATIENCE)
        return time.perf_counter() - started

    @property
    def events_left(self) -> int:
        return len(self.events) - self._used

    def take(self, count: int) -> pd.DataFrame:
        assert count <= self.events_left
        self._used += count
        return self.events[self._used - count : self._used]

    def visible_after(self, wave: pd.DataFrame) -> float:
        events = wave.to_dict("records")
        return seconds(lambda: self.client.wait(self.client.push_many(events), PATIENCE))

    def settle(self) -> None:
        self.client.wait(timeout=PATIENCE)

    def redis_info(self, name: str) -> Any:
        return self.server.redis.info()[name]

    def worker_peak_bytes(self) -> int:
        status = Path(f"/proc/{self.worker.child.pid}/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])
