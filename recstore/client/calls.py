"""Every call of the Python interface, written once, as a plan that either client runs."""

import time
from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from recstore.client.query import (
    Basis,
    Filters,
    Ids,
    Query,
    UserFilters,
    checked_ids,
    checked_number,
)
from recstore.client.reader import NOBODY, Reader
from recstore.client.results import Explanation, Result, SimilarUser
from recstore.client.writes import checked_entries, checked_event, configure
from recstore.domain.events import CLEARED, Attribute, Event, Id, Time, checked_id
from recstore.domain.records import Record
from recstore.domain.settings import Settings
from recstore.store.formats.entries import pack_events
from recstore.store.outbox import Outbox
from recstore.store.plans import Plan
from recstore.store.waiting import wait

_LONGEST_HISTORY = 10**9


class Calls:
    """Every write returns a receipt, which `wait` takes. Reads need no worker."""

    def __init__(self, outbox: Outbox) -> None:
        self.outbox, self.reader = outbox, Reader(outbox.keys)

    def push(
        self,
        user: Id,
        item: Id,
        type: str | None = None,
        value: float | None = None,
        time: Time | None = None,
        via: str | None = None,
    ) -> Plan[str]:
        """`via` names the widget or variant that led to the event."""
        return self._push_one(user=user, item=item, type=type, value=value, time=time, via=via)

    def push_many(self, events: Iterable[Mapping[str, Any] | Event]) -> Plan[str]:
        """Dicts, or a DataFrame. Checks all before it sends any, then 1,000 in each round trip."""
        return (yield from self.outbox.append_each((yield from checked_entries(events))))

    def remove(
        self, user: Id, item: Id, type: str | None = None, time: Time | None = None
    ) -> Plan[str]:
        """Drop the pair's records of that type, or of all types."""
        return self._push_one(op="remove", user=user, item=item, type=type, time=time)

    def forget_user(self, user: Id, time: Time | None = None) -> Plan[str]:
        return self._push_one(op="forget_user", user=user, time=time)

    def delete_item(self, item: Id, time: Time | None = None) -> Plan[str]:
        return self._push_one(op="delete_item", item=item, time=time)

    def merge_user(self, user: Id, into: Id) -> Plan[str]:
        """Add a visitor's records to the account that they logged in to, and forget the visitor."""
        return self._push_one(op="merge_user", user=user, into=into)

    def set_item(
        self,
        item: Id,
        *,
        title: str | None = None,
        tags: Iterable[str] | str | None = None,
        hidden: bool | None = None,
        attrs: Mapping[str, Attribute | None] | None = None,
        published: Time | None = None,
        expires: Time | None = None,
        time: Time | None = None,
    ) -> Plan[str]:
        """Set the details that are given. "" clears one, as do no tags and an attribute of None."""
        given = {"title": title, "tags": tags, "published": published, "expires": expires}
        details = given | {
            name: CLEARED for name, v in given.items() if isinstance(v, str) and not v
        }
        return self._push_one(
            op="set_item", item=item, hidden=hidden, attrs=attrs, time=time, **details
        )

    def settings(self) -> Plan[Settings]:
        return self.reader.settings()

    def configure(
        self, changes: Mapping[str, Any], *, preset: str | None = None, confirm: bool = False
    ) -> Plan[str]:
        """Change settings, such as {"neighbours": 50, "weights.cart": 2}, on top of any preset.

        A change that would drop records is refused unless you `confirm` it.
        """
        return configure(self.outbox, changes, preset, confirm)

    def wait(self, receipt: str | bytes | None = None, timeout: float | None = 30) -> Plan[None]:
        """Wait until that write is visible or, with no receipt, until every list is fresh.

        Raises WriteLost if Redis has lost the write, and InvalidInput for refused settings.
        """
        return wait(self.outbox, receipt, timeout)

    def recommend(
        self,
        user: Id | None = None,
        n: int = 10,
        *,
        fallback: bool = True,
        visit: Ids = None,
        items: Ids = None,
        friends: Ids = None,
        **filters: Unpack[UserFilters],
    ) -> Plan[list[Result]]:
        """The best unseen items, filled up with popular ones unless `fallback` is off.

        A `visit` (oldest first), a basket of `items`, or `friends` replace the user's own history.
        """
        basis = Basis.checked(user, visit, items, friends)
        return self.reader.recommend(_optional(user), Query.checked(n, **filters), basis, fallback)

    def recommend_many(
        self,
        users: Iterable[Id],
        n: int = 10,
        *,
        fallback: bool = True,
        **filters: Unpack[UserFilters],
    ) -> Plan[dict[str, list[Result]]]:
        """What `recommend` gives each user, in a few round trips for every 500."""
        names = checked_ids("users", users, limit=None)
        return self.reader.recommend_many(names, Query.checked(n, **filters), fallback)

    def similar(
        self, item: Id, n: int = 10, *, user: Id | None = None, **filters: Unpack[UserFilters]
    ) -> Plan[list[Result]]:
        """What the same people like. With a `user`, it leaves out what `recommend` would."""
        name, query = checked_id("item", item), Query.checked(n, **filters)
        return self.reader.neighbours("similar", name, _optional(user), query)

    def next(
        self, item: Id, n: int = 10, *, user: Id | None = None, **filters: Unpack[UserFilters]
    ) -> Plan[list[Result]]:
        """What people take after this item."""
        name, query = checked_id("item", item), Query.checked(n, **filters)
        return self.reader.neighbours("next", name, _optional(user), query)

    def popular(
        self,
        n: int = 10,
        *,
        type: str | None = None,
        user: Id | None = None,
        **filters: Unpack[UserFilters],
    ) -> Plan[list[Result]]:
        """What was liked most lately. With a `type`, such as "purchase", only by its meaning."""
        name = None if type is None else checked_id("type", type)
        return self.reader.popular(name, _optional(user), Query.checked(n, **filters))

    def latest(
        self, n: int = 10, *, user: Id | None = None, **filters: Unpack[UserFilters]
    ) -> Plan[list[Result]]:
        """By `published`, newest first, which is also the score."""
        return self.reader.latest(_optional(user), Query.checked(n, **filters))

    def again(self, user: Id, n: int = 10, **filters: Unpack[Filters]) -> Plan[list[Result]]:
        """The user's own purchases, by how often and how lately."""
        return self.reader.again(checked_id("user", user), Query.checked(n, **filters))

    def similar_users(self, user: Id, n: int = 10) -> Plan[list[SimilarUser]]:
        return self.reader.similar_users(checked_id("user", user), checked_number("n", n))

    def history(self, user: Id, n: int | None = None) -> Plan[list[Record]]:
        """What is stored about the user, newest first: all of it, or `n` records."""
        most = None if n is None else checked_number("n", n, most=_LONGEST_HISTORY)
        return self.reader.history(checked_id("user", user), most)

    def explain(self, user: Id, item: Id) -> Plan[Explanation]:
        """How much each of the user's likes adds to the item's score, and from which source."""
        return self.reader.explain(checked_id("user", user), checked_id("item", item))

    def _push_one(self, **fields: Any) -> Plan[str]:
        event = checked_event(fields, int(1000 * time.time()))
        if event.op in ("forget_user", "delete_item"):
            return self.outbox.erase(pack_events([event]))
        return self.outbox.append([pack_events([event])])


def _optional(user: Id | None) -> str:
    return NOBODY if user is None else checked_id("user", user)
