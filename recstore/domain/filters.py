"""Conditions on an item's details, and the `where` that spells them."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from difflib import get_close_matches
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

from recstore.domain.catalogue import Details
from recstore.domain.events import Attribute, parse_attribute, parse_id, parse_name, parse_time
from recstore.errors import InvalidInput

MAX_CONDITIONS = 50
MAX_VALUES = 1000
"""In one list."""

Typed: TypeAlias = tuple[bool, Attribute]
"""A value, after whether it is a boolean, since Python takes True for 1."""

_OF_TAGS, _OF_ATTRIBUTES = ("any", "all", "none"), ("gte", "gt", "lte", "lt", "not")


def typed(value: Attribute) -> Typed:
    return type(value) is bool, value


class OneOf(NamedTuple):
    name: str
    values: frozenset[Typed]

    def holds(self, details: Details) -> bool:
        return not self.values.isdisjoint(map(typed, details.values_of(self.name)))


class NoneOf(NamedTuple):
    name: str
    values: frozenset[Typed]

    def holds(self, details: Details) -> bool:
        return self.values.isdisjoint(map(typed, details.values_of(self.name)))


class Between(NamedTuple):
    """Both ends count."""

    name: str
    low: float
    high: float

    def holds(self, details: Details) -> bool:
        (value,) = details.values_of(self.name) or ("",)
        return not isinstance(value, str | bool) and self.low <= value <= self.high


Condition: TypeAlias = OneOf | NoneOf | Between


def parse_where(where: object) -> list[Condition]:
    if not isinstance(where, Mapping):
        raise InvalidInput('where must map names to conditions, such as {"brand": "acme"}')
    conditions: list[Condition] = []
    for raw_name, wanted in where.items():
        name = raw_name if raw_name in ("tags", "published") else _name("where", raw_name)
        try:
            conditions += islice(_conditions(name, wanted), MAX_CONDITIONS + 1)
        except ValueError as error:
            raise InvalidInput(f"where: {name!r} {error}") from None
        if len(conditions) > MAX_CONDITIONS:
            raise InvalidInput(f"where may hold at most {MAX_CONDITIONS} conditions")
    return conditions


def parse_max_per(max_per: object) -> dict[str, int]:
    if not isinstance(max_per, Mapping) or len(max_per) > MAX_CONDITIONS:
        raise InvalidInput(
            f'max_per must map up to {MAX_CONDITIONS} attributes to numbers, such as {{"brand": 2}}'
        )
    limits = {_name("max_per", name): most for name, most in max_per.items()}
    for name, most in limits.items():
        if not isinstance(most, Integral) or isinstance(most, bool) or int(most) < 1:
            raise InvalidInput(f"max_per: {name!r} must be a whole number from 1")
    return limits


def _name(argument: str, raw: object) -> str:
    try:
        return parse_name(raw)
    except ValueError as error:
        raise InvalidInput(f"{argument}: a name {error}") from None


def _conditions(name: str, wanted: Any) -> Iterator[Condition]:
    parsers: dict[str, Callable[[Any], Any]] = {"tags": parse_id, "published": parse_time}
    parse = parsers.get(name, parse_attribute)
    if not isinstance(wanted, Mapping):
        yield OneOf(name, _values(wanted, parse))
        return
    known, low, high = _OF_TAGS if name == "tags" else _OF_ATTRIBUTES, -math.inf, math.inf
    if not wanted:
        raise ValueError(f"has no condition; use {', '.join(known)}")
    for operator, operand in wanted.items():
        if operator not in known:
            close = get_close_matches(str(operator)[:64], known, n=1)
            remedy = f"did you mean {close[0]}?" if close else f"use {', '.join(known)}"
            raise ValueError(f"has an unknown operator {str(operator)[:64]!r}; {remedy}")
        if operator in ("not", "none"):
            yield NoneOf(name, _values(operand, parse))
        elif operator == "any":
            yield OneOf(name, _values(operand, parse))
        elif operator == "all":
            yield from (OneOf(name, frozenset([tag])) for tag in _values(operand, parse))
        elif _is_list(operand) or type(bound := parse(operand)) not in (int, float):
            raise ValueError(f"needs a number for {operator}")
        elif operator.startswith("g"):
            low = max(low, bound if operator == "gte" else math.nextafter(bound, math.inf))
        else:
            high = min(high, bound if operator == "lte" else math.nextafter(bound, -math.inf))
    if (low, high) != (-math.inf, math.inf):
        yield Between(name, low, high)


def _is_list(raw: Any) -> bool:
    return isinstance(raw, Iterable) and not isinstance(raw, str | bytes | Mapping)


def _values(raw: Any, parse: Callable[[Any], Any]) -> frozenset[Typed]:
    listed = list(islice(raw, MAX_VALUES + 1)) if _is_list(raw) else [raw]
    if len(listed) > MAX_VALUES:
        raise ValueError(f"may list at most {MAX_VALUES:,} values")
    values = list(map(parse, listed))
    if None in values:
        raise ValueError("cannot be compared with nothing; leave the condition out")
    return frozenset(map(typed, values))
