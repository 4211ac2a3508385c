"""How many events came by way of each widget or variant. It holds no user's id."""

import math
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from recstore.domain.meanings import Sense

MAX_LABELS = 200
DAYS_KEPT = 90
OTHER = "(other)"
"""Takes the events of labels past the limit."""
_DAY_MS = 86_400_000
_Z_95 = 1.96


class Tally(NamedTuple):
    total: dict[str, int]
    """By meaning, since the label came into use."""
    days: dict[str, dict[str, int]]
    """By UTC date."""

    def is_alive(self, now: int) -> bool:
        return max(self.days) >= first_day(now, DAYS_KEPT)


class Via:
    """A label that has had no event for as long as days are kept is forgotten."""

    def __init__(self, tallies: dict[str, Tally]) -> None:
        self.tallies = tallies
        self.unsaved: set[str] = set()
        self._day_number, self._day = 0, ""

    def count(self, label: str, sense: Sense, queued: int, given: int | None = None) -> None:
        """On the day of the event's own time if that day is kept, and else on that of queueing."""
        if queued // _DAY_MS != self._day_number:
            self._start_day(queued)
        if label not in self.tallies and len(self.tallies) - (OTHER in self.tallies) >= MAX_LABELS:
            label = OTHER
        tally = self.tallies.setdefault(label, Tally({}, {}))
        name = "impression" if sense.is_impression else sense.meaning
        is_earlier = given is not None and 0 < self._day_number - given // _DAY_MS < DAYS_KEPT
        day = first_day(given, 1) if given and is_earlier else self._day
        for counts in (tally.total, tally.days.setdefault(day, {})):
            counts[name] = counts.get(name, 0) + 1
        if len(tally.days) > DAYS_KEPT:
            del tally.days[min(tally.days)]
        self.unsaved.add(label)

    def _start_day(self, now: int) -> None:
        self._day_number, self._day = now // _DAY_MS, first_day(now, 1)
        for label in [label for label, tally in self.tallies.items() if not tally.is_alive(now)]:
            del self.tallies[label]
            self.unsaved.add(label)


def first_day(now: int, days: int) -> str:
    """Of that many days that end today."""
    return (datetime.fromtimestamp(now / 1000, UTC).date() - timedelta(days - 1)).isoformat()


def click_rate(counts: dict[str, int]) -> dict[str, Any] | None:
    """Views for each impression, with Wilson's 95% interval, which also holds for few of them."""
    shown, clicked = counts.get("impression", 0), counts.get("view", 0)
    if not shown or clicked > shown:  # then impressions are missing, and any rate would mislead
        return None
    rate, pull = clicked / shown, _Z_95**2 / shown
    margin = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    low, high = ((rate + pull / 2 + side * margin) / (1 + pull) for side in (-1, 1))
    return {"rate": round(rate, 6), "interval": [round(max(0, low), 6), round(min(1, high), 6)]}
