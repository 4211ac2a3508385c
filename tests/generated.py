"""Strategies for the property tests, and the comparison with the SciPy reference."""

import random

import pytest
from hypothesis import strategies as st

from recstore.domain.rows import Rows
from recstore.domain.settings import Settings
from recstore.domain.stamps import NO_STAMP, stamp_of

TYPES = [
    *["view"] * 4,
    *["like", "cart", "purchase", "rating", "review", "dislike", "skip", "glance"],
    *["unlike", "remove_from_cart", "refund", "impression"],
]
VALUES = [None, None, None, None, 1.0, 2.0, 3.0, 5.0, 0.01, 1e6, 0.0, -1.0]
QUEUED_FROM = 1_600_000_000
SETTINGS = {
    "neighbours": [3, 1, 2, 5],
    "recommendations": [3, 1, 8],
    "scorer": ["sum", "sum", "average", "users"],
    "value_scale": ["log2", "linear", "linear", "log", "binary"],
    "repeat_boost": [1, 0, 3],
    "rating_max": [5, 5, 3],
    "plain_values": ["amounts", "ratings"],
    "types.glance": ["view", "ignored", "undo-like", "rating"],
    "dislike_below": [0, 0, 2],
    "min_strength": [0, 2],
    "popularity_boost": [0.25, 0, -0.5],
    "recency_half_life": [10, 0, 1],
    "focus": [2, 0, 0, 1, 1.5],
    "damping": [0.4, 0, 0.8, 1],
    "asymmetry": [0.5, 0.5, 0, 0.9, 1],
    "min_common_users": [1, 1, 1, 2, 3],
    "support": [20, 0, 1.5],
    "norm_steps": [8, 1, 0],
    "tag_weight": [2, 2, 0, 9],
    "recency": [0.75, 0, 2],
    "normalise": [True, False],
    "next_share": [0.65, 0.65, 0.65, 0],
    "next_window": [2, 1, 8],
    "next_decay": [0.6, 0],
    "next_backward": [0.35, 0, 1],
    "next_asymmetry": [0.8, 0, 1],
    "next_focus": [1.5, 0, 2.5],
    "next_recency": [1, 0],
    "second_round": [0, 0, 0.5, -1],
    "second_voters": [2, 20],
    "return_weight": [2.5, 0],
    "trend": [0.375, 0, 1],
    "popular_share": [0.75, 0],
    "trend_window": [16, 3, 40, 3000],
    "trend_span": [0.02, 0.4],
    "popular_window": [10000, 1, 10],
    "max_history": [5000, 5000, 2, 5],
    "weights.glance": [None, None, 0.3, 0],
}

any_settings = st.fixed_dictionaries(
    {name: st.sampled_from(values) for name, values in SETTINGS.items()}
).map(Settings().updated)


def any_events(users=4, items=5):
    """Every op, with and without a time, among so few ids that they keep meeting."""
    user, item = (st.sampled_from(ids(*each)) for each in (("u", users), ("i", items)))
    kind, when = st.sampled_from(TYPES), {"time": st.integers(1, 5)}

    def op(name, required, **optional):
        return st.fixed_dictionaries({"op": st.just(name), **required}, optional=optional | when)

    pair = {"user": user, "item": item}
    add = op("add", pair | {"type": kind, "value": st.sampled_from(VALUES)})
    merge = st.permutations(ids("u", users)).map(
        lambda some: {"op": "merge_user", "user": some[0], "into": some[1]}
    )
    file_row = add.map(lambda event: event | {"time": None})
    removals = [
        op("remove", pair, type=kind),
        op("forget_user", {"user": user}),
        op("delete_item", {"item": item}),
    ]
    return st.sampled_from([*[add] * 6, merge, merge, file_row, removals[0], *removals]).flatmap(
        lambda strategy: strategy
    )


def any_details(items):
    """Few tags, so that their sizes keep crossing powers of two."""
    tags = st.lists(st.sampled_from("abcd"), max_size=3)
    return st.fixed_dictionaries(
        {"op": st.just("set_item"), "item": st.sampled_from(ids("i", items)), "tags": tags},
        optional={
            "hidden": st.booleans(),
            "attrs": st.dictionaries(st.sampled_from("xy"), st.sampled_from([1, "a", True, None])),
            "published": st.sampled_from([1, 2, 4e9, " "]),
            "expires": st.sampled_from([4e9, 4e9, 1, " "]),
        },
    )


def ids(prefix, count):
    return [f"{prefix}{n}" for n in range(count)]


def crowd(seed, count, users, items, is_plain=False):
    """A background of timed events, which would be slow to draw one by one."""
    rng = random.Random(seed)
    latest = rng.choice([9, 9, 200])
    return [
        {
            "user": f"u{rng.randrange(users)}",
            "item": f"i{min(rng.randrange(items), rng.randrange(items))}",
            "type": "view" if is_plain else rng.choice(TYPES),
            "value": None if is_plain else rng.choice(VALUES),
            "time": rng.randrange(1, latest),
        }
        for _ in range(count)
    ]


def is_file_row(event):
    return event.get("time", 0) is None


def as_rows(records):
    """From (user, item, type, value, seconds or None)."""
    return Rows.of(
        (*fields, NO_STAMP if time is None else stamp_of(round(1000 * time)))
        for *fields, time in records
    )


def file_rows(events):
    return as_rows((e["user"], e["item"], e["type"], e["value"], e["time"]) for e in events)


def assert_same_lists(actual, expected, tolerance):
    expected = dict(expected)
    assert {owner: ranked[0] for owner, ranked in actual.items()} == {
        owner: ranked[0] for owner, ranked in expected.items()
    }
    assert [score for owner in expected for score in actual[owner][1]] == pytest.approx(
        [score for _, scores in expected.values() for score in scores], rel=tolerance, abs=0
    )
