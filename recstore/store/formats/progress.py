"""The fields of the state hash that tell a worker where the one before it stopped."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import orjson

from recstore.domain.stamps import end_of
from recstore.store.formats.entries import START, Position
from recstore.store.migrations import upgraded_time
from recstore.store.plans import Argument

EVERYONE: Literal["everyone"] = "everyone"


class Mark(NamedTuple):
    """A number that belongs to an entry."""

    position: Position = START
    number: int = 0

    def __str__(self) -> str:
        return f"{self.position} {self.number}"

    def at(self, position: Position) -> int:
        return self.number if position == self.position else 0

    @classmethod
    def decode(cls, stored: bytes | None) -> Self:
        position, number = (stored or b"0-0 0").split()
        return cls(Position.of(position), int(number))


@dataclass
class Progress:
    cursor: Position
    """The last entry that is committed."""
    partial: Mark
    """How many of the next entry's events are committed too."""
    clock: int
    """The queue clock's last stamp."""
    entries: int
    applied: int
    rejected: int
    ignored: int
    owed: list[str] | Literal["everyone"] | None
    """Who acted in the entries that are committed but not visible; None if there are none."""
    batch: Mark
    """Written ahead: the last entry of the batch in hand, and Redis's clock when it was read."""
    attempts: Mark
    """Written ahead: how many workers in turn began to build this entry's settings."""
    attempted_by: str
    failure: str
    """Why those settings cannot be built, if a worker lived to tell."""

    @property
    def is_cut_short(self) -> bool:
        """Redis may hold some of the effects of entries that are not committed."""
        return self.batch.position > self.cursor

    def committed_fields(self) -> tuple[Argument, ...]:
        return (
            *("cursor", str(self.cursor), "partial", str(self.partial), "clock", self.clock),
            *("entries", self.entries, "applied", self.applied, "rejected", self.rejected),
            *("ignored", self.ignored, *self.owed_fields()),
        )

    def owed_fields(self) -> tuple[Argument, ...]:
        return "owed", orjson.dumps(self.owed)

    def batch_fields(self) -> tuple[Argument, ...]:
        return "batch", str(self.batch)

    def attempt_fields(self) -> tuple[Argument, ...]:
        return (
            "attempts",
            str(self.attempts),
            "attempted_by",
            self.attempted_by,
            "failure",
            self.failure,
        )

    @classmethod
    def decode(cls, state: Mapping[str, bytes]) -> Self:
        cursor = Position.of(state.get("cursor", b"0-0"))
        return cls(
            cursor=cursor,
            partial=Mark.decode(state.get("partial")),
            clock=int(state.get("clock") or end_of(upgraded_time(cursor.major))),
            entries=int(state.get("entries", 0)),
            applied=int(state.get("applied", 0)),
            rejected=int(state.get("rejected", 0)),
            ignored=int(state.get("ignored", 0)),
            owed=orjson.loads(state.get("owed", b"null")),
            batch=Mark.decode(state.get("batch")),
            attempts=Mark.decode(state.get("attempts")),
            attempted_by=state.get("attempted_by", b"").decode(),
            failure=state.get("failure", b"").decode(),
        )
