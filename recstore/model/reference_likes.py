"""The reference's own reading of the records: each rule as a mask over many users' at once."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from recstore.domain.meanings import OF_LIKES
from recstore.domain.rows import Array, Rows
from recstore.domain.settings import Settings
from recstore.domain.stamps import NO_STAMP, time_of

NEVER = np.iinfo(np.int64).min
_RECORDS_PER_BLOCK = 250_000


class Likes(NamedTuple):
    columns: list[Array]
    """User, item, strength, repeats and stamp of each like, by user, newest first."""
    by_meaning: dict[str, list[Array]]
    """Of the likes that have it: the item, and the stamp of its latest such event."""
    seen: Any
    """A matrix of users by items."""
    pairs: int
    ratings_above_max: int


class Judged(NamedTuple):
    """For each pair of user and item."""

    strength: Array
    repeats: Array
    stamp: Array
    ratings_above_max: int
    stamp_by_meaning: dict[str, Array]
    """Of the latest event of each meaning that the pair's like has, or else `NEVER`."""


def judge_likes(
    records: Rows, user: Array, item: Array, shape: tuple[int, int], settings: Settings
) -> Likes:
    """With each record's number of its user and item. It goes in blocks only to spare memory."""
    order, ends = user.argsort(kind="stable"), np.bincount(user, minlength=shape[0]).cumsum()
    cuts = np.unique(ends.searchsorted(np.arange(0, len(user), _RECORDS_PER_BLOCK)[1:], "right"))
    blocks, ends = [], np.append(0, ends)
    for first, end in pairwise([0, *cuts, shape[0]]):
        some = order[ends[first] : ends[end]]
        blocks.append(_judge_block(records.take(some), user[some], item[some], shape[1], settings))

    def joined(parts: Iterable[list[Array]]) -> list[Array]:
        return [np.concatenate(column) for column in zip(*parts, strict=True)]

    meanings = np.array([settings.sense(name).meaning for name in records.types], np.str_)
    is_seen = (meanings != "ignored")[records.type]
    return Likes(
        joined(block.columns for block in blocks),
        {name: joined(block.by_meaning[name] for block in blocks) for name in OF_LIKES},
        sparse.csr_array((is_seen[is_seen], (user[is_seen], item[is_seen])), shape),
        sum(block.pairs for block in blocks),
        sum(block.ratings_above_max for block in blocks),
    )


def _judge_block(records: Rows, user: Array, item: Array, items: int, settings: Settings) -> Likes:
    pairs, pair = np.unique(user.astype(np.int64) * items + item, return_inverse=True)
    strength, repeats, stamp, above, stamps = _judge_pairs(records, pair, len(pairs), settings)
    user, item = (each.astype(np.int32) for each in np.divmod(pairs, max(items, 1)))

    order = np.lexsort((-time_of(stamp), user))
    order = order[strength[order] > 0]
    place = np.arange(len(order)) - np.searchsorted(user[order], user[order])
    order = order[place < settings.max_history]
    order = order[np.lexsort((-stamp[order], user[order]))]
    columns = [each[order] for each in (user, item, strength.clip(min=1e-9), repeats, stamp)]
    having = {name: order[each[order] != NEVER] for name, each in stamps.items()}
    by_meaning = {name: [item[some], stamps[name][some]] for name, some in having.items()}
    return Likes(columns, by_meaning, None, len(pairs), above)


def _judge_pairs(records: Rows, pair: Array, pairs: int, settings: Settings) -> Judged:
    """Each user's rows must be in the order in which they are stored."""
    senses = [settings.sense(name) for name in records.types]
    value, has_value = records.value, ~np.isnan(records.value)
    moment = records.stamp + (records.stamp == NO_STAMP) * np.arange(len(records))
    kinds, kind = np.unique(
        (pair * len(senses) + records.type) * 2 + has_value, return_inverse=True
    )

    def means(*meanings: str) -> Array:
        return np.array([sense.meaning in meanings for sense in senses], np.bool_)[records.type]

    def latest(mask: Array, group: Array = pair) -> Array:
        found = np.full(len(kinds), NEVER)
        np.maximum.at(found, group[mask], moment[mask])
        return found[group]

    stands = means("view", "like", "cart", "purchase", "rating", "dislike", "seen")
    stands &= ~has_value | (moment == latest(has_value, kind))
    is_plain = np.array([name == "view" for name in records.types], np.bool_)[records.type]
    rates = means("rating") | (is_plain & means("view") & (settings.plain_values == "ratings"))
    rates &= has_value
    share = np.minimum(value / settings.rating_max, 1)
    dislikes = stands & (
        means("dislike") | (value < settings.dislike_below) | (rates & (share <= 0.4))
    )
    likes = stands & ~dislikes & ~means("seen")
    above = int(np.count_nonzero(likes & rates & (value > settings.rating_max)))

    cancelled = likes & rates & (moment < latest(likes & rates))
    for meaning in ("like", "cart", "purchase"):
        cancelled |= likes & means(meaning) & (moment <= latest(means(f"undo-{meaning}")))
    stands &= ~cancelled
    likes &= ~cancelled & (moment > latest(dislikes))
    is_opinion = likes & (rates | means("like", "cart", "purchase"))
    likes &= (latest(dislikes) == NEVER) | (latest(is_opinion) != NEVER)

    amount = np.nan_to_num(value, nan=1.0).clip(min=0)
    scaled = {
        "log2": lambda: np.maximum(np.log1p(amount) / np.log(2), means("like", "cart", "purchase")),
        "log": lambda: np.log1p(amount),
        "linear": lambda: amount,
        "binary": lambda: np.sign(amount),
    }[settings.value_scale]()
    weight = np.array([sense.weight for sense in senses])[records.type]
    strength, repeats, stamp = np.zeros(pairs), np.ones(pairs), np.full(pairs, NEVER)
    np.maximum.at(strength, pair[likes], (weight * np.where(rates, 5 * share, scaled))[likes])
    np.maximum.at(repeats, pair[likes], np.bincount(kind[likes], minlength=len(kinds))[kind[likes]])
    np.maximum.at(stamp, pair[stands], records.stamp[stands])
    is_poor = (value < settings.dislike_below) | (rates & (share <= 0.4))
    of_meaning = {name: means(name) & ~rates for name in ("like", "cart", "purchase")}
    of_meaning |= {"view": means("view", "rating") & ~rates, "rating": rates}
    by_meaning = {}
    for name, is_such in of_meaning.items():
        has, stamps = np.zeros(pairs, np.bool_), np.full(pairs, NEVER)
        has[pair[likes & is_such]] = True
        counts = is_such & ~is_poor & has[pair]
        np.maximum.at(stamps, pair[counts], records.stamp[counts])
        by_meaning[name] = stamps
    return Judged(strength, repeats, stamp, above, by_meaning)
