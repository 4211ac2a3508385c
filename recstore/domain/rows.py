"""Interactions in columns: the form in which files, chunks and stored records reach the model."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from recstore.domain.stamps import time_of

Array: TypeAlias = NDArray[Any]
Row: TypeAlias = tuple[str, str, str, float | None, int]
"""User, item, type, value and stamp."""


class Numbering(dict[str, int]):
    """Gives each name the next number when it is first seen."""

    def __init__(self) -> None:
        self.names: list[str] = []

    def __missing__(self, name: str) -> int:
        self[name] = number = len(self.names)
        self.names.append(name)
        return number

    def numbers(self, names: Iterable[str]) -> Array:
        return np.fromiter(map(self.__getitem__, names), np.int64)


@dataclass(frozen=True)
class Rows:
    """`user`, `item` and `type` index the lists of names, in which a name may repeat."""

    users: list[str]
    items: list[str]
    types: list[str]
    user: Array
    item: Array
    type: Array
    value: Array
    """NaN where there is none."""
    stamp: Array

    @property
    def time(self) -> Array:
        """Milliseconds, or NO_TIME."""
        return time_of(self.stamp)

    def __len__(self) -> int:
        return len(self.user)

    def take(self, which: Array | slice) -> Self:
        return replace(
            self,
            user=self.user[which],
            item=self.item[which],
            type=self.type[which],
            value=self.value[which],
            stamp=self.stamp[which],
        )

    def compacted(self) -> Self:
        """The same rows, listing only the names that they use."""
        users, user = _used(self.users, self.user)
        items, item = _used(self.items, self.item)
        types, kind = _used(self.types, self.type)
        return replace(self, users=users, items=items, types=types, user=user, item=item, type=kind)

    @classmethod
    def of(cls, rows: Iterable[Row]) -> Self:
        """From at least one."""
        users, items, types, values, stamps = zip(*rows, strict=True)
        each = np.arange(len(users))
        return cls(
            list(users),
            list(items),
            list(types),
            each,
            each,
            each,
            np.array(values, np.float64),
            np.array(stamps, np.int64),
        )

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        """All the parts in order, with each name listed once."""
        users, items, types = Numbering(), Numbering(), Numbering()
        columns: list[tuple[Array, ...]] = [tuple(np.empty(0, code) for code in "qqqdq")]
        columns += [
            (
                users.numbers(part.users)[part.user],
                items.numbers(part.items)[part.item],
                types.numbers(part.types)[part.type],
                part.value,
                part.stamp,
            )
            for part in parts
        ]
        joined = (np.concatenate(column) for column in zip(*columns, strict=True))
        return cls(users.names, items.names, types.names, *joined)


def names_of(numbering: Numbering, numbers: Array) -> list[str]:
    return list(map(numbering.names.__getitem__, numbers.tolist()))


def _used(names: list[str], numbers: Array) -> tuple[list[str], Array]:
    is_used = np.zeros(len(names), np.bool_)
    is_used[numbers] = True
    return list(compress(names, is_used.tolist())), (is_used.cumsum() - 1)[numbers]
