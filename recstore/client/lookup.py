"""What one read has learned about items, so that nothing is fetched twice."""

from collections.abc import Collection, Sequence
from typing import Any

from recstore.store.hashes import Values, fetch
from recstore.store.keys import Keys
from recstore.store.plans import Command, Plan

_COMMANDS_PER_TRIP = 200


class Lookup:
    def __init__(self, keys: Keys) -> None:
        self.keys = keys
        self._fields: dict[tuple[str, ...], dict[str, Values]] = {}
        self._replies: dict[Command, Any] = {}

    def fields(self, names: Collection[str], *hashes: str) -> Plan[dict[str, Values]]:
        """For those names at least, the value in each of the hashes."""
        known = self._fields.setdefault(hashes, {})
        known |= yield from fetch([name for name in names if name not in known], *hashes)
        return known

    def replies(self, commands: Sequence[Command]) -> Plan[list[Any]]:
        unknown = [command for command in commands if command not in self._replies]
        for first in range(0, len(unknown), _COMMANDS_PER_TRIP):
            some = unknown[first : first + _COMMANDS_PER_TRIP]
            self._replies.update(zip(some, (yield some), strict=True))
        return [self._replies[command] for command in commands]
