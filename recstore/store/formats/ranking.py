"""A ranking's members sort by shelf, then best first, then by id.

An item stands on the shelf of all items, and on one for each tag and each attribute's value. The
shelves of one attribute's numbers are in order, so a range of them is one span of members.
"""

import struct
from collections.abc import Iterable
from typing import TypeAlias

from recstore.domain.catalogue import Details
from recstore.domain.events import Attribute

Span: TypeAlias = tuple[bytes, bytes]
"""The members from one string of bytes to before another."""

ALL_ITEMS = b""
_SHELF_END, _NAME_END = b"\xff", b"\xfe"  # never part of UTF-8
_MERIT_BYTES, _TOP_MERIT = 8, 2**64 - 1
_PAST_ALL = _SHELF_END * (_MERIT_BYTES + 2)
_SIGN = 2**63
_TIME_ZERO = 2**47


def merit_of_time(seconds: float) -> int:
    return _TIME_ZERO + round(1000 * seconds)


def time_of_merit(merit: int) -> float:
    return (merit - _TIME_ZERO) / 1000


def shelves_of(details: Details | None) -> list[bytes]:
    if details is None:
        return [ALL_ITEMS]
    shelves = [ALL_ITEMS, *(tag.encode() for tag in details.tags)]
    shelves += (shelf_of(name, value) for name, value in details.attrs.items())
    if details.published is not None:
        shelves.append(shelf_of("published", details.published))
    return shelves


def shelf_of(name: str, value: Attribute) -> bytes:
    if name == "tags":
        return str(value).encode()
    if isinstance(value, str):
        return b"%bt%b" % (_prefix(name), value.encode())
    if isinstance(value, bool):
        return b"%bb%d" % (_prefix(name), value)
    bits = int.from_bytes(struct.pack(">d", value + 0.0))  # which makes 0.0 of -0.0
    return b"%bn%016x" % (_prefix(name), _TOP_MERIT - bits if bits & _SIGN else bits + _SIGN)


def members_of(shelves: Iterable[bytes], merit: int, item: str) -> list[bytes]:
    """An item with no merit is not ranked."""
    rest = b"".join((_SHELF_END, (_TOP_MERIT - merit).to_bytes(_MERIT_BYTES), item.encode()))
    return [shelf + rest for shelf in shelves] if merit else []


def sort_key_of(member: bytes) -> bytes:
    """The same on every shelf."""
    return member.partition(_SHELF_END)[2]


def decode_sort_key(key: bytes) -> tuple[str, int]:
    """The item, and its merit."""
    return key[_MERIT_BYTES:].decode(), _TOP_MERIT - int.from_bytes(key[:_MERIT_BYTES])


def span_of(first_shelf: bytes, last_shelf: bytes | None = None) -> Span:
    return first_shelf + _SHELF_END, (last_shelf or first_shelf) + _PAST_ALL


def span_of_attribute(name: str) -> Span:
    return _prefix(name), _prefix(name) + _SHELF_END


def _prefix(name: str) -> bytes:
    return _NAME_END + name.encode() + _NAME_END
