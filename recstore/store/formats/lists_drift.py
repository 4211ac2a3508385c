"""Tells which stored lists are no longer near enough to the true ones."""

from collections.abc import Sequence

import numpy as np

from recstore.domain.rows import Array
from recstore.model.jit import helper, kernel
from recstore.store.formats.names_writer import OPEN, Values

DRIFT = 0.0014
"""Four digits round by up to 0.05%, and the promise is 0.2%."""
_ZERO, _NINE, _POINT, _MINUS, _EXPONENT = b"09.-e"


def drifted(stored: Sequence[bytes | None], true: Values) -> Array:
    """Their positions."""
    held = [value or b"" for value in stored]
    ends = np.fromiter((0, *map(len, held)), np.int64).cumsum()
    found = np.empty(len(held), np.int64)
    return found[: _find_drifted(np.frombuffer(b"".join(held), np.uint8), ends, *true, found)]


@kernel
def _find_drifted(held: Array, held_ends: Array, true: Array, ends: Array, found: Array) -> int:
    count = 0
    for at in range(len(found)):
        found[count] = at
        count += not _are_near(
            held[held_ends[at] : held_ends[at + 1]], true[ends[at] : ends[at + 1]]
        )
    return count


@helper
def _are_near(held: Array, true: Array) -> bool:
    scores = len(true)
    while scores and true[scores - 1] != OPEN:
        scores -= 1
    if not scores or len(held) < scores:
        return len(held) == len(true)
    for at in range(scores):
        if held[at] != true[at]:
            return False
    at = other = scores
    while at < len(true) - 1:  # each score ends in a comma or a bracket, and the list in a brace
        score, at = _number(true, at)
        was, other = _number(held, other)
        if (
            other > len(held)
            or held[other - 1] != true[at - 1]
            or not abs(score - was) <= DRIFT * score
        ):
            return False
    return bool(other == len(held) - 1 and held[other] == true[at])


@helper
def _number(text: Array, at: int) -> tuple[float, int]:
    """Also returns the position past the character that ends it."""
    value, unit, power, sign = 0.0, 0.0, 0, 0
    while at < len(text):
        character, at = text[at], at + 1
        if character == _POINT:
            unit = 1.0
        elif character in (_EXPONENT, _MINUS):
            sign = 1 if character == _EXPONENT else -1
        elif not _ZERO <= character <= _NINE:
            break
        elif sign:
            power = 10 * power + character - _ZERO
        elif unit:
            unit *= 0.1
            value += unit * (character - _ZERO)
        else:
            value = 10 * value + character - _ZERO
    return value * 10.0 ** (sign * power) if sign else value, at
