"""What is checked before a write is queued."""

import time
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from recstore.domain.events import Event, parse_event
from recstore.domain.settings import Settings, Stage, canonical
from recstore.errors import InvalidInput
from recstore.store.formats.entries import EVENTS_PER_ENTRY, Entry, Instruction, pack_events
from recstore.store.formats.records import decode_stamps
from recstore.store.hashes import Scan
from recstore.store.keys import Keys
from recstore.store.outbox import Outbox
from recstore.store.plans import BREATHE, Plan
from recstore.store.state import State, read_state

_ID_COLUMNS = ("user", "item", "into")


def checked_entries(events: Iterable[Mapping[str, Any] | Event]) -> Plan[list[Entry]]:
    if hasattr(events, "notna"):
        events = _rows_of(events)
    if isinstance(events, Mapping | Event | str) or not isinstance(events, Iterable):
        raise InvalidInput("events must be a list of events")
    entries: list[Entry] = []
    numbered = enumerate(events)
    while some := list(islice(numbered, EVENTS_PER_ENTRY)):
        if entries:
            yield BREATHE
        checked, now = [], int(1000 * time.time())
        for index, fields in some:
            try:
                checked.append(checked_event(fields, now))
            except InvalidInput as error:
                raise InvalidInput(f"event at index {index}: {error}") from None
        entries.append(pack_events(checked))
    return entries


def checked_event(fields: Mapping[str, Any] | Event, now: int) -> Event:
    is_other_mapping = type(fields) is not dict and isinstance(fields, Mapping)
    event = parse_event(dict(fields) if is_other_mapping else fields)
    event.given_time(now)
    return event


def _rows_of(frame: Any) -> list[dict[str, Any]]:
    """Of a pandas DataFrame, whose column of whole ids holds floats if one was ever missing."""
    ids = {name: frame[name].convert_dtypes() for name in _ID_COLUMNS if name in frame}
    rows: list[dict[str, Any]] = (
        frame.assign(**ids).astype(object).where(frame.notna(), None).to_dict("records")
    )
    return rows


def configure(
    outbox: Outbox, changes: Mapping[str, Any], preset: str | None, confirm: bool
) -> Plan[str]:
    state = yield from read_state(outbox.keys, brief=True)
    settings = state.settings.updated(changes, preset)
    if not confirm:
        settings.refuse_to_drop((yield from count_dropped(outbox.keys, settings, state)))
    values = settings.flat()
    checked = {key: values.get(key) for key in map(canonical, changes)}
    instruction = Instruction(name="configure", changes=checked, preset=preset, confirm=confirm)
    return (yield from outbox.instruct(instruction, settings.outdates(state.settings) < Stage.NONE))


def count_dropped(keys: Keys, settings: Settings, state: State) -> Plan[int]:
    """The records that these settings would drop, and the present ones keep."""
    if not (span := settings.newly_expired(state.settings, state.now)):
        return 0
    (since, before), scan, counts = span, Scan(keys.records), {}
    while not scan.is_done:
        for user, stored in (yield from scan.next_page()).items():
            stamps = decode_stamps(stored)
            if count := bisect_left(stamps, before) - bisect_left(stamps, since):
                counts[user] = count  # by user, since a scan may meet one twice
    return sum(counts.values())
