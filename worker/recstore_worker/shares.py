"""A round that the holder has split among the workers. Each RQ job takes one share."""

import secrets
from collections import Counter, deque
from collections.abc import Callable
from typing import Any

import numpy as np
import orjson

from recstore.domain.rows import Array
from recstore.model.arrays import NOTHING
from recstore.store.plans import Argument
from recstore.store.scripts import SHARE
from recstore.store.stream import Stream
from recstore.store.writer import Writer
from recstore_worker.mirror import Mirror

_PATIENCE_SECONDS = 2.5
_ROUNDS_COMPARED = 10


def short_hashes(hashes: Array) -> Array:
    """A few users who share one by chance are refreshed together, which does no harm."""
    return hashes.astype("<u4")


def ask_round(stream: Stream, ticket: str, *words: Argument) -> Any:
    keys = stream.keys
    return stream.connection.call(
        *SHARE((keys.round, keys.acted, keys.recs, keys.state), ticket, *words)
    )


def end_round(writer: Writer) -> None:
    for key in (writer.keys.round, writer.keys.acted):
        writer.command("UNLINK", key)


class Workload:
    """Who refreshed how many lists in the latest rounds."""

    def __init__(self) -> None:
        self.this_round = Counter[str]()
        self._rounds = deque[Counter[str]](maxlen=_ROUNDS_COMPARED)

    def end_round(self, writer: Writer) -> None:
        if self.this_round.total():
            self._rounds.append(self.this_round)
            self.this_round, done = Counter(), sum(self._rounds, Counter[str]())
            shares = {name: round(count / done.total(), 3) for name, count in done.items()}
            writer.note("shares", orjson.dumps(shares))


class SharedRound:
    def __init__(
        self,
        stream: Stream,
        writer: Writer,
        mirror: Mirror,
        users: Array,
        workers: int,
        clock: Callable[[], float],
    ) -> None:
        self._stream, self._writer, self._mirror, self._clock = stream, writer, mirror, clock
        self.ticket, hashes = secrets.token_hex(8), short_hashes(mirror.hashes()[users])
        self._left = {share: users[hashes % workers == share] for share in range(workers)}
        self._steps, self._stepped_at = b"", clock()
        self.done_by_others = Counter[str]()
        for share in self._left:
            listed = hashes[hashes % workers == share].tobytes()
            writer.command("HSET", stream.keys.round, f"users:{share}", listed, size=len(listed))
        writer.command("HSET", stream.keys.round, "ticket", self.ticket, "holder", writer.holder)

    def note_acted(self, users: Array) -> None:
        """Before their lists are written."""
        self._writer.each("SADD", self._stream.keys.acted, self._mirror.hashes()[users].tolist())

    def take_share(self) -> Array:
        found = ask_round(self._stream, self.ticket, "take")
        return self._left.pop(found[0]) if found else NOTHING

    def is_over(self) -> bool:
        """All shares are done, or nobody is at work on them any more."""
        shares, key = list(self._left), self._stream.keys.round
        steps, *done = self._stream.connection.call(
            "HMGET", key, "steps", *(f"done:{n}" for n in shares)
        )
        for share, worker in zip(shares, done, strict=True):
            if worker:
                self.done_by_others[worker.decode()] += len(self._left.pop(share))
        if steps != self._steps:
            self._steps, self._stepped_at = steps, self._clock()
        return not self._left or self._clock() > self._stepped_at + _PATIENCE_SECONDS

    def end(self) -> Array:
        """Returns the users who are left to the holder. From now on nobody else can write."""
        end_round(self._writer)
        self._writer.flush()  # since the holder goes on to read their lists
        return np.concatenate([NOTHING, *self._left.values()])
