"""What a change of settings would do, worked out without making it."""

from collections.abc import Mapping
from typing import Any

from recstore.client.writes import count_dropped
from recstore.domain.settings import Stage
from recstore.operations.types import described_types, read_type_counts
from recstore.store.keys import Keys
from recstore.store.plans import Plan
from recstore.store.state import read_state


def preview(keys: Keys, changes: Mapping[str, Any], preset: str | None) -> Plan[dict[str, Any]]:
    state = yield from read_state(keys, brief=True)
    old, new = state.settings, state.settings.updated(changes, preset)
    counts, stage = (yield from read_type_counts(keys)), new.outdates(old)
    return {
        "settings": _differences(old.flat(), new.flat()),
        "types": _differences(described_types(counts, old), described_types(counts, new)),
        "recomputes": None if stage == Stage.NONE else stage.name.lower(),
        "drops": (yield from count_dropped(keys, new, state)),
    }


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [
        {"name": name, "old": old.get(name), "new": new.get(name)}
        for name in {**old, **new}
        if old.get(name) != new.get(name)
    ]
