"""A line of the journal: JSON of what a commit changed, a line feed, and the users' records."""

from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

import orjson


class Head(NamedTuple):
    """Names a line. After Redis has lost some, the same number comes with another author."""

    number: int = 0
    author: str = ""

    def __str__(self) -> str:
        return f"{self.number} {self.author}"

    @classmethod
    def decode(cls, stored: bytes | None) -> Self:
        number, _, author = (stored or b"0").decode().partition(" ")
        return cls(int(number), author)


@dataclass
class Line:
    authors: tuple[str, str] = ("", "")
    """Of the line before, and of this one."""
    records: dict[str, bytes] = field(default_factory=dict)
    gone: list[int] = field(default_factory=list)
    """The hashes of users who have no record left, and may have been erased."""
    details: dict[str, str] = field(default_factory=dict)
    settings: str | None = None
    ticket: str | None = None
    """A round begins here."""

    def encode(self) -> bytes:
        sizes = {user: len(value) for user, value in self.records.items()}
        return b"".join(
            (orjson.dumps(vars(self) | {"records": sizes}), b"\n", *self.records.values())
        )

    @classmethod
    def decode(cls, stored: bytes) -> Self:
        head, _, values = stored.partition(b"\n")
        fields = orjson.loads(head)
        spans = pairwise(accumulate(fields["records"].values(), initial=0))
        records = {user: values[a:b] for user, (a, b) in zip(fields["records"], spans, strict=True)}
        return cls(**fields | {"records": records})
