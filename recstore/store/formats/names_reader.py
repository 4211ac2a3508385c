"""Takes the repeats out of a JSON array of strings, so that each is parsed and looked up once."""

import numpy as np

from recstore.domain.rows import Array
from recstore.model.jit import helper, kernel

_QUOTE, _BACKSLASH = b'"\\'
_FNV_PRIME, _GOLDEN_RATIO = np.uint64(0x100000001B3), np.uint64(0x9E3779B97F4A7C15)


def without_repeats(array: bytes, count: int) -> tuple[bytes, Array]:
    """Of `count` strings with only commas between. Also returns the place of each in the result."""
    text, numbers = np.frombuffer(array, np.uint8), np.empty(count, np.int64)
    out, bounds = np.empty(len(text), np.uint8), np.empty(count + 1, np.int64)
    slots = np.zeros(2 ** (2 * count).bit_length(), np.int32)
    if not (end := _number(text, slots, out, bounds, numbers)):
        raise ValueError(f"this is not a JSON array of {count} strings")
    return b"[%b]" % out[: end - 1].tobytes(), numbers


@kernel
def _number(text: Array, slots: Array, out: Array, bounds: Array, numbers: Array) -> int:
    """A slot holds a number plus 1. Returns the end of the output, or 0 if the text is damaged."""
    at, distinct, bounds[0] = 1, 0, 0
    for position in range(len(numbers)):
        end, digest = _read_string(text, at)
        if end > len(text):
            return 0
        name, at = text[at:end], end
        slot = np.int64(digest * _GOLDEN_RATIO >> np.uint64(33)) & (len(slots) - 1)
        while slots[slot] and not _starts_with(out[bounds[slots[slot] - 1] :], name[:-1]):
            slot = (slot + 1) & (len(slots) - 1)
        if not slots[slot]:
            for offset, byte in enumerate(name):
                out[bounds[distinct] + offset] = byte
            slots[slot], bounds[distinct + 1] = distinct + 1, bounds[distinct] + len(name)
            distinct += 1
        numbers[position] = slots[slot] - 1
    return int(bounds[distinct]) if at == len(text) else 0


@helper
def _read_string(text: Array, at: int) -> tuple[int, np.uint64]:
    """The position past the comma or bracket that follows it, and a hash."""
    at, digest = at + 1, np.uint64(0)
    while at < len(text) and text[at] != _QUOTE:
        digest = (digest ^ np.uint64(text[at])) * _FNV_PRIME
        at += 1 + (text[at] == _BACKSLASH)
    return at + 2, digest


@helper
def _starts_with(text: Array, head: Array) -> bool:
    at = 0
    while at < len(head) and text[at] == head[at]:
        at += 1
    return at == len(head)
