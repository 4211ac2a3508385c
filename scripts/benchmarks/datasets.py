"""The public data sets, from a folder laid out as docs/development.md says, and synthetic ones."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from recstore.domain.rows import Array, Rows
from recstore.domain.stamps import NO_TIME
from recstore.files.interactions import Interactions
from recstore.files.options import ReadOptions

_NUMBERED = {"user": "1", "item": "2", "value": "3", "time": "4"}
PUBLIC = {
    "ml-100k": ("ml-100k/u.data", ReadOptions(_NUMBERED)),
    "ml-1m": ("ml-1m/ratings.csv.gz", ReadOptions()),
    "gowalla": ("gowalla/train.csv.gz", ReadOptions()),
    "amazon-beauty": ("amazon-beauty/events.csv.gz", ReadOptions()),
    "amazon-toys": ("amazon-toys/events.csv.gz", ReadOptions()),
    "diginetica": ("diginetica/train.csv.gz", ReadOptions()),
    "movietweetings": ("movietweetings/ratings.dat", ReadOptions(_NUMBERED, delimiter="::")),
    "online-retail": ("online-retail/online-retail.csv.gz", ReadOptions()),
}


def public_rows(folder: Path, name: str) -> Rows:
    path, options = PUBLIC[name]
    return Interactions([folder / path], options).whole()


def frame(folder: Path, name: str) -> pd.DataFrame:
    """Distinct pairs in a seeded random order, or in time order where there are times."""
    if name.endswith("-timed"):  # an event a second, in the seeded order
        table = frame(folder, name.removesuffix("-timed"))
        return table.assign(time=1_700_000_000 + np.arange(len(table)))
    if name in SYNTHETIC:
        user, item = SYNTHETIC[name](np.random.default_rng(0))
        return pd.DataFrame({"user": user, "item": item}).sample(frac=1, random_state=0)
    rows = public_rows(folder, name)
    columns = {"user": np.array(rows.users)[rows.user], "item": np.array(rows.items)[rows.item]}
    table = pd.DataFrame({name: ids.astype(np.int64) for name, ids in columns.items()})
    if not np.isnan(rows.value).all():
        table["value"] = rows.value
    if (rows.time != NO_TIME).all():
        table["time"] = rows.time // 1000
    table = table.sort_values(["user", "item"]).sample(frac=1, random_state=0)
    return table.sort_values("time", kind="stable") if "time" in table else table


def _draw(rng: np.random.Generator, count: int, among: int, offset: int, power: float) -> Array:
    weights = (np.arange(among) + float(offset)) ** -power
    return rng.permutation(among)[rng.choice(among, count, p=weights / weights.sum())]


def _distinct(
    rng: np.random.Generator, user: Array, item: Array, count: int
) -> tuple[Array, Array]:
    pairs = rng.permutation(np.unique(user.astype(np.int64) << 32 | item))[:count]
    return pairs >> 32, pairs & 0xFFFFFFFF


def _long_tails(pairs: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """With a user for each 20 pairs and an item for each 100, both drawn from power laws."""
    drawn = pairs * 104 // 100
    user = _draw(rng, drawn, pairs // 20, pairs // 100_000, 0.6)
    return _distinct(rng, user, _draw(rng, drawn, pairs // 100, 10, 0.9), pairs)


def _one_hub(rng: np.random.Generator) -> tuple[Array, Array]:
    """100,000 users like one hub and four of 50,000 other items."""
    user, item = np.repeat(np.arange(100_000), 5), 1 + rng.integers(50_000, size=500_000)
    item[::5] = 0
    return _distinct(rng, user, item, 500_000)


def _long_histories(rng: np.random.Generator) -> tuple[Array, Array]:
    """200 users with about 4,000 of 20,000 items each."""
    user, item = rng.integers(200, size=1_100_000), _draw(rng, 1_100_000, 20_000, 100, 0.5)
    return _distinct(rng, user, item, 800_000)


def _two_clicks(rng: np.random.Generator) -> tuple[Array, Array]:
    """500,000 visits of two of 50,000 items."""
    return _distinct(rng, np.arange(10**6) // 2, _draw(rng, 10**6, 50_000, 10, 0.9), 10**6)


SYNTHETIC: dict[str, Callable[[np.random.Generator], tuple[Array, Array]]] = {
    "10m": partial(_long_tails, 10_000_000),
    "50m": partial(_long_tails, 50_000_000),
    "one-hub": _one_hub,
    "long-histories": _long_histories,
    "two-clicks": _two_clicks,
}
