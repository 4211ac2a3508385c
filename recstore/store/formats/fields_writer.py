"""Many fields of a hash as the arguments of HSET, with no Python object for each."""

from collections.abc import Iterator

import numpy as np

from recstore.domain.rows import Array, Numbering
from recstore.model.jit import kernel
from recstore.store.formats.names_writer import Names, Text, Values, copy_bytes, copy_name
from recstore.store.plans import Encoded

_FRAME_BYTES = 32  # a value's length and line ends, and what copying in blocks may spoil
_DOLLAR, _ZERO, _RETURN, _FEED = b"$0\r\n"


class FieldNames(Names):
    def __init__(self, numbering: Numbering) -> None:
        super().__init__(
            numbering, lambda name: b"$%d\r\n%b\r\n" % (len(raw := name.encode()), raw)
        )


def encode_fields(
    names: FieldNames, owners: Array, values: Values, most_fields: int, most_bytes: int
) -> Iterator[Encoded]:
    """In parts of about that size. An empty value is left out."""
    text, (data, ends), first = names.text(), values, 0
    while first < len(owners):
        end, start = min(first + most_fields, len(owners)), ends.item(first)
        if ends.item(end) - start > most_bytes:
            end = max(first + 1, int(ends.searchsorted(start + most_bytes)) - 1)
        room = ends.item(end) - start + (end - first) * (names.longest + _FRAME_BYTES)
        out = np.empty(room, np.uint8)
        fields, size = _write_fields(text, owners[first:end], data, ends[first:], out)
        yield Encoded(2 * fields, out.data[:size])
        first = end


@kernel
def _write_fields(
    names: Text, owners: Array, data: Array, ends: Array, out: Array
) -> tuple[int, int]:
    fields = at = 0
    for position, owner in enumerate(owners):
        size = ends[position + 1] - ends[position]
        if not size:
            continue
        at = copy_name(names, owner, out, at)
        out[at], unit = _DOLLAR, 1
        while 10 * unit <= size:
            unit *= 10
        while unit:
            at += 1
            out[at] = _ZERO + size // unit % 10
            unit //= 10
        out[at + 1], out[at + 2] = _RETURN, _FEED
        copy_bytes(data, ends[position], out, at + 3, size)
        at += size + 5
        out[at - 2], out[at - 1] = _RETURN, _FEED
        fields += 1
    return fields, at
