"""The arguments of a read, checked once for every interface."""

from collections.abc import Iterable, Sequence
from itertools import islice
from numbers import Integral
from typing import NamedTuple, Self

from recstore.domain.events import Id, checked_id
from recstore.domain.settings import MAX_LIST
from recstore.errors import InvalidInput

MAX_IDS = 5000
"""The most ids that `exclude`, `tags`, `items`, `visit` or `friends` may hold."""

Ids = Iterable[Id] | None


class Query(NamedTuple):
    n: int
    exclude: Sequence[str]
    tags: Sequence[str]
    fallback: bool
    include_seen: bool
    basket: Sequence[str] | None
    friends: Sequence[str] | None
    visit: Sequence[str] | None

    @classmethod
    def checked(
        cls,
        n: int,
        exclude: Ids = None,
        tags: Ids = None,
        fallback: bool = True,
        include_seen: bool = False,
        items: Ids = None,
        friends: Ids = None,
        visit: Ids = None,
    ) -> Self:
        query = cls(
            checked_count(n),
            () if exclude is None else checked_ids("exclude", exclude),
            () if tags is None else checked_ids("tags", tags),
            fallback,
            include_seen,
            None if items is None else checked_ids("items", items),
            None if friends is None else checked_ids("friends", friends),
            None if visit is None else checked_ids("visit", visit),
        )
        if query.basket and query.visit:
            raise InvalidInput("give a basket of items or a visit, not both")
        return query

    @property
    def replaces_history(self) -> bool:
        return bool(self.basket or self.friends or self.visit)


def checked_count(n: int) -> int:
    is_whole = type(n) is int or (isinstance(n, Integral) and not isinstance(n, bool))
    if not is_whole or not 1 <= n <= MAX_LIST:
        raise InvalidInput(f"n must be a whole number from 1 to {MAX_LIST}, not {n!r}")
    return int(n)


def checked_ids(name: str, ids: Iterable[Id], limit: int | None = MAX_IDS) -> list[str]:
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
        raise InvalidInput(f"{name} must be a list, such as [{ids!r}]")
    checked = [checked_id(f"each of {name}", each) for each in islice(ids, limit and limit + 1)]
    if limit and len(checked) > limit:
        raise InvalidInput(f"{name} may hold at most {limit:,} ids")
    return checked
