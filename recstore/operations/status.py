"""How a namespace is doing."""

from collections import Counter
from typing import Any

from recstore.domain.via import DAYS_KEPT, Tally, click_rate, first_day
from recstore.operations.types import described_types, read_type_counts
from recstore.store.formats.letters import decode_letter
from recstore.store.formats.via import decode_tallies
from recstore.store.hashes import Scan
from recstore.store.keys import Keys
from recstore.store.plans import Plan
from recstore.store.state import read_state

_REJECTS_SHOWN = 10
_DAYS_SHOWN = 7


def status(keys: Keys) -> Plan[dict[str, Any]]:
    state, counts = (yield from read_state(keys, False)), (yield from read_type_counts(keys))
    (letters,) = yield [("XREVRANGE", keys.rejects, "+", "-", "COUNT", _REJECTS_SHOWN)]
    tallies = yield from read_tallies(keys, state.now)
    since, is_shared = first_day(state.now, _DAYS_SHOWN), len(state.workers) > 1
    return {
        "namespace": keys.namespace,
        "users": state.users,
        "items": state.items,
        "interactions": state.interactions,
        "pending": state.pending,
        "lag_seconds": state.lag_seconds,
        "fresh": state.is_fresh,
        "refresh_backlog": state.refresh_backlog,
        "applied": state.progress.applied,
        "rejected": state.progress.rejected,
        "ignored": state.progress.ignored,
        "lost": state.lost,
        "tombstones": state.tombstones,
        "plain_values": state.settings.plain_values,
        "rating_max": state.settings.rating_max,
        "ratings_above_max": state.ratings_above_max,
        "workers": [
            {"name": name, "active": name == state.holder}
            | ({"warm": True} if is_warm and name != state.holder else {})
            | ({"error": error} if error else {})
            | ({"share": state.shares.get(name, 0.0)} if state.shares and is_shared else {})
            for name, _, error, is_warm in state.workers
        ],
        "types": described_types(counts, state.settings),
        "recent_rejects": [decode_letter(fields) for _, fields in letters],
        "via": {label: tally.total for label, tally in tallies.items()},
        "via_rates": {
            label: rate for label, tally in tallies.items() if (rate := click_rate(tally.total))
        },
        "via_days": {label: _days_since(tally, since) for label, tally in tallies.items()},
    }


def via_report(keys: Keys, days: int = DAYS_KEPT) -> Plan[dict[str, Any]]:
    """For each label, over that many days up to today: its counts, click rate and days."""
    now, report = (yield from read_state(keys, brief=True)).now, {}
    for label, tally in (yield from read_tallies(keys, now)).items():
        if shown := _days_since(tally, first_day(now, days)):
            counts = dict(sum(map(Counter, shown.values()), Counter[str]()))
            report[label] = {
                "counts": counts,
                "click_rate": click_rate(counts),
                "days": shown,
                "daily_rates": {day: rate for day in shown if (rate := click_rate(shown[day]))},
            }
    return report


def read_tallies(keys: Keys, now: int) -> Plan[dict[str, Tally]]:
    tallies = decode_tallies((yield from Scan(keys.via).rest()))
    return {label: tally for label, tally in tallies.items() if tally.is_alive(now)}


def _days_since(tally: Tally, first: str) -> dict[str, dict[str, int]]:
    return {day: counts for day, counts in sorted(tally.days.items()) if day >= first}
