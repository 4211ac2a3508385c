"""Competes for the namespaces' leases from a thread, so that long work never lets one lapse."""

import math
import os
import secrets
import socket
import threading
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import orjson

from recstore.errors import RecstoreError
from recstore.store.keys import Keys
from recstore.store.plans import Address, Argument, Command, Locate, Plan
from recstore.store.scripts import LEASE, RELEASE
from recstore.store.state import LEASE_SECONDS
from recstore.store.transport import Connection
from recstore_worker.health import Health

_TICK_SECONDS = 0.1
_BUSY_SECONDS = 0.5  # work can keep this thread from running, so it leaves more margin
_IDLE_SECONDS = 2.5  # some providers charge for each command


class Identity:
    """What the loops of one worker share."""

    def __init__(self) -> None:
        self.name = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(3)}"
        self.holders: dict[str, str] = {}
        """By namespace, as last seen."""


class Beat(NamedTuple):
    """What one renewal learned. It is only a hint: every write checks the lease inside Redis."""

    tokens: Mapping[str, str]
    """For each namespace that is held."""
    now: int = 0
    primary: Address | None = None
    error: str | None = None


class Leases:
    def __init__(
        self, connection: Connection, namespaces: Sequence[Keys], me: Identity, health: Health
    ) -> None:
        self._connection, self._namespaces = connection, namespaces
        self._name, self._holders, self._health = me.name, me.holders, health
        self.latest = Beat({})
        self._reported: list[Argument] = []
        self._claimed_at, self._vacancy_at = -math.inf, math.inf
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep, name="recstore-leases", daemon=True)

    def start(self) -> None:
        self.claim()
        self._thread.start()

    def claim(self) -> None:
        with self._lock:
            if self._stopping.is_set():
                return
            self._claimed_at, self._reported = time.monotonic(), self._reports()
            keys = [key for each in self._namespaces for key in (each.state, each.old_lease)]
            own = {each.namespace for each in self._namespaces}
            others = Counter(who for name, who in self._holders.copy().items() if name not in own)
            renewal = LEASE(
                keys, self._name, 1000 * LEASE_SECONDS, orjson.dumps(others), *self._reported
            )
            try:
                (now, *answers), primary = self._connection.run(_renewing(renewal))
            except RecstoreError as error:
                self.latest = self.latest._replace(error=str(error))
                self._vacancy_at = time.monotonic() + _BUSY_SECONDS
                return
            tokens = {
                each.namespace: token.decode()
                for each, (is_held, token, *_) in zip(self._namespaces, answers, strict=True)
                if is_held
            }
            self.latest = Beat(tokens, now, primary)
            self._vacancy_at = time.monotonic() + min(left for _, _, left, _ in answers) / 1000
            for each, (*_, holder) in zip(self._namespaces, answers, strict=True):
                self._holders[each.namespace] = holder.decode()

    def release(self) -> list[str]:
        """Returns the namespaces that a standby can now take."""
        with self._lock:
            self._stopping.set()
        with suppress(RecstoreError):  # then they expire
            releases = [RELEASE([each.state], self._name) for each in self._namespaces]
            answers = zip(self._namespaces, self._connection.batch(releases), strict=True)
            return [each.namespace for each, is_wanted in answers if is_wanted]
        return []

    def _reports(self) -> list[Argument]:
        reports = (self._health.report(each.namespace) for each in self._namespaces)
        return [part for is_failing, error in reports for part in (int(is_failing), error)]

    def _keep(self) -> None:
        while not self._stopping.wait(_TICK_SECONDS):
            pause = _IDLE_SECONDS if self._health.is_idle else _BUSY_SECONDS
            is_due = time.monotonic() >= min(self._claimed_at + pause, self._vacancy_at)
            if is_due or self._reports() != self._reported:
                self.claim()


def _renewing(renewal: Command) -> Plan[tuple[Any, Address]]:
    (answer,) = yield [renewal]
    return answer, (yield Locate())[1]
