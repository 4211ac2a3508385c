"""recstore beside rtrec's SLIM, the nearest incremental peer. It is a different model.

rtrec learns each batch and recommends for its users in memory, and stores nothing.
"""

import statistics
from functools import partial
from typing import Any

import pandas as pd
from rtrec.models import SLIM

from scripts.benchmarks.rig import Rig, seconds

_BATCHES = {1: 31, 100: 3, 1000: 1}


def beside_rtrec(events: pd.DataFrame) -> dict[str, float]:
    figures = {}
    with Rig(events) as rig:
        rig.run("replay", rig.file)
        rig.start_worker()
        batches = {size: [rig.take(size) for _ in range(count)] for size, count in _BATCHES.items()}
        for size, some in batches.items():
            rig.settle()
            figures[f"wave_{size}_s"] = statistics.median(map(rig.visible_after, some))
        rig.run("verify")
        model = SLIM(nn_feature_selection=50)
        model.add_interactions(_tuples(rig.loaded))
        # A first fit of a large catalogue takes too long. Starting unfitted only favours rtrec.
        if rig.loaded["item"].nunique() < 5000:
            model.bulk_fit(progress_bar=False)
    for size, some in batches.items():
        theirs = statistics.median(seconds(partial(_learn, model, batch)) for batch in some)
        figures[f"rtrec_wave_{size}_s"] = theirs
        figures[f"wave_{size}_ratio"] = theirs / figures[f"wave_{size}_s"]
    return figures


def _tuples(events: pd.DataFrame) -> list[tuple[int, int, float, float]]:
    full = pd.DataFrame({"time": 0.0, "value": 1.0} | dict(events))
    return list(
        zip(*(full[name].tolist() for name in ("user", "item", "time", "value")), strict=True)
    )


def _learn(model: Any, batch: pd.DataFrame) -> None:
    model.fit(_tuples(batch), progress_bar=False)
    model.recommend_batch(batch["user"].unique().tolist(), top_k=30)
