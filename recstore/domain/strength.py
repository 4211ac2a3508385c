"""From a user's records to how much they like each item, as docs/model.md states it.

Written once for both callers: the engine compiles these functions and gives them arrays, and the
client runs them on lists and dicts. So they use only what numba and Python have in common.
"""

import math
from typing import Any, NamedTuple

from recstore.domain.events import DEFAULT_TYPE
from recstore.domain.meanings import Meaning
from recstore.domain.settings import Settings
from recstore.domain.stamps import NO_STAMP

DISLIKED = -1.0
POOR_RATING = 0.4
"""Up to this share of the scale, a rating is a dislike."""
TOP_RATING_STRENGTH = 5.0
_LEAST_STRENGTH = 1e-9  # keeps squares from underflowing

_VIEW, _LIKE, _CART, _PURCHASE, _RATING, _DISLIKE, _SEEN = range(7)
_UNDO_LIKE, _UNDO_CART, _UNDO_PURCHASE, IGNORED = range(7, 11)
CODES: dict[Meaning, int] = {
    "view": _VIEW,
    "like": _LIKE,
    "cart": _CART,
    "purchase": _PURCHASE,
    "rating": _RATING,
    "dislike": _DISLIKE,
    "seen": _SEEN,
    "undo-like": _UNDO_LIKE,
    "undo-cart": _UNDO_CART,
    "undo-purchase": _UNDO_PURCHASE,
    "ignored": IGNORED,
}
_OPINIONS = 1 << _LIKE | 1 << _CART | 1 << _PURCHASE | 1 << _RATING
_LOG2, _LOG, _LINEAR, _BINARY = range(4)
_SCALES = {"log2": _LOG2, "log": _LOG, "linear": _LINEAR, "binary": _BINARY}


class Rules(NamedTuple):
    codes: Any
    """By type, as `code_of` gives them."""
    weights: Any
    scale: int
    dislike_below: float
    rating_max: float


def rules_of(settings: Settings, codes: Any, weights: Any) -> Rules:
    scale = _SCALES[settings.value_scale]
    return Rules(codes, weights, scale, settings.dislike_below, settings.rating_max)


def code_of(event_type: str, settings: Settings) -> int:
    meaning = settings.sense(event_type).meaning
    rates = event_type == DEFAULT_TYPE and meaning == "view" and settings.plain_values == "ratings"
    return _RATING if rates else CODES[meaning]


class Pair:
    """What `weigh` learns of one item, from all zeros. The engine has an array of these fields."""

    # The moments of the latest of each.
    disliked = rated = like_undone = cart_undone = purchase_undone = 0
    latest = 0
    """How many records reach up to the latest one that stands."""
    repeats = 0
    meanings = 0
    """A bit for the code of each meaning that stands, and came after any dislike."""
    strength = 0.0


def weigh(records: Any, newness: Any, rules: Rules, pairs: Any) -> int:
    """Fill in the `pairs` of one user's records, which come oldest first.

    `newness` is 1 for the newest occurrence of each kind, 2 for the one before it, and so on.
    Returns how many of the ratings are above the scale.
    """
    above_scale = 0
    for at in range(len(records)):
        record = records[at]
        code, _ = judged(record, newness[at], rules)
        if code < _RATING or code in (_SEEN, IGNORED):
            continue
        pair, moment = pairs[record.item], moment_of(record.stamp, at)
        if code == _RATING:
            pair.rated = moment
            above_scale += record.value > rules.rating_max
        elif code == _DISLIKE:
            pair.disliked = moment
        elif code == _UNDO_LIKE:
            pair.like_undone = moment
        elif code == _UNDO_CART:
            pair.cart_undone = moment
        else:
            pair.purchase_undone = moment
    for at in range(len(records)):
        record = records[at]
        code, strength = judged(record, newness[at], rules)
        pair, moment = pairs[record.item], moment_of(record.stamp, at)
        if (
            code >= _UNDO_LIKE
            or (code == _LIKE and moment <= pair.like_undone)
            or (code == _CART and moment <= pair.cart_undone)
            or (code == _PURCHASE and moment <= pair.purchase_undone)
            or (code == _RATING and moment < pair.rated)
        ):
            continue
        pair.latest = at + 1
        if moment > pair.disliked:
            pair.meanings |= 1 << code
        if code <= _RATING and moment > pair.disliked:
            if strength > pair.strength:
                pair.strength = strength
            if newness[at] > pair.repeats:
                pair.repeats = newness[at]
    return above_scale


def strength_of(pair: Any) -> float:
    """After `weigh`: positive for a like, DISLIKED, or 0."""
    if pair.disliked and not pair.meanings & _OPINIONS:
        return DISLIKED
    return _LEAST_STRENGTH if 0 < pair.strength < _LEAST_STRENGTH else pair.strength


def judged(record: Any, newness: int, rules: Rules) -> tuple[int, float]:
    """What one record amounts to by itself, and its strength."""
    code, weight, value = rules.codes[record.type], rules.weights[record.type], record.value
    if code >= _UNDO_LIKE:
        return code, 0.0
    if math.isnan(value):
        return _VIEW if code == _RATING else code, weight * scaled(1.0, rules.scale)
    if newness > 1:
        return IGNORED, 0.0  # a later value has taken its place
    if value < rules.dislike_below:
        return _DISLIKE, 0.0
    if code != _RATING:
        if value < 1 and rules.scale == _LOG2 and _LIKE <= code <= _PURCHASE:
            value = 1.0  # a purchase that cost little or nothing is still a purchase
        return code, weight * scaled(value, rules.scale)
    share = value / rules.rating_max if value < rules.rating_max else 1.0
    return _DISLIKE if share <= POOR_RATING else _RATING, weight * TOP_RATING_STRENGTH * share


def scaled(amount: float, scale: int) -> float:
    if amount == 1 and scale != _LOG:
        return 1.0
    if scale == _BINARY:
        return 1.0 if amount > 0 else 0.0
    if scale == _LINEAR:
        return amount
    return math.log1p(amount) / (1.0 if scale == _LOG else math.log(2.0))


def moment_of(stamp: int, at: int) -> int:
    """Positive, and equal only for equal given times. Rows with no time go by their order."""
    return at + 1 if stamp == NO_STAMP else stamp - NO_STAMP
