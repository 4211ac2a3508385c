"""Writes the lists that `lists` reads, in bulk."""

import numpy as np

from recstore.domain.rows import Array
from recstore.model.jit import helper, kernel
from recstore.model.ranking import Lists
from recstore.store.formats.names_writer import (
    CLOSE,
    EscapedNames,
    Output,
    Text,
    Values,
    copy,
    copy_name,
    copy_word,
)

_LOWEST_EXPONENT = -300
_POWERS_OF_TEN = 10.0 ** np.arange(_LOWEST_EXPONENT, 301)
_SCORE_BYTES = len("1.234e-300,")
_SCORES_OPENING = np.frombuffer(b',"scores":[', np.uint8)
_ZERO, _POINT, _COMMA, _MINUS, _EXPONENT, _END = b"0.,-e}"
_ZEROS = np.frombuffer(b"0.000000", np.uint8)
# For each of 1000 to 9999, a word: its digits, and last how many are not trailing zeros.
_WORDS = np.zeros((9000, 8), np.uint8)
_WORDS[:, :4] = _ZERO + np.arange(1000, 10_000)[:, None] // [1000, 100, 10, 1] % 10
_WORDS[:, 7] = 4 - (_WORDS[:, 3::-1] != _ZERO).argmax(axis=1)
_DIGITS = _WORDS.ravel()

ITEMS, USERS = (np.frombuffer(head, np.uint8) for head in (b'{"items":[', b'{"users":['))


def encode_lists(
    lists: Lists, which: Array, names: EscapedNames, head: Array, output: Output
) -> Values:
    text = names.text()
    each = lists.members.shape[1] * (names.longest + _SCORE_BYTES)
    values = output.room(len(which), len(which) * each)
    _write_lists(lists, which, text, head, *values)
    return values


@kernel
def _write_lists(
    lists: Lists, which: Array, names: Text, head: Array, out: Array, ends: Array
) -> None:
    at = 0
    for position, row in enumerate(which):
        size = lists.size[row]
        if size:
            at = copy(head, out, at)
            for member in lists.members[row, :size]:
                at = copy_name(names, member, out, at)
            out[at - 1] = CLOSE
            at = copy(_SCORES_OPENING, out, at)
            power = -_LOWEST_EXPONENT
            for score in lists.scores[row, :size]:
                while power > 3 and score < _POWERS_OF_TEN[power]:
                    power -= 1
                while power < len(_POWERS_OF_TEN) - 1 and score >= _POWERS_OF_TEN[power + 1]:
                    power += 1
                digits = int(score / _POWERS_OF_TEN[power - 3] + 0.5)
                at = _write_score(digits, power + _LOWEST_EXPONENT, out, at)
            out[at - 1], out[at] = CLOSE, _END
            at += 1
        ends[position + 1] = at


@helper
def _write_score(digits: int, exponent: int, out: Array, at: int) -> int:
    """Four digits d.ddd times ten to the exponent, without trailing zeros, then a comma."""
    if digits > 9999:
        digits, exponent = 1000, exponent + 1
    is_plain = -4 <= exponent <= 2
    point = exponent if is_plain else 0
    if point < 0:
        copy_word(_ZEROS, 0, out, at)
        at += 1 - point
        copy_word(_DIGITS, digits - 1000, out, at)
        at += _DIGITS[8 * (digits - 1000) + 7]
    else:
        for place in range(4):
            out[at + place + (place > point)] = _DIGITS[8 * (digits - 1000) + place]
        out[at + point + 1] = _POINT
        at += 1 + max(point + 2, _DIGITS[8 * (digits - 1000) + 7])
    if not is_plain:
        out[at], out[at + 1] = _EXPONENT, _MINUS
        at += 1 + (exponent < 0)
        for unit in (100, 10, 1):
            if abs(exponent) >= unit:
                out[at] = _ZERO + abs(exponent) // unit % 10
                at += 1
    out[at] = _COMMA
    return at + 1
