"""Throwaway Redis servers and worker processes, for tests, fault runs and benchmarks."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import redis

_Value = TypeVar("_Value")
RECSTORE = (sys.executable, "-m", "recstore")


def eventually(condition: Callable[[], _Value], seconds: float = 60) -> _Value:
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"the condition was still false after {seconds} s")
        time.sleep(0.01)
    return value


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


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


class Server(Process):
    def __init__(self, folder: Path, *options: str) -> None:
        binary = shutil.which("redis-server") or shutil.which("valkey-server")
        if not binary:
            raise RuntimeError("install redis-server, or run scripts/run, which does")
        folder.mkdir(exist_ok=True)
        self.folder, self.port = folder, free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.redis: Any = redis.Redis.from_url(self.url, protocol=2)
        where = ("--port", str(self.port), "--bind", "127.0.0.1", "--dir", str(folder))
        saving = () if "--sentinel" in options else ("--save", "")
        super().__init__([binary, *options, *where, *saving], folder / "redis.log")

    def start(self) -> None:
        super().start()
        eventually(self._answers)

    def _answers(self) -> bool:
        with suppress(redis.ConnectionError):
            return bool(self.redis.ping())
        return False


class Worker(Process):
    def __init__(
        self, url: str, log: Path, namespace: str = "default", program: Sequence[str] = RECSTORE
    ) -> None:
        super().__init__([*program, "worker"], log, env=environment(url, namespace))

    def holds(self, holder: str | None) -> bool:
        return f"-{self.child.pid}-" in (holder or "")
