"""What the bulk writers share: ids that were spelled once, and one output buffer."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import orjson
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from recstore.domain.rows import Array, Numbering
from recstore.model.arrays import grown
from recstore.model.jit import helper, inlined

OPEN, CLOSE = b"[]"
_BLOCK = 16
_FRAME_BYTES = 32 + _BLOCK  # what a value needs besides its entries


class Text(NamedTuple):
    """Name number n is `data[bounds[n] : bounds[n + 1]]`."""

    data: Array
    bounds: Array


class Values(NamedTuple):
    """Value number n is `data[ends[n] : ends[n + 1]]`, which is empty if there is none."""

    data: Array
    ends: Array


class Names:
    def __init__(self, numbering: Numbering, spell: Callable[[str], bytes]) -> None:
        self.numbering = numbering
        self._names, self._spell, self._count = numbering.names, spell, 0
        self._text = Text(np.zeros(0, np.uint8), np.zeros(1, np.int64))
        self.longest = 0

    def text(self) -> Text:
        if new := self._names[self._count :]:
            spelled = list(map(self._spell, new))
            data, bounds = self._text
            start, count = bounds[self._count], self._count + len(new)
            ends = start + np.cumsum([len(name) for name in spelled])
            if ends[-1] + _BLOCK > len(data) or count >= len(bounds):
                data, bounds = self._text = Text(
                    grown(data[:start], 2 * ends[-1] + _BLOCK), grown(bounds, 2 * count)
                )
            data[start : ends[-1]] = np.frombuffer(b"".join(spelled), np.uint8)
            bounds[self._count + 1 : count + 1] = ends
            self._count, self.longest = count, max(self.longest, *map(len, spelled))
        return self._text


class EscapedNames(Names):
    """Each quoted for JSON, and followed by a comma."""

    def __init__(self, numbering: Numbering, blank: str | None = None) -> None:
        super().__init__(numbering, lambda name: orjson.dumps("" if name == blank else name) + b",")


class Output:
    """Values last only until the next are written."""

    def __init__(self) -> None:
        self._data = np.empty(0, np.uint8)

    def room(self, values: int, entry_bytes: int) -> Values:
        if (needed := _FRAME_BYTES * values + entry_bytes) > len(self._data):
            self._data = np.empty(needed, np.uint8)
        return Values(self._data, np.zeros(values + 1, np.int64))


@inlined
def name_of(names: Text, number: int) -> Array:
    return names.data[names.bounds[number] : names.bounds[number + 1]]


@helper
def copy(source: Array, out: Array, at: int) -> int:
    for offset in range(len(source)):
        out[np.uint64(at + offset)] = source[offset]
    return at + len(source)


@intrinsic  # type: ignore[untyped-decorator]
def copy_bytes(_: Any, source: Any, start: Any, out: Any, at: Any, size: Any) -> Any:
    """As `memcpy`, which for a small constant size is one instruction."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        origin, target = (
            builder.gep(
                context.make_array(signature.args[n])(context, builder, given[n]).data,
                [given[n + 1]],
            )
            for n in (0, 2)
        )
        cgutils.raw_memcpy(builder, target, origin, given[4], 1)

    return types.void(source, types.intp, out, types.intp, types.intp), generate


@inlined
def copy_name(names: Text, number: int, out: Array, at: int) -> int:
    """In whole blocks, so it spoils a few bytes past the name's end."""
    start, end = names.bounds[number], names.bounds[number + 1]
    for offset in range(0, end - start, _BLOCK):
        copy_bytes(names.data, start + offset, out, at + offset, _BLOCK)
    return int(at + end - start)


@inlined
def copy_word(words: Array, number: int, out: Array, at: int) -> None:
    copy_bytes(words, 8 * number, out, at, 8)


@helper
def write_little_endian(number: int | np.int64, size: int, out: Array, at: int) -> int:
    for offset in range(size):
        out[np.uint64(at + offset)] = (number >> (8 * offset)) & 0xFF
    return at + size
