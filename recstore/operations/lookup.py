"""Finding one's way in a namespace: recent users, titles, and names that nothing has.

Details have no index, so they are read through, and an answer says if its time ran out first.
"""

import time
from bisect import insort
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from typing import Any

from recstore.client.results import title_of
from recstore.domain.stamps import NO_TIME
from recstore.store.formats.details import decode_details
from recstore.store.hashes import Scan, fetch
from recstore.store.keys import Keys
from recstore.store.plans import BREATHE, Plan

_SCAN_SECONDS = 5.0
_MOST_NAMES_COMPARED, _NAMES_PER_TURN, _MOST_HINTS = 5000, 20, 5


def recent_users(keys: Keys) -> Plan[list[dict[str, Any]]]:
    times = {user.decode(): int(ms) for user, ms in (yield from Scan(keys.recent).rest()).items()}
    return [
        {"user": user, "time": None if times[user] == NO_TIME else times[user] / 1000}
        for user in sorted(times, key=lambda user: (-times[user], user))
    ]


def search(keys: Keys, text: str, n: int) -> Plan[dict[str, Any]]:
    """The items whose title or id holds every word, the shortest title first."""
    words, found, best = set(text.casefold().split()), set[str](), list[dict[str, Any]]()
    # A word with nothing to escape shows in the stored JSON, which spares parsing most of it.
    plain = [word for word in words if word.isalnum()]

    def take(item: str, stored: bytes) -> bool:
        if item in found or not all(
            map(f"{item} {stored.decode()}".casefold().__contains__, plain)
        ):
            return False
        details = decode_details(stored)
        if words and all(map(f"{item} {details.title or ''}".casefold().__contains__, words)):
            found.add(item)
            insort(best, {"item": item, "hidden": details.hidden} | title_of(details), key=_brevity)
            del best[n:]
        return False

    is_complete = yield from _read_details(keys, take)
    return {"results": best, "total": len(found), "complete": is_complete}


def _brevity(match: dict[str, Any]) -> tuple[int, str]:
    return len(match.get("title", match["item"])), match["item"]


def unknown_names(
    keys: Keys, items: Sequence[str], tags: Sequence[str], attributes: Sequence[str]
) -> Plan[dict[str, Any]]:
    """Items with neither likes nor details, and the tags and attributes that no item has."""
    stored = yield from fetch(items, keys.norms, keys.details)
    unknown = [{"kind": "item", "name": item} for item in items if not any(stored[item])]
    wanted = {"tag": set(tags), "attribute": set(attributes)}
    met = {kind: set[str]() for kind in wanted}

    def take(_: str, stored: bytes) -> bool:
        details = decode_details(stored)
        for kind, names in (("tag", details.tags), ("attribute", details.attrs)):
            wanted[kind].difference_update(names)
            if len(met[kind]) < _MOST_NAMES_COMPARED:
                met[kind].update(names)
        return not any(wanted.values())

    is_complete = not (tags or attributes) or (yield from _read_details(keys, take))
    for kind, names in wanted.items():
        for name in sorted(names):
            unknown.append({"kind": kind, "name": name})
            if len(unknown) <= _MOST_HINTS and (near := (yield from _nearest(name, met[kind]))):
                unknown[-1]["nearest"] = near[0]
    return {"unknown": unknown, "complete": is_complete}


def _nearest(name: str, names: set[str]) -> Plan[list[str]]:
    """One, or none that is near."""
    listed, near = sorted(names), list[str]()
    for first in range(0, len(listed), _NAMES_PER_TURN):
        near = get_close_matches(name, near + listed[first : first + _NAMES_PER_TURN], n=1)
        yield BREATHE
    return near


def _read_details(keys: Keys, take: Callable[[str, bytes], bool]) -> Plan[bool]:
    """Until `take` has enough. Returns False if the time ran out."""
    scan, deadline = Scan(keys.details), time.monotonic() + _SCAN_SECONDS
    while not scan.is_done:
        if time.monotonic() > deadline:
            return False
        if any(take(item.decode(), value) for item, value in (yield from scan.next_page()).items()):
            break
    return True
