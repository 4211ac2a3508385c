"""Every key name, spelled in one place. docs/redis.md says what each one holds."""

import re
from typing import NamedTuple

from recstore.domain.meanings import OF_LIKES
from recstore.errors import InvalidInput

POPULAR_FIELD = "all"


class TableKeys(NamedTuple):
    lists: str
    counters: str


class Keys:
    def __init__(self, namespace: str) -> None:
        if not isinstance(namespace, str) or not re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", namespace):
            raise InvalidInput(
                f"the namespace {namespace!r} must be 1 to 64 letters, digits, `_`, `.` or `-`"
            )
        self.namespace = namespace
        prefix = f"recstore:{{{namespace}}}:"
        self.events = prefix + "events"
        self.packed = prefix + "packed"
        self.rejects = prefix + "rejects"
        self.state = prefix + "state"
        self.records = prefix + "records"
        self.tombstones = prefix + "tombstones"
        self.details = prefix + "details"
        self.types = prefix + "types"
        self.norms = prefix + "norms"
        self.counters = prefix + "counters"
        self.similar = prefix + "similar"
        self.next = prefix + "next"
        self.next_counters = prefix + "next_counters"
        self.similar_users = prefix + "similar_users"
        self.recs = prefix + "recs"
        self.popular = prefix + "popular"
        self.ranking = prefix + "ranking"
        self.latest = prefix + "latest"
        self.recent = prefix + "recent"
        self.via = prefix + "via"
        self.visible = prefix + "visible"
        self.fresh = prefix + "fresh"
        self.receipts = prefix + "receipts"
        self.calls = prefix + "calls"
        self.journal = prefix + "journal"
        self.round = prefix + "round"
        self.acted = prefix + "acted"
        self.old_lease = prefix + "lease"

    def table(self, source: str) -> TableKeys:
        tables = {"similar": (self.similar, self.counters), "next": (self.next, self.next_counters)}
        return TableKeys(*tables[source])

    def ranking_of(self, meaning: str | None) -> str:
        return f"{self.ranking}:{meaning}" if meaning else self.ranking

    def staged(self) -> dict[str, str]:
        """The hashes of a backup, and where each waits during a restore."""
        kept = (self.records, self.tombstones, self.details, self.via)
        return {key: f"{key}:restoring" for key in kept}

    def all(self) -> list[str]:
        named = [key for name, key in vars(self).items() if name != "namespace"]
        return [*named, *map(self.ranking_of, OF_LIKES), *self.staged().values()]
