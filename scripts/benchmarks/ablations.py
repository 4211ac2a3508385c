"""What each part of the default model is worth: Recall@10 without it, on validation data alone."""

from pathlib import Path
from typing import Any

from recstore import Settings
from recstore.domain.catalogue import Details
from recstore.domain.rows import Rows
from recstore.domain.stamps import NO_STAMP, stamp_of
from recstore.evaluation.experiment import Experiment
from recstore.evaluation.search import run_trial
from recstore.evaluation.split import as_served, split
from scripts.benchmarks.protocols import catalogue_of, train_and_test

_WITHOUT: dict[str, dict[str, Any]] = {
    "order": {"next_share": 0, "recency": 0},
    "support": {"support": 0},
    "tags": {"tag_weight": 0},
    "damping": {"damping": 0},
    "now": {"trend": 0, "popular_share": 0},
    "steps of norms": {"norm_steps": 0},
}


def ablations(folder: Path, case: str) -> dict[str, Any]:
    name, protocol = case.split(", ")
    events, table = train_and_test(folder, name, protocol)[0], catalogue_of(folder, name)
    times = events.get("time", [None] * len(events))
    rows = Rows.of(
        (user, item, "view", None, NO_STAMP if time is None else stamp_of(int(1000 * time)))
        for user, item, time in zip(events["user"], events["item"], times, strict=True)
    )
    tagged = () if table is None else table.dropna(subset="tags")[["item", "tags"]].to_numpy()
    catalogue = {str(item): Details({"tags": tags.split("|")}) for item, tags in tagged}
    parts = split(Rows.joined([rows]), seed=0, share=0.1)
    steps = as_served(parts, 5, 30_000, seed=0) if parts.method == "time" else [parts]
    experiments = [Experiment(each, Settings(), 10, catalogue) for each in steps]

    def recall(changes: dict[str, Any]) -> float:
        return float(run_trial(experiments, Settings(**changes)).samples["recall"].mean())

    whole = recall({})
    losses = {f"without {part}": recall(changes) / whole - 1 for part, changes in _WITHOUT.items()}
    return {"defaults": whole} | {part: f"{loss:+.1%}" for part, loss in losses.items()}
