"""What a user has seen, likes and dislikes, from the stored records."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from recstore.domain.records import MAX_REPEATS, newness_of
from recstore.domain.scoring import repeat_factor
from recstore.domain.settings import Settings
from recstore.domain.stamps import end_of, time_of
from recstore.domain.strength import DISLIKED, Pair, code_of, rules_of, strength_of, weigh
from recstore.store.formats.records import decode_names, decode_occurrences


class Like(NamedTuple):
    item: str
    weight: float = 1.0
    """Its strength, times the factor for its repeats."""
    later: int = 0
    """How many of the user's likes are later."""
    later_ms: int = 0
    """How many are in a later millisecond."""


def seen(stored: bytes | None, settings: Settings) -> set[str]:
    items, types = decode_names(stored)
    ignored = {name for name in set(types) if settings.sense(name).meaning == "ignored"}
    if not ignored:
        return set(items)
    return {item for item, name in zip(items, types, strict=True) if name not in ignored}


def disliked(stored: bytes | None, settings: Settings) -> set[str]:
    pairs, _ = _weighed(stored, settings)
    return {item for item, pair in pairs.items() if strength_of(pair) == DISLIKED}


def likes_of(stored: bytes | None, settings: Settings) -> list[Like]:
    """The likes that count, newest first."""
    pairs, stamps = _weighed(stored, settings)
    strengths = {item: strength_of(pair) for item, pair in pairs.items()}
    stamp = {item: stamps[pairs[item].latest - 1] for item in pairs if strengths[item] > 0}
    liked = sorted(stamp, key=lambda item: (-time_of(stamp[item]), item))[: settings.max_history]
    order = sorted(stamp[item] for item in liked)
    return [
        Like(
            item,
            strengths[item] * repeat_factor(pairs[item].repeats, settings),
            len(order) - bisect_right(order, stamp[item]),
            len(order) - bisect_right(order, end_of(time_of(stamp[item]))),
        )
        for item in liked
    ]


def likes_in(visit: Sequence[str], settings: Settings) -> list[Like]:
    """As if someone had viewed these, one after another."""
    newest_first = list(Counter(reversed(visit)).items())[: settings.max_history]
    return [
        Like(item, repeat_factor(min(count, MAX_REPEATS), settings), later, later)
        for later, (item, count) in enumerate(newest_first)
    ]


def _weighed(stored: bytes | None, settings: Settings) -> tuple[dict[str, Pair], list[int]]:
    occurrences, pairs = decode_occurrences(stored), defaultdict[str, Pair](Pair)
    types = {each.type for each in occurrences}
    codes = {name: code_of(name, settings) for name in types}
    weights = {name: settings.sense(name).weight for name in types}
    weigh(occurrences, newness_of(occurrences), rules_of(settings, codes, weights), pairs)
    return pairs, [each.stamp for each in occurrences]
