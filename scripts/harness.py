"""Throwaway Redis servers and worker processes, for tests, fault runs and benchmarks."""

import compileall
import os
import secrets
import shutil
import signal
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, Self, TypeVar

import redis
from redis.crc import key_slot

_Value = TypeVar("_Value")
RECSTORE = (sys.executable, "-m", "recstore")


def eventually(condition: Callable[[], _Value], seconds: float = 60) -> _Value:
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"the condition was still false after {seconds} s")
        time.sleep(0.01)
    return value


def precompile() -> None:
    """As an install does. Under PYTHONDONTWRITEBYTECODE, each process would compile its source."""
    for package in ("recstore", "worker"):
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)


def free_port() -> int:
    """Below those of outgoing connections, one of which could take it before the server does."""
    while True:
        port = 10_000 + secrets.randbelow(22_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def environment(url: str | None, namespace: str = "default") -> dict[str, str]:
    own = {name: value for name, value in os.environ.items() if not name.startswith("RECSTORE_")}
    return own | {"RECSTORE_NAMESPACE": namespace} | ({"RECSTORE_URL": url} if url else {})


class Process:
    def __init__(self, command: Sequence[str], log: Path, **options: Any) -> None:
        self._command, self.log, self._options = command, log, options
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(signal.SIGKILL)

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.child = subprocess.Popen(self._command, stdout=log, stderr=log, **self._options)

    def stop(self, how: int = signal.SIGTERM) -> int:
        self.child.send_signal(how)
        return self.child.wait(30)

    def await_log(self, text: str, times: int = 1) -> None:
        eventually(lambda: self.log.read_text().count(text) >= times, 120)


def _server_binary() -> str:
    if binary := shutil.which("redis-server") or shutil.which("valkey-server"):
        return binary
    raise RuntimeError("install redis-server, or run scripts/run, which does")


class Server(Process):
    def __init__(self, folder: Path, *options: str, env: dict[str, str] | None = None) -> None:
        folder.mkdir(exist_ok=True)
        self.folder, self.port = folder, free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.redis: Any = redis.Redis.from_url(self.url, protocol=2)
        where = ("--port", str(self.port), "--bind", "127.0.0.1", "--dir", str(folder))
        saving = () if "--sentinel" in options else ("--save", "")
        super().__init__(
            [_server_binary(), *options, *where, *saving], folder / "redis.log", env=env
        )

    def start(self) -> None:
        super().start()
        eventually(self._answers)

    def _answers(self) -> bool:
        with suppress(redis.ConnectionError):
            return bool(self.redis.ping())
        return False


class SteppedClock:
    """Moves the clock of a server that runs with `env`, by way of libfaketime."""

    def __init__(self, library: Path, folder: Path) -> None:
        self._file = folder / "clock"
        self.set(0)
        self.env = os.environ | {
            "LD_PRELOAD": str(library),
            "FAKETIME_TIMESTAMP_FILE": str(self._file),
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }

    @classmethod
    def if_available(cls, folder: Path) -> Self | None:
        """Also None where Redis hangs with it, as Debian's build does."""
        for library in Path("/usr/lib").glob("**/faketime/libfaketimeMT.so.1"):
            clock = cls(library, folder)
            with suppress(subprocess.SubprocessError):
                command = [_server_binary(), "--version"]
                subprocess.run(command, env=clock.env, capture_output=True, check=True, timeout=5)
                return clock
        return None

    def set(self, seconds_ahead: int) -> None:
        """It takes up to two seconds to show."""
        (draft := self._file.with_suffix(".new")).write_text(f"{seconds_ahead:+}\n")
        draft.replace(self._file)


class Watched(ExitStack):
    """A primary, a replica, and Sentinels that watch them as the service `main`."""

    def __init__(self, folder: Path, *options: str, sentinels: int = 1) -> None:
        super().__init__()
        folder.mkdir(exist_ok=True)
        options += ("--repl-diskless-sync-delay", "0")
        self.servers = [self.enter_context(Server(folder / name, *options)) for name in "ab"]
        self.follow(self.servers[1], self.servers[0])
        self.sentinels = [self._sentinel(folder / f"sentinel-{n}") for n in range(sentinels)]
        self.hosts = ",".join(f"127.0.0.1:{sentinel.port}" for sentinel in self.sentinels)
        self.url = f"redis+sentinel://{self.hosts}/main"
        self.await_redundancy()

    @property
    def primary(self) -> Server:
        _, port = self.sentinels[0].redis.sentinel_get_master_addr_by_name("main", True)
        return next(server for server in self.servers if server.port == port)

    def follow(self, replica: Server, primary: Server) -> None:
        replica.redis.replicaof("127.0.0.1", primary.port)
        eventually(lambda: replica.redis.info("replication").get("master_link_status") == "up")

    def await_redundancy(self) -> None:
        def is_ready(sentinel: Server) -> bool:
            replicas = sentinel.redis.sentinel_slaves("main")
            states = [(each["flags"], each["master-link-status"]) for each in replicas]
            is_calm = sentinel.redis.sentinel_master("main")["flags"] == "master"
            return is_calm and states == [("slave", "ok")]

        eventually(lambda: all(map(is_ready, self.sentinels)), 120)

    def _sentinel(self, folder: Path) -> Server:
        folder.mkdir()
        (config := folder / "sentinel.conf").write_text(
            f"sentinel monitor main 127.0.0.1 {self.servers[0].port} 1\n"
            "sentinel down-after-milliseconds main 1500\nsentinel failover-timeout main 4000\n"
        )
        return self.enter_context(Server(folder, str(config), "--sentinel"))


class Sharded(ExitStack):
    """A Redis Cluster of three shards, each with that many replicas."""

    def __init__(self, folder: Path, *options: str, replicas: int = 1) -> None:
        super().__init__()
        folder.mkdir(exist_ok=True)
        options += ("--cluster-enabled", "yes", "--cluster-node-timeout", "1500")
        options += ("--repl-diskless-sync-delay", "0", "--repl-ping-replica-period", "1")
        options += ("--cluster-allow-replica-migration", "no")
        buses, self._replicas = [free_port() for _ in range(3 + 3 * replicas)], replicas
        self.servers = [
            self.enter_context(Server(folder / str(bus), *options, "--cluster-port", str(bus)))
            for bus in buses
        ]
        self._ids = {server: _cluster(server, "MYID") for server in self.servers}
        for n, server in enumerate(self.servers):
            _cluster(server, "SET-CONFIG-EPOCH", n + 1)
            if n < 3:
                _cluster(server, "ADDSLOTSRANGE", n * 16384 // 3, (n + 1) * 16384 // 3 - 1)
        for server, (other, bus) in product(self.servers, zip(self.servers, buses, strict=True)):
            _cluster(server, "MEET", "127.0.0.1", other.port, bus)
        # A replica that joins before every node knows all three shards may end as a primary.
        eventually(lambda: [len(view) for view in self._views()] == [3] * len(buses))
        for n, server in enumerate(self.servers[3:]):
            eventually(partial(self._has_joined, server, self.servers[n % 3]))
        self.await_redundancy()
        self.url = self.servers[0].url

    def shard_of(self, tag: str) -> list[Server]:
        """Its primary first, as most of the nodes that answer see it."""
        slot, ports = key_slot(tag.encode()), {server.port: server for server in self.servers}
        views = [
            tuple(port for _, port, *_ in nodes)
            for view in self._views()
            for first, last, *nodes in view
            if first <= slot <= last
        ]
        return [ports[port] for port in statistics.mode(views)]

    def await_redundancy(self) -> None:
        def is_ready() -> bool:
            views = [[(*each[:3], len(each)) for each in view] for view in self._views()]
            if views != views[:1] * len(self.servers):
                return False
            links = (each.redis.info().get("master_link_status", "up") for each in self.servers)
            is_whole = {each[-1] for each in views[0]} == {3 + self._replicas}
            states = (_cluster(each, "INFO") for each in self.servers)
            return is_whole and set(links) == {"up"} and all(b"state:ok" in s for s in states)

        eventually(is_ready, 120)

    def move(self, tag: str, pause: float = 0) -> None:
        """Migrate its slot to another shard, a key at a time."""
        slot, source = key_slot(tag.encode()), self.shard_of(tag)[0]
        primaries = [each for each in self.servers if each.redis.role()[0] == b"master"]
        target = next(each for each in primaries if each is not source)
        _cluster(target, "SETSLOT", slot, "IMPORTING", self._ids[source])
        _cluster(source, "SETSLOT", slot, "MIGRATING", self._ids[target])
        while keys := _cluster(source, "GETKEYSINSLOT", slot, 1):
            source.redis.migrate("127.0.0.1", target.port, keys, 0, 10_000, replace=True)
            time.sleep(pause)
        for server in sorted(primaries, key=lambda each: each is not target):
            _cluster(server, "SETSLOT", slot, "NODE", self._ids[target])

    def fail_over(self, tag: str) -> None:
        """A planned one."""
        _, replica, *_ = self.shard_of(tag)
        _cluster(replica, "FAILOVER")
        eventually(lambda: self.shard_of(tag)[0] is replica)

    def _has_joined(self, replica: Server, primary: Server) -> bool:
        with suppress(redis.ResponseError):
            if replica.redis.role()[0] == b"master":
                _cluster(replica, "REPLICATE", self._ids[primary])
        return replica.redis.info().get("master_link_status") == "up"

    def _views(self) -> Iterator[Any]:
        for server in self.servers:
            with suppress(redis.RedisError):
                yield _cluster(server, "SLOTS")


def _cluster(server: Server, *words: Any) -> Any:
    with redis.Redis.from_url(server.url, socket_timeout=1, protocol=2) as node:
        return node.execute_command("cluster", *words)


class Worker(Process):
    def __init__(
        self,
        url: str,
        log: Path,
        namespace: str = "default",
        program: Sequence[str] = RECSTORE,
        is_cold: bool = False,
    ) -> None:
        super().__init__(
            [*program, "worker", *["--cold"] * is_cold], log, env=environment(url, namespace)
        )

    def cpu_seconds(self) -> float:
        """On Linux."""
        fields = Path(f"/proc/{self.child.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def holds(self, holder: str | None) -> bool:
        return f"-{self.child.pid}-" in (holder or "")
