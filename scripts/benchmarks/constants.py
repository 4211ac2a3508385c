"""Recall@10 under other choices for ratings, amounts and repeats, on validation data alone.

The latest fifth of a data set is its test part, and is left out. Of the rest, each user's latest
fifth of items is predicted. Where there are ratings, only those from 80% of the scale are targets.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from recstore import Settings
from recstore.domain.rows import Array, Rows
from recstore.domain.stamps import stamp_of
from recstore.domain.strength import POOR_RATING
from recstore.evaluation.experiment import Experiment
from recstore.evaluation.split import Split, split
from recstore.files.interactions import Interactions
from recstore.files.options import ReadOptions
from scripts.benchmarks.datasets import public_rows

_CURVES: dict[str, Callable[[Array], Array]] = {
    "flat": np.ones_like,
    "in proportion": lambda share: share,
    "squared": np.square,
    "from the threshold up": lambda share: share - POOR_RATING,
}


def constants(folder: Path, name: str) -> dict[str, float]:
    if name in ("ml-100k", "movietweetings"):
        return _ratings(public_rows(folder, name))
    if name == "shop-events":
        path = folder / name / "2019-Oct-head.csv"
        rows = Interactions([path], ReadOptions({"value": "price"})).whole()
    else:
        rows = _order_lines(folder / name / "online-retail.csv.gz")
    priced = _validation(rows)
    plain = priced._replace(train=_without_values(priced.train))
    trials = {f"repeat_boost={boost}": (plain, {"repeat_boost": boost}) for boost in (0, 0.5, 1, 2)}
    scales = {f"amounts, {scale}": (priced, {"value_scale": scale}) for scale in ("linear", "log2")}
    return _measured({**trials, **scales})


def _ratings(rows: Rows) -> dict[str, float]:
    share = rows.value / rows.value.max()
    parts = _validation(replace(rows, value=share), is_target=lambda test: test.value >= 0.8)
    share, linear = parts.train.value, {"value_scale": "linear"}
    trials = {"every rating a like": (parts, linear)}
    for name, curve in _CURVES.items():
        train = replace(parts.train, value=np.where(share > POOR_RATING, curve(share), -1))
        trials[f"good ratings, {name}"] = (parts._replace(train=train), linear)
    return _measured(trials)


def _measured(trials: Mapping[str, tuple[Split, object]]) -> dict[str, float]:
    figures = {}
    for name, (parts, changes) in trials.items():
        experiment = Experiment(parts, Settings.model_validate(changes), 10, {})
        scores = experiment.score(experiment.model_lists())
        figures[name] = scores["recall"]
    low, high = scores["intervals"]["recall"]
    return figures | {"95% margin": (high - low) / 2, "users": len(experiment.users)}


def _validation(rows: Rows, is_target: Callable[[Rows], Array] | None = None) -> Split:
    rows = split(rows, seed=0).train
    frame = pd.DataFrame({"user": rows.user, "item": rows.item, "time": rows.time})
    first_times = frame.groupby(["user", "item"])["time"].min()
    cuts = first_times.groupby("user").quantile(0.8, interpolation="lower")
    is_later = rows.time > frame["user"].map(cuts).to_numpy()
    later = rows.take(is_later)
    targets = later.take(is_target(later)) if is_target else later
    return Split(rows.take(~is_later), _without_values(targets), "validation")


def _without_values(rows: Rows) -> Rows:
    return replace(rows, value=np.full(len(rows), np.nan))


def _order_lines(path: Path) -> Rows:
    """Sales to known customers, with each line's total."""
    lines = pd.read_csv(path, dtype={"CustomerID": str, "StockCode": str})
    lines = lines.assign(total=lines["Quantity"] * lines["UnitPrice"], type="purchase")
    lines = lines[lines["CustomerID"].notna() & (lines["total"] > 0)]
    stamps = stamp_of(pd.to_datetime(lines["InvoiceDate"]).dt.as_unit("ms").astype(int).to_numpy())
    columns = (lines[name] for name in ("CustomerID", "StockCode", "type", "total"))
    return Rows.joined([Rows.of(zip(*columns, stamps, strict=True))])
