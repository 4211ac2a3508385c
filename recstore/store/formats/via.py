"""A label's counts: a JSON array of its total, and its days."""

import orjson

from recstore.domain.via import Tally


def encode_tally(tally: Tally | None) -> bytes:
    return orjson.dumps(list(tally)) if tally else b""


def decode_tallies(stored: dict[bytes, bytes]) -> dict[str, Tally]:
    return {label.decode(): Tally(*orjson.loads(stored[label])) for label in sorted(stored)}
