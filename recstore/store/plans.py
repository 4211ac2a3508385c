"""A plan says what to ask Redis, and leaves the asking to a driver, which may be sync or async.

It yields a batch of commands, is sent their replies or thrown their error, and returns its result.
Until it pauses or its slot moves, all of its batches go over one socket, and so to one server.
"""

from collections.abc import Generator, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

_Result = TypeVar("_Result")


class Encoded(NamedTuple):
    """Some arguments, already in Redis's protocol."""

    arguments: int
    data: memoryview


Argument: TypeAlias = str | bytes | int | float | Encoded
Command: TypeAlias = tuple[Argument, ...]
Address: TypeAlias = tuple[str, int]


class Pause(NamedTuple):
    """Gives the socket back."""

    seconds: float


class Topology(NamedTuple):
    epoch: int
    """Under Sentinel, it rises with each failover."""
    is_switching: bool
    """A failover has begun, and has not named the new primary yet."""
    address: Address
    replicas: int
    """How many have a copy of the data, and could be promoted."""


class Locate(NamedTuple):
    """Is sent the `Topology` of a Sentinel or a Cluster, and the address of the plan's socket."""

    is_urgent: bool = False


Step: TypeAlias = Sequence[Command] | Pause | Locate
Plan: TypeAlias = Generator[Step, Any, _Result]

BREATHE: Sequence[Command] = ()
"""Lets a driver attend to other work in the middle of a long computation."""


def paired(flat: Sequence[Any]) -> dict[Any, Any]:
    """Redis gives a hash or an entry's fields as name, value, name, value..."""
    return dict(zip(flat[::2], flat[1::2], strict=True))
