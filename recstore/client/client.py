"""The Python interface."""

import time
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, Self

from redis import Redis

from recstore.client.query import Query
from recstore.client.reader import Reader
from recstore.client.results import Explanation, Result, SimilarUser
from recstore.domain.events import Event, Id, Time, parse_event
from recstore.domain.records import Record
from recstore.domain.settings import Settings, Stage, canonical
from recstore.environment import Environment
from recstore.errors import InvalidInput, Unavailable
from recstore.store.embedded.location import embedded_url
from recstore.store.formats.entries import EVENTS_PER_ENTRY, Entry, Instruction, pack_events
from recstore.store.formats.records import decode_stamps
from recstore.store.hashes import scan
from recstore.store.keys import Keys
from recstore.store.stream import Stream
from recstore.store.transport import Connection
from recstore.store.waiting import wait


class Client:
    """Pushes events and reads lists. It is safe to share between threads.

    Every write returns a receipt, which `wait` takes. Reads need no worker.
    """

    def __init__(self, url: str | Redis | None = None, namespace: str | None = None) -> None:
        """With no URL: RECSTORE_URL, or else an embedded server that is already running."""
        if not url or namespace is None:
            environment = Environment()
            namespace = environment.namespace if namespace is None else namespace
            url = url or environment.url or embedded_url(environment.dir)
            if url is None:
                raise Unavailable(
                    "no Redis is named and no embedded server runs in "
                    f"{environment.dir.resolve()}; set RECSTORE_URL, or run `recstore up`"
                )
        keys = Keys(namespace)
        self._connection = Connection(url)
        self._run = self._connection.run
        self.stream = Stream(self._connection, keys)
        self.reader = Reader(keys)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """A Redis connection that was passed in stays open."""
        self._connection.close()

    def push(
        self,
        user: Id,
        item: Id,
        type: str | None = None,
        value: float | None = None,
        time: Time | None = None,
    ) -> str:
        return self._push_one(user=user, item=item, type=type, value=value, time=time)

    def push_many(self, events: Iterable[Mapping[str, Any] | Event]) -> str:
        """Checks all events before it sends any, then sends 1,000 in each round trip."""
        return self.stream.append_each(checked_entries(events))

    def remove(self, user: Id, item: Id, type: str | None = None, time: Time | None = None) -> str:
        """Drop the pair's records of that type, or of all types."""
        return self._push_one(op="remove", user=user, item=item, type=type, time=time)

    def forget_user(self, user: Id, time: Time | None = None) -> str:
        return self._push_one(op="forget_user", user=user, time=time)

    def delete_item(self, item: Id, time: Time | None = None) -> str:
        return self._push_one(op="delete_item", item=item, time=time)

    def merge_user(self, user: Id, into: Id) -> str:
        """Add a visitor's records to the account that they logged in to, and forget the visitor."""
        return self._push_one(op="merge_user", user=user, into=into)

    def set_item(
        self,
        item: Id,
        *,
        title: str | None = None,
        tags: Iterable[str] | str | None = None,
        hidden: bool | None = None,
        time: Time | None = None,
    ) -> str:
        """Set the details that are given. An empty title or list of tags clears it."""
        details = {"title": " " if title == "" else title, "tags": [] if tags == "" else tags}
        return self._push_one(op="set_item", item=item, hidden=hidden, time=time, **details)

    def settings(self) -> Settings:
        return self._run(self.reader.settings())

    def configure(
        self, changes: Mapping[str, Any], *, preset: str | None = None, confirm: bool = False
    ) -> str:
        """Change settings, such as {"neighbours": 50, "weights.cart": 2}, on top of any preset.

        A change that would drop records is refused unless you `confirm` it.
        """
        state = self.stream.state(brief=True)
        settings = state.settings.updated(changes, preset)
        if not confirm:
            settings.check_drops(state.settings, state.now, self._count_between)
        values = settings.flat()
        checked = {key: values.get(key) for key in map(canonical, changes)}
        instruction = Instruction(name="configure", changes=checked, preset=preset, confirm=confirm)
        return self.stream.instruct(instruction, settings.outdates(state.settings) < Stage.NONE)

    def wait(self, receipt: str | bytes | None = None, timeout: float | None = 30) -> None:
        """Wait until that write is visible or, with no receipt, until every list is fresh.

        Raises WriteLost if Redis has lost the write, and InvalidInput for refused settings.
        """
        wait(self.stream, receipt, timeout)

    def recommend(
        self,
        user: Id | None = None,
        n: int = 10,
        *,
        fallback: bool = True,
        exclude: Iterable[Id] | None = None,
        tags: Iterable[str] | None = None,
        include_seen: bool = False,
        items: Iterable[Id] | None = None,
        friends: Iterable[Id] | None = None,
        visit: Iterable[Id] | None = None,
    ) -> list[Result]:
        """The best unseen items, filled up with popular ones unless `fallback` is off.

        A `visit` (oldest first), a basket of `items`, or `friends` replace the user's own history.
        """
        query = Query.checked(n, exclude, tags, fallback, include_seen, items, friends, visit)
        return self._run(self.reader.recommend(user, query))

    def recommend_many(
        self,
        users: Iterable[Id],
        n: int = 10,
        *,
        fallback: bool = True,
        exclude: Iterable[Id] | None = None,
        tags: Iterable[str] | None = None,
        include_seen: bool = False,
    ) -> dict[str, list[Result]]:
        """What `recommend` gives each user, in a few round trips for every 500."""
        query = Query.checked(n, exclude, tags, fallback, include_seen)
        return self._run(self.reader.recommend_many(users, query))

    def similar(
        self,
        item: Id,
        n: int = 10,
        *,
        exclude: Iterable[Id] | None = None,
        tags: Iterable[str] | None = None,
    ) -> list[Result]:
        return self._run(self.reader.neighbours("similar", item, Query.checked(n, exclude, tags)))

    def next(
        self,
        item: Id,
        n: int = 10,
        *,
        exclude: Iterable[Id] | None = None,
        tags: Iterable[str] | None = None,
    ) -> list[Result]:
        """What people take after this item."""
        return self._run(self.reader.neighbours("next", item, Query.checked(n, exclude, tags)))

    def popular(
        self, n: int = 10, *, exclude: Iterable[Id] | None = None, tags: Iterable[str] | None = None
    ) -> list[Result]:
        return self._run(self.reader.popular(Query.checked(n, exclude, tags)))

    def similar_users(self, user: Id, n: int = 10) -> list[SimilarUser]:
        return self._run(self.reader.similar_users(user, n))

    def history(self, user: Id) -> list[Record]:
        """Everything stored about the user, newest first."""
        return self._run(self.reader.history(user))

    def explain(self, user: Id, item: Id) -> Explanation:
        """How much each of the user's likes adds to the item's score, and from which source."""
        return self._run(self.reader.explain(user, item))

    def _push_one(self, **fields: Any) -> str:
        event = _checked(fields, int(1000 * time.time()))
        if event.op in ("forget_user", "delete_item"):
            return self.stream.erase(pack_events([event]))
        return self.stream.append([pack_events([event])])

    def _count_between(self, since: int, before: int) -> int:
        counts = {}  # by user, since a scan may meet one twice
        for page in scan(self._connection, self.stream.keys.records):
            for user, stored in page.items():
                stamps = decode_stamps(stored)
                counts[user] = bisect_left(stamps, before) - bisect_left(stamps, since)
        return sum(counts.values())


def checked_entries(events: Iterable[Mapping[str, Any] | Event]) -> list[Entry]:
    if isinstance(events, Mapping | Event | str) or not isinstance(events, Iterable):
        raise InvalidInput("events must be a list of events")
    entries, numbered = [], enumerate(events)
    while some := list(islice(numbered, EVENTS_PER_ENTRY)):
        checked, now = [], int(1000 * time.time())
        for index, fields in some:
            try:
                checked.append(_checked(fields, now))
            except InvalidInput as error:
                raise InvalidInput(f"event at index {index}: {error}") from None
        entries.append(pack_events(checked))
    return entries


def _checked(fields: Mapping[str, Any] | Event, now: int) -> Event:
    is_other_mapping = type(fields) is not dict and isinstance(fields, Mapping)
    event = parse_event(dict(fields) if is_other_mapping else fields)
    event.given_time(now)
    return event
