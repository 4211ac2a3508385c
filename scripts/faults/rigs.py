"""The deployments under trial, and the faults that each can suffer."""

import csv
import random
import signal
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import ClassVar

from redis import OutOfMemoryError, RedisError, ResponseError

from recstore import Client, RecstoreError
from recstore.store.formats.entries import Position
from recstore.store.scripts import COMMIT, PUSH
from recstore.store.state import LEASE_SECONDS, State
from scripts.faults.load import Load
from scripts.faults.proxy import Proxy
from scripts.harness import (
    RECSTORE,
    Process,
    Server,
    Sharded,
    SteppedClock,
    Watched,
    Worker,
    environment,
    eventually,
)

_MANAGED = ("on", ">secret", "~*", "+@all", "-@dangerous")
_USERS = ("app", "worker0", "worker1", "worker2")
_OPTIONS = (
    *("--appendonly", "yes", "--appendfsync", "always", "--maxmemory-policy", "volatile-lru"),
    *(word for user in _USERS for word in ("--user", user, *_MANAGED)),
)


class Rig(ExitStack):
    FAULTS: ClassVar[dict[str, set[str]]] = {
        "kill": {"workers"},
        "pause": {"workers"},
        "deny_holder": {"workers"},
        "kill_replay": {"replay"},
    }
    """Each with what it disturbs. Two that disturb different things may overlap."""

    servers: Sequence[Server]
    client: Client
    """Undisturbed by the proxies."""
    load: Load

    def __init__(self, folder: Path, rng: random.Random) -> None:
        super().__init__()
        self.folder, self.rng = folder, rng
        self.workers: list[Worker] = []

    def url(self, user: str) -> str:
        raise NotImplementedError

    def await_calm(self) -> None:
        """Until the deployment could take any fault."""

    def start_workers(self, count: int, program: Sequence[str]) -> None:
        for n in range(count):
            worker = Worker(self.url(f"worker{n}"), self.folder / f"{n}.log", program=program)
            self.workers.append(self.enter_context(worker))

    def state(self) -> State:
        def read() -> State | None:
            with suppress(RecstoreError):
                return self.client.stream.state()
            return None

        state = eventually(read)
        assert state
        return state

    def kill(self) -> None:
        worker = self._holder()
        worker.stop(signal.SIGKILL)
        worker.start()

    def pause(self) -> None:
        worker = self._holder()
        worker.child.send_signal(signal.SIGSTOP)
        time.sleep(LEASE_SECONDS + 0.2)
        self._await_successor(worker)
        worker.child.send_signal(signal.SIGCONT)

    def deny_holder(self) -> None:
        """Its commits fail half way, while it goes on renewing its lease."""
        worker = self._holder()
        self._permit(worker, "-" + self.rng.choice(["xtrim", "xadd", "xread"]))
        time.sleep(1)
        self._await_successor(worker)
        self._permit(worker, "+@stream")

    def kill_replay(self) -> None:
        """Killed after a third of the file, then run again to its end."""
        story = self.load.new_story()
        story.confirmed = [story.add(self.rng, is_timed=True) for _ in range(300)]
        with (path := self.folder / "history.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, ["user", "item", "type", "value", "time"])
            writer.writeheader()
            writer.writerows(story.confirmed * 100)
        a_third = self.state().progress.applied + 10_000
        command, log = [*RECSTORE, "replay", str(path)], self.folder / "replay.log"
        with Process(command, log, env=environment(self.url("app"))) as replay:
            has_ended = replay.child.poll
            eventually(lambda: self.state().progress.applied > a_third or has_ended(), 120)
            replay.stop(signal.SIGKILL)
            for _ in range(20):  # another fault may be under way
                replay.start()
                if replay.child.wait(120) == 0:
                    return
        raise AssertionError(f"the replay kept failing; see {log}")

    def _holder(self) -> Worker:
        return eventually(
            lambda: [each for each in self.workers if each.holds(self.state().holder)]
        )[0]

    def _await_successor(self, worker: Worker) -> None:
        """Not for long: an overlapping fault may keep the others away, or have cured this one."""
        if len(self.workers) > 1:
            with suppress(TimeoutError):
                eventually(lambda: (name := self.state().holder) and not worker.holds(name), 8)
                confirmed = self.load.tally["confirmed"]
                eventually(lambda: self.load.tally["confirmed"] > confirmed + 10, 8)

    def _permit(self, worker: Worker, rule: str) -> None:
        user = f"worker{self.workers.index(worker)}"

        def is_set(server: Server) -> bool:
            with suppress(RedisError):
                return bool(server.redis.execute_command("ACL", "SETUSER", user, rule))
            return False

        eventually(lambda: all(map(is_set, self.servers)))


class Single(Rig):
    """One server, behind a proxy for the app and one for the workers."""

    FAULTS: ClassVar[dict[str, set[str]]] = Rig.FAULTS | {
        "restart": {"server"},
        "cut_commit": {"network"},
        "cut_push": {"network"},
        "partition": {"network"},
        "fill": {"server", "workers", "replay"},
        "step_clock": {"clock"},
    }

    def __init__(self, folder: Path, rng: random.Random) -> None:
        super().__init__(folder, rng)
        self.clock = SteppedClock.if_available(folder)
        self._server = self.enter_context(
            Server(folder, *_OPTIONS, env=self.clock.env if self.clock else None)
        )
        self.servers, self.client = [self._server], Client(self._server.url, "default")
        self._to_app = self.enter_context(closing(Proxy(self._server.port)))
        self._to_workers = self.enter_context(closing(Proxy(self._server.port)))

    def url(self, user: str) -> str:
        return f"redis://{user}:secret@{(self._to_app if user == 'app' else self._to_workers).host}"

    def restart(self) -> None:
        self._server.stop(self.rng.choice([signal.SIGKILL, signal.SIGTERM]))
        time.sleep(self.rng.random())
        self._server.start()

    def cut_commit(self) -> None:
        self._to_workers.cut_reply_to(COMMIT.sha.encode())

    def cut_push(self) -> None:
        self._to_app.cut_reply_to(PUSH.sha.encode())

    def partition(self) -> None:
        """For longer than a lease and a timeout, so that writes arrive after they were given up."""
        proxy = self.rng.choice([self._to_app, self._to_workers])
        proxy.is_open.clear()
        time.sleep(5.5)
        proxy.is_open.set()

    def fill(self) -> None:
        """The limit stays where it is until the workers have drained the backlog under it."""
        redis, story = self._server.redis, self.load.new_story()
        for worker in self.workers:
            worker.child.send_signal(signal.SIGSTOP)
        redis.config_set("maxmemory", redis.info("memory")["used_memory"] + 3 * 2**20)
        event = story.add(self.rng, is_timed=True)
        with suppress(OutOfMemoryError):
            while True:
                receipt = redis.xadd(self.client.stream.keys.events, event | {"pad": "x" * 5000})
                story.confirmed = [event]
        for worker in self.workers:
            worker.child.send_signal(signal.SIGCONT)
        eventually(lambda: self.state().visible >= Position.of(receipt), 120)
        redis.config_set("maxmemory", 0)

    def step_clock(self) -> None:
        assert self.clock, "stepping the clock needs libfaketime; see docs/development.md"
        before, ahead = (
            self.state().now / 1000 - time.time(),
            self.rng.choice([-3600, -60, 60, 3600]),
        )
        ahead = 0 if abs(ahead - before) < 30 else ahead
        self.clock.set(ahead)
        eventually(lambda: abs(self.state().now / 1000 - time.time() - ahead) < 5)


class WithSentinel(Rig):
    FAULTS: ClassVar[dict[str, set[str]]] = Rig.FAULTS | {
        "planned_failover": {"server"},
        "crash_primary": {"server"},
        "freeze_primary": {"server"},
    }

    def __init__(self, folder: Path, rng: random.Random) -> None:
        super().__init__(folder, rng)
        self._watched = self.enter_context(Watched(folder, *_OPTIONS))
        self.servers, self.client = self._watched.servers, Client(self._watched.url, "default")

    def url(self, user: str) -> str:
        return f"redis+sentinel://{user}:secret@{self._watched.hosts}/main"

    def await_calm(self) -> None:
        self._watched.await_redundancy()

    def planned_failover(self) -> None:
        old = self._watched.primary

        def has_begun() -> bool:
            with suppress(ResponseError):
                return bool(self._watched.sentinels[0].redis.sentinel_failover("main"))
            return False

        eventually(has_begun)
        eventually(lambda: self._watched.primary is not old)
        self._demote(old)

    def crash_primary(self) -> None:
        (old := self._watched.primary).stop(signal.SIGKILL)
        eventually(lambda: self._watched.primary is not old)
        old.start()
        self._demote(old)

    def freeze_primary(self) -> None:
        """It is cut off from everyone, and comes back believing that it is still the primary."""
        (old := self._watched.primary).child.send_signal(signal.SIGSTOP)
        eventually(lambda: self._watched.primary is not old)
        old.child.send_signal(signal.SIGCONT)
        self._demote(old)

    def _demote(self, old: Server) -> None:
        """Two primaries stand side by side meanwhile. Sentinel would end that after ten seconds."""
        time.sleep(2)
        if (primary := self._watched.primary) is not old:
            self._watched.follow(old, primary)


class WithCluster(Rig):
    FAULTS: ClassVar[dict[str, set[str]]] = Rig.FAULTS | {
        "move_slot": {"server"},
        "switch_shard": {"server"},
        "crash_shard": {"server"},
        "freeze_shard": {"server"},
    }

    def __init__(self, folder: Path, rng: random.Random) -> None:
        super().__init__(folder, rng)
        self._cluster = self.enter_context(Sharded(folder, *_OPTIONS))
        self.servers, self.client = self._cluster.servers, Client(self._cluster.url, "default")

    def url(self, user: str) -> str:
        return self._cluster.shard_of("default")[0].url.replace("//", f"//{user}:secret@")

    def await_calm(self) -> None:
        self._cluster.await_redundancy()

    def move_slot(self) -> None:
        self._cluster.move("default", pause=self.rng.choice([0, 0.1]))

    def switch_shard(self) -> None:
        self._cluster.fail_over("default")

    def crash_shard(self) -> None:
        (old := self._primary()).stop(signal.SIGKILL)
        eventually(lambda: self._primary() is not old)
        old.start()

    def freeze_shard(self) -> None:
        (old := self._primary()).child.send_signal(signal.SIGSTOP)
        eventually(lambda: self._primary() is not old)
        old.child.send_signal(signal.SIGCONT)

    def _primary(self) -> Server:
        return self._cluster.shard_of("default")[0]
