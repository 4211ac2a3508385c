"""An item's standing: its fields as float64. Format 1 had only the norm, as text."""

import struct
from typing import Any

from recstore.domain.scoring import Standing

_FIELDS = struct.Struct(f"<{len(Standing._fields)}d")
BYTES = _FIELDS.size
"""More than any float has as text."""


def encode_standings(rows: Any) -> list[bytes]:
    """From an array with a row for each. An item with no norm has none."""
    return [_FIELDS.pack(*row) if row[0] else b"" for row in rows.tolist()]


def decode_standing(stored: bytes) -> Standing:
    if len(stored) != BYTES:
        return Standing(float(stored), 0.0)
    return Standing._make(_FIELDS.unpack(stored))
