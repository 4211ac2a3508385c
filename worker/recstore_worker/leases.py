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
from recstore.store.formats.journal import Head
from recstore.store.keys import Keys
from recstore.store.plans import Address, Command, Locate, Plan
from recstore.store.scripts import LEASE, RELEASE
from recstore.store.state import LEASE_SECONDS
from recstore.store.transport import Connection
from recstore_worker.follower import Follower
from recstore_worker.health import Health

_TICK_SECONDS = 0.1
_BUSY_SECONDS = 0.5  # work can keep this thread from running, so it leaves more margin
_IDLE_SECONDS = 2.5  # some providers charge for each command


class Identity:
    """What the loops of one worker share."""

    def __init__(self, is_warm: bool = False) -> None:
        self.is_warm = is_warm
        """Whether it keeps a model of the namespaces that others hold."""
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
    journals: Mapping[str, Head] = {}
    readers: Mapping[str, list[tuple[int, bool]]] = {}
    """For each namespace and other standby: the last line that it has read, and if it is warm."""


class Leases:
    def __init__(
        self,
        connection: Connection,
        namespaces: Sequence[Keys],
        me: Identity,
        health: Health,
        followers: Mapping[str, Follower],
    ) -> None:
        self._connection, self._namespaces = connection, namespaces
        self._name, self._holders, self._health = me.name, me.holders, health
        self.latest, self._followers = Beat({}), followers
        self._reported: list[tuple[int, str, bool]] = []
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
            reports = zip(self._namespaces, self._reported, strict=True)
            told = [part for each, report in reports for part in (*report[:2], self._follows(each))]
            renewal = LEASE(keys, self._name, 1000 * LEASE_SECONDS, orjson.dumps(others), *told)
            try:
                (now, *answers), primary = self._connection.run(_renewing(renewal))
            except RecstoreError as error:
                self.latest = self.latest._replace(error=str(error))
                self._vacancy_at = time.monotonic() + _BUSY_SECONDS
                return
            tokens: dict[str, str] = {}
            journals, readers, soonest = {}, {}, math.inf
            for each, answer in zip(self._namespaces, answers, strict=True):
                is_held, token, left, holder, journal, others = answer
                name, soonest = each.namespace, min(soonest, left / 1000)
                tokens |= {name: token.decode()} if is_held else {}
                self._holders[name], journals[name] = holder.decode(), Head.decode(journal)
                readers[name] = [(int(read.split()[0]), read.endswith(b" 1")) for read in others]
            self.latest = Beat(tokens, now, primary, None, journals, readers)
            self._vacancy_at = time.monotonic() + soonest

    def release(self) -> list[str]:
        """Returns the namespaces that a standby can now take."""
        with self._lock:
            self._stopping.set()
        with suppress(RecstoreError):  # then they expire
            releases = [RELEASE([each.state], self._name) for each in self._namespaces]
            answers = zip(self._namespaces, self._connection.batch(releases), strict=True)
            return [each.namespace for each, is_wanted in answers if is_wanted]
        return []

    def _reports(self) -> list[tuple[int, str, bool]]:
        """A change in these is told at once."""
        return [
            (int(is_failing), error, name in self._followers and self._followers[name].is_warm)
            for name in (each.namespace for each in self._namespaces)
            for is_failing, error in [self._health.report(name)]
        ]

    def _follows(self, keys: Keys) -> str:
        follower = self._followers.get(keys.namespace)
        return f"{follower.read} {follower.is_warm:d}" if follower else ""

    def _keep(self) -> None:
        while not self._stopping.wait(_TICK_SECONDS):
            pause = _IDLE_SECONDS if self._health.is_idle else _BUSY_SECONDS
            is_due = time.monotonic() >= min(self._claimed_at + pause, self._vacancy_at)
            if is_due or self._reports() != self._reported:
                self.claim()


def _renewing(renewal: Command) -> Plan[tuple[Any, Address]]:
    (answer,) = yield [renewal]
    return answer, (yield Locate())[1]
