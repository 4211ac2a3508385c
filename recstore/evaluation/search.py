"""Searches the settings, one at a time, for better lists on some validation data."""

import time
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from recstore.domain.rows import Array
from recstore.domain.settings import Settings
from recstore.evaluation.experiment import Experiment

_PASSES = 3
_LEAST_STEP_ERRORS = 0.5  # a smaller gain is mostly noise, and not worth an odd setting
LEAST_LISTS_KEPT = 0.9

# Those that change only the scores stand together, since their trials need no new neighbours.
VALUES: dict[str, Sequence[Any]] = {
    "second_round": [-12, -6, -3, -2, -1, -0.5, 0, 0.3, 0.5, 0.7, 0.85],
    "second_voters": [5, 10, 20, 50, 100, 200, 500],
    "next_share": [0.2, 0.35, 0.5, 0.65, 0.8, 0.9],
    "trend": [0, 0.2, 0.375, 0.55, 0.75, 1],
    "trend_span": [0, 0.02, 0.05, 0.1, 0.2],
    "trend_window": [300, 1000, 3000, 10_000, 30_000],
    "popular_share": [0, 0.25, 0.75, 1.5, 3, 6, 12, 25],
    "popularity_boost": [-0.5, -0.3, -0.15, 0, 0.15, 0.3, 0.5],
    "focus": [0.5, 1, 1.5, 1.75, 2, 2.5, 3],
    "next_focus": [0.5, 1, 1.5, 2, 2.5, 3],
    "recency": [0, 0.25, 0.5, 0.75, 1.1, 1.5, 2],
    "next_recency": [0.25, 0.5, 0.75, 1, 1.5, 2],
    "popular_window": [300, 1000, 3000, 10_000, 30_000, 100_000, 1_000_000],
    "neighbours": [10, 20, 30, 60, 100, 200],
    "support": [0, 5, 10, 20, 40, 80, 160],
    "damping": [0, 0.2, 0.4, 0.7, 1],
    "asymmetry": [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9],
    "tag_weight": [0.25, 0.5, 1, 2, 3, 5, 8],
    "next_backward": [0, 0.1, 0.2, 0.35, 0.55, 0.75, 1],
    "next_asymmetry": [0.5, 0.6, 0.7, 0.8, 0.9, 1],
    "next_decay": [0, 0.3, 0.6, 1, 1.5],
    "next_window": [2, 4, 8, 16, 32],
    "min_common_users": [1, 2, 3, 5, 10],
    "value_scale": ["log2", "linear", "binary"],
}
_BY_TIME = {"recency", "trend", "trend_span", "trend_window", "popular_window"}
_BY_TIME |= {name for name in VALUES if name.startswith("next_")}

# These pay only together, so one change at a time would never find them.
_WIDE = {"neighbours": 100, "asymmetry": 0.7, "support": 5, "popularity_boost": 0.15}
_STARTS: list[dict[str, Any]] = [
    _WIDE,
    _WIDE | {"second_round": -1, "second_voters": 100},
    _WIDE | {"asymmetry": 0.6, "popularity_boost": 0.3, "second_round": -6, "second_voters": 500},
    {"neighbours": 60, "second_round": 0.5},
    {"support": 80, "next_asymmetry": 1, "next_backward": 0.1},
]
STEPS = len(_STARTS) + _PASSES * len(VALUES)


class Trial(NamedTuple):
    settings: Settings
    samples: dict[str, Array]
    """Each metric, for each list that was asked for."""
    similar_lists: int

    @property
    def merit(self) -> Array:
        """NDCG also notices a hit that moves up, which makes it the less noisy of the two."""
        merit: Array = self.samples["recall"] + self.samples["ndcg"]
        return merit

    def beats(self, other: "Trial", standard_errors: float) -> bool:
        gains = self.merit - other.merit
        return bool(gains.mean() > standard_errors * gains.std() / np.sqrt(len(gains)))


def run_trial(experiments: Sequence[Experiment], settings: Settings) -> Trial:
    for experiment in experiments:
        experiment.configure(settings)
    samples = joined([each.samples(each.model_lists()) for each in experiments])
    return Trial(settings, samples, experiments[-1].similar_lists())


def joined(parts: Sequence[dict[str, Array]]) -> dict[str, Array]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


class Search:
    def __init__(
        self, experiments: Sequence[Experiment], start: Settings, fixed: Collection[str]
    ) -> None:
        self._experiments, self._fixed = experiments, set(fixed)
        self._first = self.best = run_trial(experiments, start)
        self.tried = {start.model_dump_json(exclude={"chosen"})}
        self._deadline = np.inf
        train = experiments[-1].split.train
        if np.isnan(train.value).all():
            self._fixed.add("value_scale")
        if np.ptp(train.time) == 0:
            self._fixed |= _BY_TIME
        if not any(details.tags for details in experiments[-1].catalogue.values()):
            self._fixed.add("tag_weight")

    def run(self, seconds: float, advance: Callable[[int], None]) -> bool:
        """Tells whether the search ended by itself, not by the clock."""
        self._deadline = time.monotonic() + seconds
        for changes in _STARTS:
            free = {name: value for name, value in changes.items() if name not in self._fixed}
            self._try(self._first.settings.updated(free))
            advance(1)
        for _ in range(_PASSES):  # a pass that changes nothing makes the next one free
            for name, values in VALUES.items():
                if name not in self._fixed:
                    self._climb(name, values)
                advance(1)
        return time.monotonic() < self._deadline

    def _climb(self, name: str, values: Sequence[Any]) -> None:
        """Walk along the values in whichever direction gains, for as long as it does."""
        start = self.best
        here = values.index(getattr(start.settings, name))
        for direction in (values[here + 1 :], values[:here][::-1]):
            for value in direction:
                if not self._try(self.best.settings.updated({name: value})):
                    break
            if self.best is not start:
                return

    def _try(self, settings: Settings) -> bool:
        """Keeps a clear gain. Tells whether there was any, so that going on may find one."""
        key = settings.model_dump_json(exclude={"chosen"})
        if key in self.tried or time.monotonic() > self._deadline:
            return False
        self.tried.add(key)
        trial, best = run_trial(self._experiments, settings), self.best
        if trial.similar_lists < LEAST_LISTS_KEPT * self._first.similar_lists:
            return False
        if trial.beats(best, _LEAST_STEP_ERRORS):
            self.best = trial
        return trial.beats(best, 0)
