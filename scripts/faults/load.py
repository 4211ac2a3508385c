"""Continuous synthetic traffic that remembers which records it must have left behind."""

import random
import threading
import time
from collections import defaultdict
from typing import Any

from recstore import Client, RecstoreError

Event = dict[str, Any]
Records = dict[tuple[str, str, str, bool], tuple[int, float]]

_START = 1_700_000_000


class Load:
    """Every event has a time, so it can be sent again when its reply is lost."""

    def __init__(self, url: str, seed: int) -> None:
        self._client, self._rng = Client(url, "default"), random.Random(seed)
        self.accepted: list[Event] = []
        self.generation = 0
        """Users belong to a generation. A later one never rewrites what an earlier one lost."""
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(60)

    def add(self, rng: random.Random, user: str | None = None) -> Event:
        return {
            "user": user or f"u{self.generation}-{rng.randrange(6)}",
            "item": f"i{min(rng.randrange(300), rng.randrange(300))}",
            "type": rng.choice(["view", "view", "view", "purchase", "dislike"]),
            "value": rng.choice([None, None, 0.01, 3.0, 1e6]),
            "time": _START + 10 * self.generation + rng.randrange(30),
        }

    def expected(self) -> Records:
        """With times on all events, their order does not matter."""
        removed: defaultdict[tuple[Any, ...], int] = defaultdict(int)
        for event in self.accepted:
            if "op" in event:
                scope = (event.get("user"), event.get("item"))
                removed[scope] = max(removed[scope], event["time"])
        records: Records = {}
        for event in self.accepted:
            if "op" in event:
                continue
            user, item = event["user"], event["item"]
            if event["time"] > max(removed[user, item], removed[user, None], removed[None, item]):
                key = (user, item, event["type"], event["value"] is not None)
                records[key] = max(records.get(key, (0, 0)), (event["time"], event["value"] or 0))
        return records

    def _event(self) -> Event:
        event, lot = self.add(self._rng), self._rng.random()
        if lot > 0.05:
            return event
        op, *fields = (
            ("remove", "user", "item")
            if lot > 0.001
            else self._rng.choice([("forget_user", "user"), ("delete_item", "item")])
        )
        return {"op": op, "time": event["time"] - 10, **{name: event[name] for name in fields}}

    def _run(self) -> None:
        while not self._stopping.wait(0.02):
            events = [self._event() for _ in range(self._rng.choice([1, 1, 2, 8]))]
            while True:
                try:
                    self._client.push_many(events)
                    break
                except RecstoreError:
                    time.sleep(0.02)
            self.accepted += events
