"""Continuous synthetic traffic, with the outcome of every call, and a reader beside it."""

import random
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, count
from typing import Any

import orjson

from recstore import Client, RecstoreError, StoreFull, Unavailable, WaitTimeout, WriteLost
from recstore.store.failures import Refused
from scripts.oracle import agrees, histories

Event = dict[str, Any]

NEIGHBOURS = 5
_WRITERS = 4
_GIVEN_FROM, _QUEUED_FROM = 1_700_000_000, 1_710_000_000
_PATIENCE_SECONDS = 120


@dataclass
class Story:
    """Calls about users of its own. It ends at a call of unknown outcome, which may land late."""

    name: str
    confirmed: list[Event] = field(default_factory=list)
    unknown: list[Event] = field(default_factory=list)

    @property
    def users(self) -> list[str]:
        return [f"{self.name}-{letter}" for letter in "abc"]

    def add(self, rng: random.Random, is_timed: bool) -> Event:
        shared = f"i{min(rng.randrange(60), rng.randrange(60))}"
        event: Event = {
            "user": rng.choice(self.users),
            "item": rng.choice(["i0", shared, shared, f"{self.name}-item"]),
            "type": rng.choice(["view", "view", "view", "purchase", "dislike", "refund", "rating"]),
        }
        if value := rng.choice([None, None, 0.01, 3.0, 1e6]):
            event["value"] = value
        return event | ({"time": _GIVEN_FROM + rng.randrange(9)} if is_timed else {})

    def event(self, rng: random.Random) -> Event:
        event, lot = self.add(rng, is_timed=rng.random() < 0.4), rng.random()
        when = {"time": event["time"]} if "time" in event else {}
        if lot < 0.15:
            user, into = rng.sample(self.users, 2)
            return {"op": "merge_user", "user": user, "into": into}
        if lot < 0.25:
            return {"op": "remove", "user": event["user"], "item": event["item"], **when}
        if lot < 0.28:
            return {"op": "forget_user", "user": event["user"], **when}
        if lot < 0.3:
            return {"op": "delete_item", "item": f"{self.name}-item", **when}
        return event

    def is_told_by(self, client: Client) -> bool:
        """Refused calls are in neither log, so one that left a trace fails this too."""
        found = {user: client.history(user) for user in self.users}
        return any(
            all(agrees(found[user], expected.get(user, []), _QUEUED_FROM) for user in found)
            for expected in map(histories, (self.confirmed, self.confirmed + self.unknown))
        )


class Load:
    def __init__(self, url: str, seed: int) -> None:
        self._client, self._numbers = Client(url, "default"), count()
        self.stories: list[Story] = []
        self.tally: Counter[str] = Counter()
        self.problems: list[str] = []
        # These keep the lists that the reader watches full.
        steady = [{"user": "regular", "item": f"i{n}"} for n in range(2 * NEIGHBOURS)]
        receipt = self._client.push_many([*steady, {"user": "watched", "item": "i0"}])
        self._client.wait(receipt, _PATIENCE_SECONDS)
        self._stopping, self._lock = threading.Event(), threading.Lock()
        rngs = [random.Random(f"{seed}-{n}") for n in range(_WRITERS)]
        self._threads = [threading.Thread(target=self._write, args=(rng,)) for rng in rngs]
        self._threads.append(threading.Thread(target=self._read))
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def new_story(self) -> Story:
        self.stories.append(story := Story(f"s{next(self._numbers)}"))
        return story

    def _count(self, name: str, amount: int = 1) -> None:
        with self._lock:
            self.tally[name] += amount

    def _write(self, rng: random.Random) -> None:
        while not self._stopping.is_set():
            story = self.new_story()
            for _ in range(10):
                if story.unknown or self._stopping.wait(rng.random() / 10):
                    break
                events = [story.event(rng) for _ in range(rng.choice([1, 1, 2, 6]))]
                outcome = self._call(events)
                self._count(outcome)
                self._count("events", len(events))
                if outcome != "refused":
                    getattr(story, outcome).extend(events)

    def _call(self, events: list[Event]) -> str:
        stream = self._client.stream
        try:
            if len(events) == 1:
                fields = chain.from_iterable(events[0].items())
                receipt = stream.connection.call("XADD", stream.keys.events, "*", *fields)
            else:
                receipt = self._client.push_many(events)
        except (StoreFull, Refused):
            return "refused"
        except Unavailable:
            return "unknown"
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            try:
                self._client.wait(receipt, 5)
                return "confirmed"
            except WriteLost:
                self._count("reported lost")
                return "refused"
            except (Unavailable, WaitTimeout):
                time.sleep(0.05)
        self.problems.append(f"no verdict on {receipt!r}")
        return "unknown"

    def _read(self) -> None:
        client, keys = self._client, self._client.stream.keys
        while not self._stopping.wait(0.02):
            with suppress(RecstoreError):
                plain = [("HGET", keys.recs, "watched"), ("HGET", keys.similar, "i0")]
                for stored in client.stream.connection.batch(plain):
                    self._check(*orjson.loads(stored or '{"items":[],"scores":[]}').values())
                served = client.recommend("watched", NEIGHBOURS)
                self._check([result.item for result in served], [1] * len(served))

    def _check(self, items: list[str], scores: list[float]) -> None:
        self._count("reads")
        is_whole = len(set(items) - {"i0"}) == len(items) == len(scores) == NEIGHBOURS
        if not is_whole or scores != sorted(scores, reverse=True):
            self.problems.append(f"a reader saw {items}, {scores}")
