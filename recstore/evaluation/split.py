"""Divides interactions into a part to learn from and a part to predict."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from recstore.domain.rows import Array, Rows
from recstore.domain.settings import Settings
from recstore.domain.stamps import NO_STAMP, NO_TIME
from recstore.errors import InvalidInput

TEST_SHARE = 0.2
_MOST_HISTORY_ROWS = 3_000_000

Method = Literal["time", "last", "hold-out"]


class Split(NamedTuple):
    """All parts have the same lists of items and types, and `test` has the users of `histories`."""

    train: Rows
    test: Rows
    method: str
    live: Rows | None = None
    """Histories to score in place of those that the model learned from."""

    @property
    def histories(self) -> Rows:
        return self.train if self.live is None else self.live


def without_ignored(rows: Rows, settings: Settings) -> Rows:
    """An impression must not decide which item is new to a user, or their last."""
    counts = [settings.sense(name).meaning != "ignored" for name in rows.types]
    return rows if all(counts) else rows.take(np.array(counts)[rows.type]).compacted()


def given_split(train: Rows, test: Rows) -> Split:
    rows = Rows.joined([train, test])
    return _divide(rows, np.arange(len(rows)) >= len(train), "test file")


def split(rows: Rows, seed: int, method: Method | None = None, share: float = TEST_SHARE) -> Split:
    """With no method: the latest share where times order the rows, else a hold-out."""
    timed = np.sort(rows.time[rows.time != NO_TIME])
    if method != "hold-out" and len(timed) > len(rows) / 2 and timed[0] < timed[-1]:
        if method == "last":
            return _divide(rows, _last_items(rows, seed), "last")
        is_test = rows.time >= timed[int(len(timed) * (1 - share))]
        if is_test.mean() <= 2 * TEST_SHARE:  # else most rows share one time, which orders nothing
            return _divide(rows, is_test, "time")
    if method in ("time", "last"):
        raise InvalidInput(
            f"--split {method} needs times that order the rows, but too many have none or share "
            "one; name a finer column with --time, or use --split hold-out"
        )
    return _divide(rows, _hold_out(rows, seed, share), "hold-out")


def nested_splits(rows: Rows, seed: int, method: Method | None, share: float) -> list[Split]:
    """One within the training part of another, by the same method. The inner comes first."""
    outer = split(rows, seed, method, share)
    inner = split(outer.train, seed, method, share / (1 - share))
    if inner.method != outer.method:
        return nested_splits(rows, seed, "hold-out", share)
    return [inner, outer]


def as_served(parts: Split, steps: int, most_events: int, seed: int) -> list[Split]:
    """A split by time as its users meet it: each new item after all that they did before it.

    Each event gets a user of its own, who has that history. The model is rebuilt at each step.
    """
    rows = Rows.joined([parts.train, parts.test])
    pairs, start = pair_numbers(rows), parts.test.stamp.min()
    order = np.lexsort((pairs, rows.stamp))
    rows, pairs = rows.take(order), pairs[order]
    firsts = np.unique(pairs, return_index=True)[1]
    events = np.random.default_rng(seed).permutation(firsts[rows.stamp[firsts] >= start])

    # In order of user and moment, the rows before an event are one run.
    moment = np.unique(rows.stamp, return_inverse=True)[1]
    keys = rows.user * len(rows) + moment
    by_user = keys.argsort(kind="stable")
    begins = keys[by_user].searchsorted(rows.user[events] * len(rows))
    sizes = keys[by_user].searchsorted(keys[events]) - begins
    count = min(most_events, 1 + sizes.cumsum().searchsorted(_MOST_HISTORY_ROWS))

    splits = []
    for some in np.array_split(events[:count].argsort(), steps):
        if len(some):
            each, names = np.arange(len(some)), list(map(str, range(len(some))))
            asker, ends = np.repeat(each, sizes[some]), sizes[some].cumsum()
            place = np.arange(len(asker)) + (begins[some] - ends + sizes[some])[asker]
            live = replace(rows.take(by_user[place]), users=names, user=asker)
            test = replace(rows.take(events[some]), users=names, user=each)
            splits.append(Split(rows.take(rows.stamp < test.stamp.min()), test, "time", live))
    return splits


def pair_numbers(rows: Rows) -> Array:
    """A number for each row's pair that depends on the ids alone, not on the order of the file."""
    user, item = _ranks(rows.users)[rows.user], _ranks(rows.items)[rows.item]
    numbers: Array = user * len(rows.items) + item
    return numbers


def _hold_out(rows: Rows, seed: int, share: float) -> Array:
    place, count = _places(rows, seed, np.zeros_like(rows.stamp))
    is_held: Array = (place < np.maximum(1, np.round(share * count))) & (count > 1)
    return is_held


def _last_items(rows: Rows, seed: int) -> Array:
    place, count = _places(rows, seed, rows.stamp)
    is_last: Array = (place == 0) & (count > 1)
    return is_last


def _places(rows: Rows, seed: int, stamps: Array) -> tuple[Array, Array]:
    """For each row: its pair's place among the user's, latest first and then by lot; how many."""
    pairs, pair_of_row = np.unique(pair_numbers(rows), return_inverse=True)
    user, latest = pairs // len(rows.items), np.full(len(pairs), NO_STAMP)
    np.maximum.at(latest, pair_of_row, stamps)
    order = np.lexsort((np.random.default_rng(seed).random(len(pairs)), -latest, user))
    place = np.empty_like(order)
    place[order] = np.arange(len(pairs)) - np.searchsorted(user, user)
    return place[pair_of_row], np.bincount(user)[user][pair_of_row]


def _ranks(names: list[str]) -> Array:
    return np.argsort(sorted(range(len(names)), key=names.__getitem__))


def _divide(rows: Rows, is_test: Array, method: str) -> Split:
    return Split(rows.take(~is_test), rows.take(is_test), method)
