"""An item's standing: its fields as float64. Format 1 had only the norm, as text."""

import struct
from typing import Any

from recstore.domain.scoring import Standing

_FIELDS = struct.Struct(f"<{len(Standing._fields)}d")
BYTES = _FIELDS.size
"""More than any float has as text."""


def encode_standings(rows: Any) -> tuple[Any, Any]:
    """From an array with a row for each: bytes, and where each ends. With no norm, one has none."""
    exists = rows[:, 0] > 0
    return rows[exists].astype("<f8", copy=False).view("u1").ravel(), BYTES * exists.cumsum()


def decode_standing(stored: bytes) -> Standing:
    if len(stored) != BYTES:
        return Standing(float(stored), 0.0)
    return Standing._make(_FIELDS.unpack(stored))
