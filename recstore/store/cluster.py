"""Which node of a Redis Cluster serves a namespace, whose keys all share one slot."""

import math
import threading
import time
from collections.abc import Callable
from typing import Any

from redis.crc import key_slot

from recstore.errors import Unavailable
from recstore.store.failures import Moved, Refused
from recstore.store.plans import Address, Topology

_SKIPPED_SECONDS = 5.0


class Cluster:
    """It asks only at first and after a failure. Any server with a URL may turn out to be one."""

    def __init__(self, ask: Callable[[Address], Any], seed: Address, tag: str) -> None:
        self._ask, self._slot = ask, key_slot(tag.encode())
        self._failed_at = {seed: -math.inf}
        """Every node that is known, the one to ask first at the front."""
        self.known: Topology | None = None
        self.must_ask, self._lock = True, threading.Lock()

    def doubt(self, address: Address, error: Exception) -> None:
        if isinstance(error, Moved):
            self.must_ask = True
            if error.address:
                self._put_first((error.address[0] or address[0], error.address[1]))
        elif self.known and isinstance(error, Unavailable) and not isinstance(error, Refused):
            self.must_ask, self._failed_at[address] = True, time.monotonic()

    def topology(self, is_urgent: bool = False) -> Topology | None:
        """None if it is no cluster."""
        if self.must_ask or (is_urgent and self.known):
            with self._lock:
                if self.must_ask or is_urgent:
                    self._ask_any()
        return self.known

    def _ask_any(self) -> None:
        lately, failed_at = time.monotonic() - _SKIPPED_SECONDS, self._failed_at.copy()
        failure: Unavailable | None = None
        for node in sorted(failed_at, key=lambda node: max(failed_at[node], lately)):
            try:
                ranges = self._ask(node)
            except Refused as error:
                if not self.known and "BUSY" not in str(error):
                    self.must_ask = False
                    return
                failure = error
            except Unavailable as error:
                failure, self._failed_at[node] = error, time.monotonic()
            else:
                if self._learn(node, ranges):
                    return
        raise failure or Unavailable(f"no node of the Redis Cluster serves the slot {self._slot}")

    def _learn(self, asked: Address, ranges: list[Any]) -> bool:
        """A node lists only those replicas that have not failed, and have had a copy."""
        found = None
        for first, last, *nodes in ranges:
            addresses = [((host or b"").decode() or asked[0], port) for host, port, *_ in nodes]
            self._failed_at = dict.fromkeys(addresses, -math.inf) | self._failed_at
            if first <= self._slot <= last:
                found = Topology(0, False, addresses[0], len(addresses) - 1)
        if found:
            self.known, self.must_ask = found, False
            self._put_first(found.address)
        return bool(found)

    def _put_first(self, node: Address) -> None:
        self._failed_at = {node: -math.inf} | self._failed_at
