"""What a user has seen, likes and dislikes, from the stored records."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from recstore.domain.meanings import OF_LIKES, Meaning
from recstore.domain.records import MAX_REPEATS, Occurrence, newness_of
from recstore.domain.scoring import repeat_factor
from recstore.domain.settings import Settings
from recstore.domain.stamps import end_of, time_of
from recstore.domain.strength import (
    CODES,
    DISLIKED,
    Pair,
    code_of,
    moment_of,
    rules_of,
    strength_of,
    weigh,
)
from recstore.errors import InvalidInput
from recstore.store.formats.records import decode_names, decode_occurrences

_ORDERS_PER_HALVING = 10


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


def unwanted(
    stored: bytes | None, settings: Settings, types: Sequence[str] | None, visit: Sequence[str] = ()
) -> set[str]:
    """The user's items that a list leaves out: all that were seen, or dislikes and those types'."""
    if types is None:
        return seen(stored, settings).union(visit)
    meanings = meanings_of("exclude_seen", types, settings, (*OF_LIKES, "seen", "dislike"))
    bits, (pairs, _) = (
        sum({1 << CODES[meaning] for meaning in meanings}),
        _weighed(stored, settings),
    )
    left_out = {
        item for item, p in pairs.items() if p.meanings & bits or strength_of(p) == DISLIKED
    }
    return left_out.union(visit if "view" in meanings else ())


def meanings_of(
    argument: str, types: Sequence[str], settings: Settings, allowed: Sequence[Meaning]
) -> list[Meaning]:
    """A meaning may be given by its own name, or by that of any type that has it."""
    meanings: list[Meaning] = []
    for name in types:
        sense = settings.sense(name.strip().lower())
        own = [meaning for meaning in allowed if meaning == name]
        if not own and not (sense.is_known and sense.meaning in allowed):
            raise InvalidInput(
                f"{argument} takes {', '.join(allowed)} or their types, not {name!r}"
            )
        meanings += own or [sense.meaning]
    return meanings


def purchases_of(stored: bytes | None, settings: Settings) -> dict[str, float]:
    """Each purchase that stands counts 1, halved for every so many of the user's later orders."""
    pairs, occurrences = _weighed(stored, settings)
    bought = [
        (item, time_of(stamp))
        for at, (item, event_type, _, stamp) in enumerate(occurrences)
        if settings.sense(event_type).meaning == "purchase"
        and pairs[item].meanings >> CODES["purchase"] & 1
        and moment_of(stamp, at) > max(pairs[item].purchase_undone, pairs[item].disliked)
    ]
    later = {time: count for count, time in enumerate(sorted({t for _, t in bought}, reverse=True))}
    scores: defaultdict[str, float] = defaultdict(float)
    for item, time in bought:
        scores[item] += 0.5 ** (later[time] / _ORDERS_PER_HALVING)
    return scores


def likes_of(stored: bytes | None, settings: Settings) -> list[Like]:
    """The likes that count, newest first."""
    pairs, occurrences = _weighed(stored, settings)
    strengths = {item: strength_of(pair) for item, pair in pairs.items()}
    stamp = {
        item: occurrences[pairs[item].latest - 1].stamp for item in pairs if strengths[item] > 0
    }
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


def _weighed(
    stored: bytes | None, settings: Settings
) -> tuple[dict[str, Pair], Sequence[Occurrence]]:
    occurrences, pairs = decode_occurrences(stored), defaultdict[str, Pair](Pair)
    types = {each.type for each in occurrences}
    codes = {name: code_of(name, settings) for name in types}
    weights = {name: settings.sense(name).weight for name in types}
    weigh(occurrences, newness_of(occurrences), rules_of(settings, codes, weights), pairs)
    return pairs, occurrences
