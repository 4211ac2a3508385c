"""The one way into a namespace: plans that append to its stream."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from types import MappingProxyType

from recstore.domain.settings import DEFAULT_BACKLOG
from recstore.errors import StoreFull, Unavailable
from recstore.store.failures import Refused
from recstore.store.formats import FORMAT, receipts
from recstore.store.formats.entries import START, Entry, Instruction, Position, pack_instruction
from recstore.store.keys import Keys
from recstore.store.plans import Address, Command, Locate, Pause, Plan
from recstore.store.scripts import FATE, PUSH, PUSH_WHEN_FULL, Script

_RETRY_SECONDS = 0.005
_NONE: Mapping[Address, str] = MappingProxyType({})


def fate_of(keys: Keys, entry: Position) -> Command:
    return FATE((keys.events, keys.receipts, keys.state), str(entry), str(entry.before()))


class Outbox:
    def __init__(self, keys: Keys, timeout: float, follows_failovers: Callable[[], bool]) -> None:
        self.keys, self.timeout, self.follows_failovers = keys, timeout, follows_failovers
        self._unconfirmed = ContextVar("unconfirmed", default=_NONE)

    def append(self, entries: Sequence[Entry], limited: bool = True) -> Plan[str]:
        """All or none. A `limited` append is refused if it would overfill the backlog."""
        if not entries:
            return str(START)
        yield from self.outwait_failover()
        return (yield from self._push(entries, limited))

    def append_each(self, entries: Sequence[Entry]) -> Plan[str]:
        """A round trip for each. The last receipt speaks for all, also if the slot has moved."""
        receipt, sent, server = str(START), 0, None
        yield from self.outwait_failover()
        for entry in entries:
            try:
                before, receipt = receipt, (yield from self._push([entry], limited=True))
            except (StoreFull, Unavailable) as error:
                if not sent:
                    raise
                raise type(error)(f"{error} (the first {sent:,} events are queued)") from error
            if len(entries) > 1 and self.follows_failovers():
                left, (_, server) = server, (yield Locate())
                if left and left != server:
                    yield from self._check_kept(before)
            sent += entry.events
        return receipt

    def instruct(self, instruction: Instruction, changes_model: bool = False) -> Plan[str]:
        """A worker that loads applies an instruction that `changes_model` before it builds."""
        yield from self.outwait_failover()
        entries = [pack_instruction(instruction)]
        return (yield from self._push(entries, False, PUSH_WHEN_FULL, changes_model))

    def erase(self, entry: Entry) -> Plan[str]:
        """Also when Redis is full, since it makes room."""
        yield from self.outwait_failover()
        return (yield from self._push([entry], limited=True, script=PUSH_WHEN_FULL))

    def outwait_failover(self) -> Plan[None]:
        """The old primary would take a write and lose it, so this also lets go of its socket."""
        if not self.follows_failovers():
            return
        deadline = time.monotonic() + self.timeout
        yield Pause(0)
        while (yield Locate())[0].is_switching:
            if time.monotonic() > deadline:
                raise Refused("Sentinel has not finished a failover; nothing was sent")
            yield Pause(_RETRY_SECONDS)

    def unconfirmed(self) -> list[str]:
        """This thread's or task's last receipt from each primary that may fail over."""
        return list(self._unconfirmed.get().values())

    def settle(self, receipt: str) -> None:
        if held := self._unconfirmed.get():
            self._unconfirmed.set({at: each for at, each in held.items() if each != receipt})

    def _check_kept(self, receipt: str) -> Plan[None]:
        ((is_queued, lines, *_),) = yield [fate_of(self.keys, position := Position.parse(receipt))]
        if not (is_queued or (lines and receipts.lists(lines[0], position))):
            raise Unavailable("a failover has lost some of these events, and kept others")

    def _push(
        self,
        entries: Sequence[Entry],
        limited: bool,
        script: Script = PUSH,
        changes_model: bool = False,
    ) -> Plan[str]:
        keys, counted = self.keys, sum(entry.events for entry in entries) if limited else 0
        head = (FORMAT, DEFAULT_BACKLOG, counted, int(changes_model))
        flat = (part for entry in entries for part in entry)
        (entry_id,) = yield [script((keys.events, keys.packed, keys.state), *head, *flat)]
        receipt: str = entry_id.decode()
        if self.follows_failovers():
            _, primary = yield Locate()
            self._unconfirmed.set({**self._unconfirmed.get(), primary: receipt})
        return receipt
