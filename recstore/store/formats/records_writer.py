"""Writes the records that `records` reads, in bulk."""

import numpy as np

from recstore.domain.rows import Array
from recstore.domain.stamps import NO_STAMP
from recstore.model.arrays import Arena, cells_of
from recstore.model.jit import helper, kernel
from recstore.store.formats.names_writer import (
    CLOSE,
    OPEN,
    EscapedNames,
    Output,
    Text,
    Values,
    copy_name,
    name_of,
    write_little_endian,
)
from recstore.store.formats.records import (
    HAS_STAMPS,
    HAS_VALUES,
    HEADER_BYTES,
    IN_COLUMNS,
    NUMBER_BYTES,
    TYPES_FOLLOW,
)

_VIEW_BYTES = len('"",')
(_TYPES_FOLLOW,) = TYPES_FOLLOW


def encode_records(
    records: Arena, users: Array, items: EscapedNames, types: EscapedNames, output: Output
) -> Values:
    item_text, type_text = items.text(), types.text()
    each = 2 * NUMBER_BYTES + items.longest + types.longest
    values = output.room(len(users), records.size[users].sum() * each)
    _write_records(records, users, item_text, type_text, *values)
    return values


@kernel
def _write_records(
    records: Arena, users: Array, items: Text, types: Text, out: Array, ends: Array
) -> None:
    at = 0
    for position, user in enumerate(users):
        if records.size[user]:
            at = _write_history(cells_of(records, user), items, types, out, at)
        ends[position + 1] = at


@helper
def _write_history(history: Array, items: Text, types: Text, out: Array, at: int) -> int:
    has_stamps, has_values, has_types = history[-1].stamp != NO_STAMP, False, False
    for record in history:
        has_values |= not np.isnan(record.value)
        has_types |= len(name_of(types, record.type)) != _VIEW_BYTES
    header = len(history) + IN_COLUMNS + HAS_STAMPS * has_stamps + HAS_VALUES * has_values
    at = write_little_endian(header, HEADER_BYTES, out, at)
    if has_stamps:
        for record in history:
            at = write_little_endian(record.stamp, NUMBER_BYTES, out, at)
    if has_values:
        for record in history:
            at = write_little_endian(np.float64(record.value).view(np.int64), NUMBER_BYTES, out, at)
    out[at] = OPEN
    at += 1
    for record in history:
        at = copy_name(items, record.item, out, at)
    out[at - 1] = CLOSE
    if has_types:
        out[at], out[at + 1] = _TYPES_FOLLOW, OPEN
        at += 2
        for record in history:
            at = copy_name(types, record.type, out, at)
        out[at - 1] = CLOSE
    return at
