"""Writes the counters that `counters` reads, in bulk."""

import numpy as np

from recstore.domain.rows import Array
from recstore.model.jit import kernel
from recstore.model.sources.candidates import Candidates, neighbour_count
from recstore.store.formats.counters import COUNT, COUNTER_BYTES
from recstore.store.formats.names_writer import (
    CLOSE,
    OPEN,
    EscapedNames,
    Output,
    Text,
    Values,
    copy_name,
    write_little_endian,
)

_COUNT_BYTES = COUNT.size


def encode_counters(rows: Candidates, items: Array, names: EscapedNames, output: Output) -> Values:
    text = names.text()
    each = rows.published * (COUNTER_BYTES + names.longest)
    values = output.room(len(items), len(items) * each)
    _write_counters(rows, items, text, *values)
    return values


@kernel
def _write_counters(rows: Candidates, items: Array, names: Text, out: Array, ends: Array) -> None:
    at = 0
    for position, item in enumerate(items):
        size = neighbour_count(rows, item)
        if size:
            at = write_little_endian(size, _COUNT_BYTES, out, at)
            for counter in rows.counts[item, :size]:
                bits = np.float64(counter).view(np.int64)
                at = write_little_endian(bits, COUNTER_BYTES, out, at)
            out[at] = OPEN
            at += 1
            for member in rows.members[item, :size]:
                at = copy_name(names, member, out, at)
            out[at - 1] = CLOSE
        ends[position + 1] = at
