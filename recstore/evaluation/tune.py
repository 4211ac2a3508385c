"""Finds settings on one part of the data, and keeps them only if they also gain on another."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from recstore.domain.catalogue import Details
from recstore.domain.rows import Rows
from recstore.domain.settings import PRESETS, Settings
from recstore.evaluation.experiment import Experiment, NothingToPredict, engine_of, similar_lists
from recstore.evaluation.metrics import summarise
from recstore.evaluation.search import LEAST_LISTS_KEPT, VALUES, Search, Trial, joined, run_trial
from recstore.evaluation.split import Method, Split, as_served, nested_splits, without_ignored

_SHARE = 0.1
"""Of the data for the search, and as much again for the check."""
_MOST_LISTS = 30_000
_STANDARD_ERRORS = 1.64  # one time in twenty, luck alone gains as much
_ROWS_OF_ALL_STEPS, _MOST_STEPS = 400_000, 5
_OF_THE_MODEL = [*VALUES, *sorted(PRESETS["cosine"].keys() - {*VALUES, "plain_values"})]


class Task(NamedTuple):
    rows: Rows
    catalogue: Mapping[str, Details]
    current: Settings
    """Those in use. Their meanings and limits stay."""
    fixed: Mapping[str, Any]
    n: int = 10
    method: Method | None = None
    seed: int = 0


def tune(task: Task, seconds: float, advance: Callable[[int], None]) -> dict[str, Any]:
    standard = Settings().flat()
    defaults = task.current.updated({name: standard[name] for name in _OF_THE_MODEL})
    defaults, current = defaults.updated(task.fixed), task.current.updated(task.fixed)
    task = task._replace(rows=without_ignored(task.rows, defaults))
    inner, outer = nested_splits(task.rows, task.seed, task.method, _SHARE)
    search = Search(_experiments(inner, task, defaults), defaults, task.fixed)
    is_complete = search.run(seconds, advance)
    found, trials = search.best.settings, len(search.tried)
    del search  # frees its models

    check = _experiments(outer, task, defaults)
    tried: dict[str, Trial] = {}
    results = {}
    for name, settings in (("defaults", defaults), ("current", current), ("found", found)):
        if all(settings.flat() != trial.settings.flat() for trial in tried.values()):
            tried[name] = run_trial(check, settings)
            results[name] = _scores(check, tried[name])
    # What is in use stays until something is clearly better, and the defaults come next.
    outcome = "current" if "current" in tried else "defaults"
    for name, trial in tried.items():
        rivals = {outcome, "defaults"} - {name}
        is_better = rivals and all(_holds(trial, tried[rival]) for rival in rivals)
        if is_better and _keeps_lists(task, trial.settings, tried[outcome].settings):
            outcome = name
    best = tried[outcome]
    run_trial(check, best.settings)
    shown = [each.popular_lists() for each in check]
    popular = joined([each.samples(lists) for each, lists in zip(check, shown, strict=True)])
    baseline = summarise(popular) | {"coverage": check[-1].coverage(shown[-1])}
    before, after = results["defaults"]["recall"], results[outcome]["recall"]
    return results | {
        "settings": _listed(best.settings, task.n),
        "outcome": outcome,
        "tuned": results[outcome],
        "baseline": baseline,
        "gain": after / before - 1 if before else None,
        "popular_is_better": baseline["recall"] > after,
        "n": task.n,
        "split": outer.method,
        "live": check[0].split.live is not None,
        "checked_lists": len(best.merit),
        "trials": trials,
        "complete": is_complete,
    }


def _experiments(parts: Split, task: Task, settings: Settings) -> list[Experiment]:
    splits = [parts]
    if parts.method == "time" and settings.scorer != "users":  # it knows only its own users
        steps = int(np.clip(_ROWS_OF_ALL_STEPS // len(task.rows), 1, _MOST_STEPS))
        splits = as_served(parts, steps, _MOST_LISTS, task.seed)
    experiments = []
    for each in splits:
        try:
            experiments.append(Experiment(each, settings, task.n, task.catalogue))
        except NothingToPredict:
            continue
        experiments[-1].keep_users(_MOST_LISTS, task.seed)
    if not experiments:
        raise NothingToPredict("there is too little data to tune on; keep the defaults for now")
    return experiments


def _scores(experiments: list[Experiment], trial: Trial) -> dict[str, Any]:
    """The experiments must still have the trial's settings."""
    coverage = experiments[-1].coverage(experiments[-1].model_lists())
    return summarise(trial.samples) | {"coverage": coverage, "similar_lists": trial.similar_lists}


def _holds(trial: Trial, other: Trial) -> bool:
    finds_more = trial.samples["recall"].mean() > other.samples["recall"].mean()
    return bool(finds_more) and trial.beats(other, _STANDARD_ERRORS)


def _keeps_lists(task: Task, settings: Settings, other: Settings) -> bool:
    """On all the data, since that is what will be served."""
    after, before = (
        similar_lists(engine_of(task.rows, each, task.catalogue).update())
        for each in (settings, other)
    )
    return after >= LEAST_LISTS_KEPT * before


def _listed(settings: Settings, n: int) -> dict[str, Any]:
    """All of the model's, so that applying them undoes a preset or an earlier tuning."""
    standard = Settings().flat()
    listed = {
        key: value
        for key, value in settings.flat().items()
        if key in _OF_THE_MODEL or value != standard.get(key)
    }
    return listed | ({"recommendations": n} if n > settings.recommendations else {})
