"""Every key name, spelled in one place. docs/redis.md says what each one holds."""

import re
from typing import NamedTuple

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
        self.visible = prefix + "visible"
        self.fresh = prefix + "fresh"
        self.receipts = prefix + "receipts"
        self.old_lease = prefix + "lease"

    def table(self, source: str) -> TableKeys:
        tables = {"similar": (self.similar, self.counters), "next": (self.next, self.next_counters)}
        return TableKeys(*tables[source])

    def staged(self) -> dict[str, str]:
        """The hashes of a backup, and where each waits during a restore."""
        return {key: f"{key}:restoring" for key in (self.records, self.tombstones, self.details)}

    def all(self) -> list[str]:
        named = [key for name, key in vars(self).items() if name != "namespace"]
        return [*named, *self.staged().values()]
