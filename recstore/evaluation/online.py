"""What freshness is worth: predict each test event, then learn it, beside a frozen model."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from recstore.domain.rows import Rows
from recstore.domain.stamps import NO_STAMP
from recstore.evaluation.experiment import Experiment
from recstore.evaluation.metrics import per_user, summarise
from recstore.evaluation.split import pair_numbers

EVENTS_PER_ROUND = 100  # what is popular lags a little in production too


def evaluate_online(
    experiment: Experiment, seed: int, advance: Callable[[int], None]
) -> dict[str, Any]:
    """Scores the first event of each target pair. The experiment's model ends up changed."""
    frozen, unmet = experiment.model_lists(), set(experiment.targets.tolist())
    hits: dict[str, list[Any]] = {"live": [], "frozen": [], "popular": []}
    unlearned = EVENTS_PER_ROUND
    for act in acts_of(experiment.split.test, seed):
        if unlearned >= EVENTS_PER_ROUND:
            popular, unlearned = experiment.start_round(), 0
        user, first_pair = act.user[:1], int(act.user[0]) * len(act.items)
        if met := unmet.intersection((first_pair + act.item).tolist()):
            unmet -= met
            shown = {
                "live": experiment.lists_for(user, popular),
                "frozen": frozen[experiment.users.searchsorted(user)],
                "popular": experiment.popular_lists_for(user, popular),
            }
            for name, (items,) in shown.items():
                hits[name] += (items == pair - first_pair for pair in met)
        experiment.learn(act)
        unlearned += len(act)
        advance(len(act))
    return {"events": len(hits["live"])} | {name: score_hits(hits[name]) for name in hits}


def acts_of(rows: Rows, seed: int) -> Iterator[Rows]:
    """In order of time: what one user did at one moment, such as the lines of an order.

    Acts with equal times come in a seeded order, which the file's order cannot leak into.
    """
    pairs = pair_numbers(rows)
    actor = np.where(rows.stamp == NO_STAMP, pairs, pairs - pairs % len(rows.items))
    lot = np.random.default_rng(seed).permutation(len(rows))[np.unique(actor, False, True)[1]]
    order = np.lexsort((lot, rows.stamp))
    rows, starts = rows.take(order), np.ones(len(rows) + 1, np.bool_)
    starts[1:-1] = (np.diff(lot[order]) != 0) | (np.diff(rows.stamp) != 0)
    return (rows.take(slice(*span)) for span in pairwise(starts.nonzero()[0].tolist()))


def score_hits(hits: list[Any]) -> dict[str, Any]:
    samples = per_user(np.array(hits), np.ones(len(hits), np.int64))
    return summarise({name: samples[name] for name in ("hit_rate", "ndcg")})
