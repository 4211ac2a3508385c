"""Waiting for a write to show, and finding out if it never will.

A watermark is a stream whose one entry has the id reached, so XREAD can wait for it. But that a
watermark has passed an id does not prove that the entry was applied: Redis may have lost it, and
taken others since. So a receipt is also looked up in the log.
"""

import math
import threading
import time
from typing import Any

from recstore.errors import InvalidInput, RecstoreError, Unavailable, WaitTimeout, WriteLost
from recstore.store.failures import Refused
from recstore.store.formats import receipts
from recstore.store.formats.entries import START, Position
from recstore.store.keys import Keys
from recstore.store.outbox import Outbox, fate_of
from recstore.store.plans import Command, Locate, Pause, Plan
from recstore.store.scripts import CALL, TOUCH
from recstore.store.state import read_state

_BLOCK_SECONDS = 0.5
_POLL_SECONDS = 0.02
# Further callers poll, so that waiting never takes all the connections of a pool.
_blocking = threading.BoundedSemaphore(32)


def wait(outbox: Outbox, receipt: str | bytes | None, timeout: float | None) -> Plan[None]:
    timeout = math.inf if timeout is None else timeout
    deadline, longest = time.monotonic() + timeout, min(_BLOCK_SECONDS, outbox.timeout / 2)
    awaited: list[Visibility | Freshness]
    if receipt is None:
        state, doubtful = (yield from read_state(outbox.keys, False)), outbox.unconfirmed()
        if state.pending and state.newest <= state.fresh:  # the stream began again, with lower ids
            doubtful.append(str(state.newest))
        awaited = [Visibility(outbox, each) for each in doubtful]
        if not state.is_fresh:
            awaited.append(Freshness(outbox.keys, state.newest))
    else:
        awaited = [Visibility(outbox, receipt)]
    for each in awaited:
        answered = time.monotonic()
        while True:
            started, may_block = time.monotonic(), _blocking.acquire(blocking=False)
            try:
                if (yield from each.poll(min(deadline - started, longest) if may_block else 0)):
                    break
                answered = time.monotonic()
            except Unavailable:
                # A primary that steps down drops the clients that it holds blocked.
                if not outbox.follows_failovers() or time.monotonic() > min(
                    answered + outbox.timeout, deadline
                ):
                    raise
            finally:
                if may_block:
                    _blocking.release()
            if time.monotonic() >= deadline:
                raise (yield from timed_out(outbox, timeout))
            yield Pause(max(0, min(started + _POLL_SECONDS, deadline) - time.monotonic()))


def timed_out(outbox: Outbox, timeout: float) -> Plan[WaitTimeout]:
    yield Pause(0)  # a replica's socket is given up once it has refused a write
    state = yield from read_state(outbox.keys, False)
    errors = [worker.error for worker in state.workers if worker.is_failing]
    if state.holder and state.is_fresh and outbox.follows_failovers():
        cause = "a failover is under way, or a replica is behind"
    elif state.holder:
        cause = f"the worker is behind, with {state.pending:,} events pending"
    elif errors:
        cause = f"the worker is failing: {errors[0]}"
    else:
        name = outbox.keys.namespace
        cause = f"no worker is alive for namespace {name!r}; start one with `recstore worker`"
    return WaitTimeout(f"gave up waiting after {timeout:g} s: {cause}")


def call_for_refresh(keys: Keys, until: Position, everyone: bool) -> Plan[None]:
    """Ends the worker's rest. Whoever may only read has to wait for that."""
    try:
        yield [CALL([keys.calls], str(until), int(everyone))]
    except Refused:
        yield Pause(0)  # a replica's socket is given up once it has refused a write


class Freshness:
    def __init__(self, keys: Keys, target: Position) -> None:
        self._keys, self._target = keys, target

    def poll(self, seconds: float) -> Plan[bool]:
        if self._target == START:
            return True
        yield from call_for_refresh(self._keys, self._target, everyone=True)
        (has_passed,) = yield [_passing(self._keys.fresh, self._target, seconds)]
        # The target is never reached if Redis lost it.
        return bool(has_passed) or (yield from read_state(self._keys, brief=True)).is_fresh


class Visibility:
    def __init__(self, outbox: Outbox, receipt: str | bytes) -> None:
        self._outbox, self._keys, self._target = outbox, outbox.keys, Position.parse(receipt)
        self._inquire_at = time.monotonic() + _BLOCK_SECONDS

    def poll(self, seconds: float) -> Plan[bool]:
        """Whether the write is visible, and safe from a failover. Raises if it never will be."""
        if self._target == START:
            return True
        outcome = yield from self._outcome(seconds)
        if not outcome or not (yield from self._stands()):
            return False
        self._outbox.settle(str(self._target))
        if isinstance(outcome, RecstoreError):
            raise outcome
        return True

    def _outcome(self, seconds: float) -> Plan[bool | RecstoreError]:
        keys, target = self._keys, self._target
        look_up = ("XRANGE", keys.receipts, str(target), "+", "COUNT", 1)
        has_passed, lines = yield [_passing(keys.visible, target, seconds), look_up]
        if has_passed and self._is_listed(lines):
            reason = receipts.refusal(lines[0])
            return InvalidInput(reason) if reason else True
        if not has_passed and seconds <= 0 and time.monotonic() < self._inquire_at:
            return False
        self._inquire_at = time.monotonic() + _BLOCK_SECONDS
        ((is_queued, lines, is_within_log, cursor),) = yield [fate_of(keys, target)]
        if is_queued or self._is_listed(lines):
            return False
        if Position.of(cursor) >= target and not is_within_log:
            return bool(has_passed)  # too old to tell
        return (yield from self._is_primary()) and WriteLost(
            f"Redis does not have the write with receipt {target}: it was lost in a crash or a "
            "failover, or trimmed from the stream. Send it again"
        )

    def _is_listed(self, lines: list[Any]) -> bool:
        return bool(lines) and receipts.lists(lines[0], self._target)

    def _is_primary(self) -> Plan[bool]:
        """A replica may only be behind. In a Cluster it would send the question on."""
        _, asked = yield Locate()
        try:
            yield [TOUCH([self._keys.state])]
            return bool((yield Locate())[1] == asked)
        except Refused:
            return False

    def _stands(self) -> Plan[bool]:
        """This is still the primary, and any replica that succeeds it will agree."""
        if not self._outbox.follows_failovers():
            return True
        topology, address = yield Locate(is_urgent=True)
        if topology.is_switching or topology.address != address:
            return False
        if not topology.replicas:
            return True
        yield [TOUCH([self._keys.state])]
        seconds = min(_BLOCK_SECONDS, self._outbox.timeout / 2)
        (copies,) = yield [("WAIT", topology.replicas, math.ceil(1000 * seconds))]
        return bool(copies >= topology.replicas and (yield Locate())[1] == address)


def _passing(watermark: str, target: Position, seconds: float) -> Command:
    block = ("BLOCK", math.ceil(1000 * seconds)) if seconds > 0 else ()
    return ("XREAD", *block, "STREAMS", watermark, str(target.before()))
