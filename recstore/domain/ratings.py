"""Telling ratings, and their scale, from the values at hand."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

from recstore.domain.events import DEFAULT_TYPE
from recstore.domain.settings import Settings
from recstore.domain.strength import POOR_RATING

ColumnName: TypeAlias = Literal["rating", "unnamed", "other"]
"""What the name of a file's value column says."""
Counts: TypeAlias = Mapping[float, int]
"""How often each value occurs."""

_SCALES = (5.0, 10.0, 20.0, 100.0)
_MANY = 100  # fewer ratings may all be poor by chance
_WITHIN_SCALE = 0.99  # a few typing errors must not stretch the scale


def scale_of(counts: Counts) -> float | None:
    total = sum(counts.values())
    if total >= _MANY and max(counts) <= 1:
        return 1.0  # thumbs, or shares
    for scale in _SCALES if total else ():
        if sum(count for value, count in counts.items() if value <= scale) >= _WITHIN_SCALE * total:
            return scale
    return None


def rating_settings(
    values: Mapping[str, Counts], column: ColumnName, settings: Settings
) -> dict[str, Any]:
    """The changes that these values, by type, plainly call for. What a user has set stays."""
    if "value_scale" in settings.chosen:
        return {}
    changes: dict[str, Any] = {}
    rated = [counts for name, counts in values.items() if settings.sense(name).meaning == "rating"]
    plain = values.get(DEFAULT_TYPE, {})
    if "plain_values" not in settings.chosen and look_like_ratings(plain, column):
        changes["plain_values"] = "ratings"
    if changes or settings.plain_values == "ratings":
        rated.append(plain)
    scales = [scale for counts in rated if (scale := scale_of(counts))]
    if scales and "rating_max" not in settings.chosen:
        changes["rating_max"] = max(scales)
    return changes


def look_like_ratings(counts: Counts, column: ColumnName) -> bool:
    """Implicit feedback is often saved as a `rating` of 1, or of the number of plays."""
    scale = scale_of(counts)
    if column == "other" or not scale or min(counts) < 0 or max(counts) <= 1:
        return False
    # Counts are mostly small; people mostly rate what they like.
    mean = sum(min(value, scale) * count for value, count in counts.items()) / sum(counts.values())
    is_mostly_good = mean > POOR_RATING * scale
    if column == "rating":
        return is_mostly_good or (scale == _SCALES[0] and sum(counts.values()) < _MANY)
    is_in_steps = all((2 * value).is_integer() for value in counts) and len(counts) > 2
    return is_mostly_good and is_in_steps and scale <= _SCALES[1]
