"""Event types with their meanings, as `status` and `replay` show them."""

from collections.abc import Mapping
from typing import Any

from recstore.domain.settings import Settings
from recstore.store.hashes import Scan
from recstore.store.keys import Keys
from recstore.store.plans import Plan


def read_type_counts(keys: Keys) -> Plan[dict[str, int]]:
    stored = yield from Scan(keys.types).rest()
    return {name.decode(): int(count) for name, count in stored.items()}


def described_types(counts: Mapping[str, int], settings: Settings) -> dict[str, dict[str, Any]]:
    """The most frequent first."""
    described = {}
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        sense = settings.sense(name)
        described[name] = {"count": counts[name], "meaning": sense.meaning, "weight": sense.weight}
        if not sense.is_known:
            described[name]["unknown"] = True
    return described
