"""The arguments of a read, checked once for every interface."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple, Self, TypedDict

from recstore.domain.events import Id, checked_id
from recstore.domain.filters import Condition, OneOf, parse_max_per, parse_where, typed
from recstore.domain.settings import MAX_LIST
from recstore.errors import InvalidInput

MAX_IDS = 5000
"""The most ids that `exclude`, `tags`, `items`, `visit` or `friends` may hold."""
MAX_OFFSET = 10_000

Ids = Iterable[Id] | None


class Filters(TypedDict, total=False):
    """What every list of items takes."""

    exclude: Ids
    tags: Iterable[str] | None
    where: Mapping[str, Any] | None
    max_per: Mapping[str, int] | None
    offset: int


class UserFilters(Filters, total=False):
    """And what one takes that leaves out a user's own items."""

    include_seen: bool
    exclude_seen: Iterable[str] | None


class Query(NamedTuple):
    n: int
    offset: int
    exclude: Sequence[str]
    conditions: Sequence[Condition]
    max_per: Mapping[str, int]
    exclude_seen: Sequence[str] | None
    """The types of the user's items to leave out, besides dislikes. None leaves out all."""

    @classmethod
    def checked(
        cls,
        n: int,
        *,
        exclude: Ids = None,
        tags: Ids = None,
        where: Mapping[str, Any] | None = None,
        max_per: Mapping[str, int] | None = None,
        offset: int = 0,
        include_seen: bool = False,
        exclude_seen: Iterable[str] | None = None,
    ) -> Self:
        conditions = [] if where is None else parse_where(where)
        if tags := checked_ids("tags", tags):
            conditions.append(OneOf("tags", frozenset(map(typed, tags))))
        is_narrowed = include_seen or exclude_seen is not None
        return cls(
            checked_number("n", n),
            checked_number("offset", offset, 0, MAX_OFFSET),
            checked_ids("exclude", exclude),
            conditions,
            {} if max_per is None else parse_max_per(max_per),
            checked_ids("exclude_seen", exclude_seen) if is_narrowed else None,
        )


class Basis(NamedTuple):
    """What a recommendation starts from, if not from the user's own history."""

    visit: Sequence[str] = ()
    basket: Sequence[str] = ()
    friends: Sequence[str] = ()

    @classmethod
    def checked(cls, user: Id | None, visit: Ids, items: Ids, friends: Ids) -> Self:
        if visit is None and items is None and friends is None:
            if user is None:
                raise InvalidInput("name a user, a visit, a basket of items, or friends")
            return cls()
        basis = cls(*map(checked_ids, ("visit", "items", "friends"), (visit, items, friends)))
        if basis.visit and basis.basket:
            raise InvalidInput("give a basket of items or a visit, not both")
        return basis


def checked_number(name: str, number: int, least: int = 1, most: int = MAX_LIST) -> int:
    is_whole = type(number) is int or (isinstance(number, Integral) and type(number) is not bool)
    if not is_whole or not least <= number <= most:
        raise InvalidInput(
            f"{name} must be a whole number from {least} to {most:,}, not {number!r}"
        )
    return int(number)


def checked_ids(name: str, ids: Ids, limit: int | None = MAX_IDS) -> list[str]:
    if ids is None:
        return []
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
        raise InvalidInput(f"{name} must be a list, such as [{ids!r}]")
    checked = [checked_id(f"each of {name}", each) for each in islice(ids, limit and limit + 1)]
    if limit and len(checked) > limit:
        raise InvalidInput(f"{name} may hold at most {limit:,} ids")
    return checked
