"""What the Sentinels say of the primary.

redis-py asks them only when it reconnects. After a planned failover the old primary takes writes
for another ten seconds, and then loses them, so recstore also asks while it is connected.
"""

import math
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from recstore.errors import Unavailable
from recstore.store.plans import Command, Topology, paired

Ask = Callable[[Sequence[Command]], list[Any]]

_TRUSTED_SECONDS = 0.1  # Sentinel needs longer than this from announcing a failover to promoting
_SKIPPED_SECONDS = 5.0
_UNFIT = {b"s_down", b"disconnected"}


class Sentinels:
    def __init__(self, sentinels: Sequence[Ask], service: str) -> None:
        self._service = service
        self._skipped_until = dict.fromkeys(sentinels, -math.inf)
        self.known: Topology | None = None
        self._asked_at = -math.inf
        self._lock = threading.Lock()

    @property
    def must_ask(self) -> bool:
        return not self.known or self._asked_at < time.monotonic() - _TRUSTED_SECONDS

    def topology(self, is_urgent: bool = False) -> Topology:
        """If `is_urgent`, as it was at some moment after this call. If none answers, the last."""
        since = time.monotonic() - (0 if is_urgent else _TRUSTED_SECONDS)
        if self._asked_at < since and self._lock.acquire(is_urgent or not self.known):
            try:
                if self._asked_at < since:
                    self._ask_all()
            finally:
                self._lock.release()
        if not self.known:
            raise Unavailable(
                f"cannot reach Redis: no Sentinel names a primary for {self._service!r}. "
                "Check that they run, and the service, passwords and TLS in RECSTORE_URL"
            )
        return self.known

    def _ask_all(self) -> None:
        """A failover is known at first only to the Sentinel that leads it."""
        started, answers = time.monotonic(), []
        for sentinel, until in self._skipped_until.items():
            if started > until or not self.known:
                try:
                    answers.append(self._ask(sentinel))
                except Unavailable:
                    self._skipped_until[sentinel] = started + _SKIPPED_SECONDS
        self.known, self._asked_at = max(answers, default=self.known), started

    def _ask(self, sentinel: Ask) -> Topology:
        questions = ("MASTER", "GET-MASTER-ADDR-BY-NAME", "REPLICAS")
        flat, (host, port), replicas = sentinel([("SENTINEL", q, self._service) for q in questions])
        primary = _fields(flat)
        has_not_moved = (primary[b"ip"], primary[b"port"]) == (host, port)
        down_after = int(primary[b"down-after-milliseconds"])
        return Topology(
            int(primary[b"config-epoch"]),
            has_not_moved and b"failover_in_progress" in primary[b"flags"],
            (host.decode(), int(port)),
            sum(_must_have_writes(_fields(replica), down_after) for replica in replicas),
        )


def _must_have_writes(replica: dict[bytes, bytes], down_after: int) -> bool:
    """Sentinel may promote a replica until its link has been down for ten times `down_after`.

    One that has never had a copy, as the old primary just after a failover, is not waited for.
    """
    is_linked = replica[b"master-link-status"] == b"ok"
    was_linked = 0 < int(replica[b"master-link-down-time"]) <= 10 * down_after
    is_fit = replica[b"role-reported"] == b"slave" and _UNFIT.isdisjoint(
        replica[b"flags"].split(b",")
    )
    return is_fit and (is_linked or was_linked)


def _fields(reply: Any) -> dict[bytes, bytes]:
    return reply if isinstance(reply, dict) else paired(reply)  # an app's client may speak RESP3
