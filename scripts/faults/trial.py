"""One seeded run: a deployment under load, faults alone and in pairs, and a reckoning."""

import random
import sys
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from recstore.operations.verify import verify
from scripts.faults.load import NEIGHBOURS, Load
from scripts.faults.rigs import Rig
from scripts.harness import eventually

Step = Sequence[str]
"""Faults that are injected together."""

_OVERLAPPING_SHARE = 0.4
# The trials' stores are small, so rounds must be shared however few users they have.
_WORKER = """
from recstore.cli import main
from recstore_worker import follower, refresh
refresh._LEAST_USERS_TO_SHARE, follower._RETRY_SECONDS = 1, 1
{}
main()
"""
_WITHOUT_FENCE = """
import hashlib, re
from recstore.store.scripts import _SOURCES, COMMIT
source = re.sub(rb"return redis.error_reply..FENCED.*", b"", _SOURCES[COMMIT.sha])
COMMIT.sha = hashlib.sha1(source).hexdigest()
_SOURCES[COMMIT.sha] = source
"""


def schedule(rig: type[Rig], faults: int, seed: int) -> list[Step]:
    """Each kind equally often."""
    rng, kinds = random.Random(seed), list(rig.FAULTS)
    left = [kinds[at % len(kinds)] for at in range(faults)]
    rng.shuffle(left)
    steps = []
    while left:
        step = [left.pop()]
        partners = [kind for kind in left if rig.FAULTS[kind].isdisjoint(rig.FAULTS[step[0]])]
        if partners and rng.random() < _OVERLAPPING_SHARE:
            left.remove(partners[0])
            step.append(partners[0])
        steps.append(step)
    return list(steps)


class Trial:
    def __init__(
        self, rig: type[Rig], folder: Path, seed: int, workers: int, fenced: bool = True
    ) -> None:
        folder.mkdir(exist_ok=True)
        self._rig, self._seed, self._workers = rig(folder, random.Random(seed)), seed, workers
        self._program = (sys.executable, "-c", _WORKER.format("" if fenced else _WITHOUT_FENCE))
        self.injected: Counter[str] = Counter()
        self.tally: Counter[str] = Counter()

    def run(self, steps: Sequence[Step]) -> list[str]:
        """Returns what went wrong."""
        with self._rig as rig, ThreadPoolExecutor(2) as pool:
            # A small backlog makes a replay go in many chunks, between which it can be killed.
            limits = {"max_history": 50, "max_backlog": 5000}
            rig.client.configure({"neighbours": NEIGHBOURS, "recommendations": NEIGHBOURS} | limits)
            rig.start_workers(self._workers, self._program)
            rig.load = Load(rig.url("app"), self._seed)
            self.tally = rig.load.tally
            try:
                for step in steps:
                    self._await_recovery()
                    list(pool.map(self._inject, step))
                    self.injected.update(step)
                    self.tally["overlapping faults"] += len(step) * (len(step) > 1)
                self._await_recovery()
            finally:
                rig.load.stop()
            return rig.load.problems + self._reckon()

    def _inject(self, fault: str) -> None:
        time.sleep(self._rig.rng.random() / 2)
        getattr(self._rig, fault)()

    def _await_recovery(self) -> None:
        self._rig.await_calm()
        confirmed = self.tally["confirmed"]
        eventually(lambda: self.tally["confirmed"] > confirmed + 10, 120)
        for worker in self._rig.workers:
            status = worker.child.poll()
            assert status is None, f"a worker exited with status {status}; see {worker.log}"

    def _reckon(self) -> list[str]:
        client = self._rig.client
        client.wait(timeout=120)
        problems = list(verify(client.stream, lambda each: client.wait(each, 120))["examples"])
        if wrong := [story for story in self._rig.load.stories if not story.is_told_by(client)]:
            found = {user: client.history(user) for user in wrong[0].users}
            problems.append(f"{len(wrong)} stories lost or gained records: {wrong[0]} left {found}")
        queued = client.stream.connection.client.xinfo_stream(client.stream.keys.events)
        if (applied := client.stream.state().progress.entries) != queued["entries-added"]:
            problems.append(f"{queued['entries-added']} entries were queued, but {applied} applied")
        logs = (worker.log.read_text() for worker in self._rig.workers)
        return problems + [
            log[log.index("Traceback") :][:3000] for log in logs if "Traceback" in log
        ]
