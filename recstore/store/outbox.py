"""The one way into a namespace: plans that append to its stream."""

import time
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from types import MappingProxyType

from recstore.domain.settings import DEFAULT_BACKLOG
from recstore.errors import StoreFull, Unavailable
from recstore.store.failures import Refused
from recstore.store.formats import FORMAT
from recstore.store.formats.entries import START, Entry, Instruction, pack_instruction
from recstore.store.keys import Keys
from recstore.store.plans import Address, AskSentinels, Pause, Plan
from recstore.store.scripts import PUSH, PUSH_WHEN_FULL, Script

_RETRY_SECONDS = 0.005
_NONE: Mapping[Address, str] = MappingProxyType({})


class Outbox:
    def __init__(self, keys: Keys, timeout: float, has_sentinels: bool) -> None:
        self.keys, self.timeout, self.has_sentinels = keys, timeout, has_sentinels
        self._unconfirmed = ContextVar("unconfirmed", default=_NONE)

    def append(self, entries: Sequence[Entry], limited: bool = True) -> Plan[str]:
        """All or none. A `limited` append is refused if it would overfill the backlog."""
        if not entries:
            return str(START)
        yield from self.outwait_failover()
        return (yield from self._push(entries, limited))

    def append_each(self, entries: Sequence[Entry]) -> Plan[str]:
        """A round trip for each, all to one server, so that the last receipt speaks for all."""
        receipt, sent = str(START), 0
        yield from self.outwait_failover()
        for entry in entries:
            try:
                receipt = yield from self._push([entry], limited=True)
            except (StoreFull, Unavailable) as error:
                if not sent:
                    raise
                raise type(error)(f"{error} (the first {sent:,} events are queued)") from error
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
        if not self.has_sentinels:
            return
        deadline = time.monotonic() + self.timeout
        yield Pause(0)
        while (yield AskSentinels())[0].is_switching:
            if time.monotonic() > deadline:
                raise Refused("Sentinel has not finished a failover; nothing was sent")
            yield Pause(_RETRY_SECONDS)

    def unconfirmed(self) -> list[str]:
        """Under Sentinel: this thread's or task's last receipt from each primary, until settled."""
        return list(self._unconfirmed.get().values())

    def settle(self, receipt: str) -> None:
        if held := self._unconfirmed.get():
            self._unconfirmed.set({at: each for at, each in held.items() if each != receipt})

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
        if self.has_sentinels:
            _, primary = yield AskSentinels()
            self._unconfirmed.set({**self._unconfirmed.get(), primary: receipt})
        return receipt
