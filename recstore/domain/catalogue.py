"""An item's details. The latest time wins for each of them, and for each attribute."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from recstore.domain.events import CLEARED, CLOCK_SKEW_MS, MAX_ATTRIBUTES, Attribute, Event
from recstore.domain.stamps import NO_STAMP, is_queued

_ATTRIBUTE = "attrs."


@dataclass(slots=True)
class Details:
    values: dict[str, Any] = field(default_factory=dict)
    """`off` is not set by events: it says that the item was "early" or "expired" when last seen."""
    stamps: dict[str, int] = field(default_factory=dict)
    """A detail that was cleared keeps its stamp, so that an older event cannot bring it back."""

    @property
    def title(self) -> str | None:
        return self.values.get("title") or None

    @property
    def tags(self) -> list[str]:
        return self.values.get("tags") or []

    @property
    def attrs(self) -> dict[str, Attribute]:
        return self.values.get("attrs") or {}

    @property
    def published(self) -> float | None:
        """Unix seconds, as is `expires`."""
        return self.values.get("published")

    @property
    def hidden(self) -> bool:
        """By its flag, or by its times."""
        return bool(self.values.get("hidden")) or "off" in self.values

    @property
    def due(self) -> int | None:
        """When, in milliseconds, the clock will next show or hide it."""
        change = {"early": "published", None: "expires"}.get(self.values.get("off"))
        seconds = self.values.get(change) if change else None
        return None if seconds is None else round(1000 * seconds)

    def described(self) -> dict[str, Any]:
        """As the events left it."""
        held = {name: self.values.get(name) for name in ("title", "attrs", "published", "expires")}
        flags = {"tags": self.tags, "hidden": bool(self.values.get("hidden"))}
        return {name: value for name, value in held.items() if value not in (None, "", {})} | flags

    def values_of(self, name: str) -> Sequence[Attribute]:
        """What a filter on that name looks at."""
        if name == "tags":
            return self.tags
        value = self.published if name == "published" else self.attrs.get(name)
        return () if value is None else (value,)

    def copy(self) -> "Details":
        return Details(self.values | {"attrs": dict(self.attrs)})

    def set(self, event: Event, stamp: int) -> list[str]:
        """Returns the new attributes for which there was no room. All else is set."""
        refused = []
        for name, value in _given(event):
            before = self.stamps.get(name, NO_STAMP)
            wins_tie = stamp == before and _merit(value) > _merit(self._get(name))
            if not (is_queued(stamp) or stamp > before or wins_tie):
                continue
            is_new = name.startswith(_ATTRIBUTE) and value is not None and self._get(name) is None
            if is_new and len(self.attrs) >= MAX_ATTRIBUTES:
                refused.append(name.removeprefix(_ATTRIBUTE))
            else:
                self.stamps[name] = stamp
                self._put(name, value)
        if len(self.stamps) > MAX_ATTRIBUTES:
            cleared = sorted((held, n) for n, held in self.stamps.items() if self._get(n) is None)
            for _, name in cleared[:-MAX_ATTRIBUTES]:
                del self.stamps[name]
        return refused

    def drop_until(self, stamp: int) -> None:
        for name in [name for name, held in self.stamps.items() if held <= stamp]:
            del self.stamps[name]
            self._put(name, None)

    def follow_clock(self, now: int) -> None:
        """An app that publishes "now" may be a little ahead of Redis."""
        published, expires = self.published, self.values.get("expires")
        self._put("off", None)
        if expires is not None and round(1000 * expires) <= now:
            self.values["off"] = "expired"
        elif published is not None and 1000 * published > now + CLOCK_SKEW_MS:
            self.values["off"] = "early"

    def _get(self, name: str) -> Any:
        is_attribute = name.startswith(_ATTRIBUTE)
        return self.attrs.get(name[len(_ATTRIBUTE) :]) if is_attribute else self.values.get(name)

    def _put(self, name: str, value: Any) -> None:
        table = self.values
        if name.startswith(_ATTRIBUTE):
            table, name = table.setdefault("attrs", {}), name[len(_ATTRIBUTE) :]
        if value is None:
            table.pop(name, None)
        else:
            table[name] = value


def _given(event: Event) -> Iterator[tuple[str, Any]]:
    """Each detail that the event sets. None clears it."""
    title = event.title and event.title.strip()
    for name, value in (("title", title), ("tags", event.tags), ("hidden", event.hidden)):
        if value is not None:
            yield name, value
    for name, time in (("published", event.published), ("expires", event.expires)):
        if time is not None:
            yield name, None if time == CLEARED else time
    # Clearing goes first, since it makes room.
    for name, attribute in sorted(
        (event.attrs or {}).items(), key=lambda pair: pair[1] is not None
    ):
        yield _ATTRIBUTE + name, attribute


def _merit(value: Any) -> tuple[bool, str, Any]:
    """Settles two values for one time, whatever their order of arrival. Clearing wins."""
    return value is None, type(value).__name__, value
