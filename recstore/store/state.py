"""A namespace's settings, sizes and progress, read in one atomic step."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

from recstore.domain.settings import Settings
from recstore.store.formats import FORMAT, newer_format
from recstore.store.formats.entries import Position, queued_at
from recstore.store.formats.journal import Head
from recstore.store.formats.progress import Progress
from recstore.store.keys import Keys
from recstore.store.migrations import are_outdated, upgraded_settings
from recstore.store.plans import Argument, Plan, paired
from recstore.store.scripts import STATE

LEASE_SECONDS = 4
_WORKER_PREFIX = "worker:"


class WorkerState(NamedTuple):
    name: str
    is_failing: bool
    error: str | None
    """Its latest, until it makes progress again."""
    is_warm: bool = False
    """It stands by with the model loaded."""


@dataclass(frozen=True)
class State:
    now: int
    """Redis's clock, in milliseconds."""
    format: int
    token: str
    settings: Settings
    has_outdated_settings: bool
    settled: bool
    """Nothing was written since all lists last matched the records."""
    progress: Progress
    visible: Position
    fresh: Position
    followed: Position
    """Up to here, the active users' lists are fresh."""
    journal: Head
    logged: Position
    """The last entry in the log of receipts."""
    reconfigured: Position
    """The last change of the model's settings that was queued."""
    newest: Position
    """The last entry that was queued."""
    pending: int
    lag_seconds: float
    """The age of the oldest pending event."""
    lost: int
    """Entries that someone else removed from the stream before they were applied."""
    holder: str | None
    """The worker that holds the lease, unless it is failing."""
    workers: list[WorkerState]
    shares: dict[str, float]
    """By worker: its part of the lists that the latest rounds refreshed."""
    users: int
    items: int
    interactions: int
    tombstones: int
    refresh_backlog: int
    ratings_above_max: int
    is_due: bool
    """The time has come to show or hide an item."""

    @property
    def is_fresh(self) -> bool:
        return not self.pending and (self.settled or not self.token)

    @property
    def has_able_worker(self) -> bool:
        return any(not worker.is_failing for worker in self.workers)


@lru_cache(maxsize=16)
def parse_settings(stored: bytes | None) -> Settings:
    settings = Settings.model_validate_json(stored) if stored else Settings()
    return upgraded_settings(settings) if stored and are_outdated(stored) else settings


def settings_fields(settings: Settings) -> tuple[Argument, ...]:
    """`push.lua` reads the backlog's limit by itself."""
    return "settings", settings.model_dump_json(), "max_backlog", settings.max_backlog


def read_state(keys: Keys, brief: bool) -> Plan[State]:
    """A `brief` state knows nothing of `newest`, `lag_seconds` and `lost`."""
    names = (keys.state, keys.events, keys.packed, keys.visible, keys.fresh, keys.receipts)
    (flat,) = yield [STATE((*names, keys.old_lease, keys.tombstones), int(brief))]
    view = {name.decode(): value for name, value in paired(flat).items()}

    def number(name: str) -> int:
        return int(view.get(name, 0))

    def position(name: str) -> Position:
        return Position.of(view.get(name, b"0-0"))

    if number("format") > FORMAT:
        raise newer_format(number("format"))
    waiting, now, progress = number("entries_waiting"), number("now"), Progress.decode(view)
    oldest_id, oldest_fields = view.get("oldest", (b"0-0", ()))
    workers, holder = _workers(view, now)
    return State(
        now=now,
        format=number("format") or FORMAT,
        token=view.get("token", b"").decode(),
        settings=parse_settings(view.get("settings")),
        has_outdated_settings="settings" in view and are_outdated(view["settings"]),
        settled=bool(number("settled")),
        progress=progress,
        visible=position("visible"),
        fresh=position("fresh"),
        followed=position("followed"),
        journal=Head.decode(view.get("journal")),
        logged=position("logged"),
        reconfigured=position("reconfigured"),
        newest=position("newest") if "newest" in view else progress.cursor,
        pending=waiting + max(0, number("packed")),
        lag_seconds=(now - queued_at(Position.of(oldest_id), oldest_fields, now)) / 1000,
        lost=max(0, number("entries_added") - waiting - progress.entries),
        holder=holder,
        workers=workers,
        shares=orjson.loads(view.get("shares", b"{}")),
        users=number("users"),
        items=number("items"),
        interactions=number("interactions"),
        tombstones=number("tombstones"),
        refresh_backlog=number("refresh_backlog"),
        ratings_above_max=number("ratings_above_max"),
        is_due=int(view.get("due") or now + 1) <= now,
    )


def _workers(view: dict[str, Any], now: int) -> tuple[list[WorkerState], str | None]:
    """Those alive, by the notes of `lease.lua`, and the one at work."""
    workers = []
    for field in sorted(field for field in view if field.startswith(_WORKER_PREFIX)):
        expiry, failing, error = view[field].decode().split(" ", 2)
        if 0 <= int(expiry) - now <= 1000 * LEASE_SECONDS:
            name = field.removeprefix(_WORKER_PREFIX)
            is_warm = view.get(f"follows:{name}", b"").endswith(b" 1")
            workers.append(WorkerState(name, failing == "1", error or None, is_warm))
    holder = view.get("holder", b"").decode()
    if any(worker.name == holder and not worker.is_failing for worker in workers):
        return workers, holder
    if old_holder := view.get("old_holder", b"").decode():
        return [*workers, WorkerState(old_holder, False, None)], old_holder
    return workers, None
