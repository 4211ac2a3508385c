"""What can be read of the model, from one `Engine.update` until the next change."""

from typing import NamedTuple

import numpy as np

from recstore.domain.meanings import Meaning
from recstore.domain.rows import Array
from recstore.domain.scoring import Standing
from recstore.model.graph import Graph
from recstore.model.popularity import NewestFinder, Popularity
from recstore.model.ranking import Lists
from recstore.model.scoring.base import Histories, Scorer
from recstore.model.sources.base import Context, Source


class Touched(NamedTuple):
    """Whose lists may differ from those of the view before."""

    standings: Array
    neighbours: dict[str, Array]
    """By source."""
    similar_users: Array
    recommendations: Array
    """The users who acted. Everyone else comes from `View.start_round`."""


class Round(NamedTuple):
    """What else must be read again for everything to equal a rebuild."""

    standings: Array
    users: Array


class Stages(NamedTuple):
    histories: Histories
    graph: Graph
    sources: dict[str, Source]
    scorer: Scorer
    context: Context
    newest: dict[Meaning | None, NewestFinder]
    popular_window: int


class View:
    """Kernels check no bounds, so a view refuses to be read once the records have moved on."""

    def __init__(self, stages: Stages, touched: Touched) -> None:
        self._current: Stages | None = stages
        self.touched = touched

    def expire(self) -> None:
        self._current = None

    @property
    def _stages(self) -> Stages:
        if self._current is None:
            raise RuntimeError("the engine changed since this view; call update() for a new one")
        return self._current

    @property
    def graph(self) -> Graph:
        return self._stages.graph

    @property
    def histories(self) -> Histories:
        return self._stages.histories

    @property
    def sources(self) -> dict[str, Source]:
        return self._stages.sources

    @property
    def peers(self) -> Source | None:
        """Similar users, which only the `users` scorer keeps."""
        return self._stages.scorer.peers

    def recommend(self, users: Array, histories: Histories | None = None) -> Lists:
        stages = self._stages
        return stages.scorer.recommend(users, histories or stages.histories, stages.context.ranks)

    def standings(self, items: Array) -> Array:
        """A row of the fields of `Standing` for each. It starts with 0 for an unknown item."""
        trends, rows = self._stages.scorer.trends, np.zeros((len(items), len(Standing._fields)))
        for name, source in self.sources.items():
            rows[:, Standing._fields.index(name)] = source.rows.norm[items]
        for column, values in enumerate((trends.lift, trends.bonus, trends.return_rate), -3):
            rows[:, column] = values[items]
        return rows

    def start_round(self) -> Round:
        stages = self._stages
        items = stages.scorer.follow_trends(stages.context.records)
        return Round(items, stages.scorer.take_stale_users())

    def popularity(self, by: Meaning | None = None) -> Popularity:
        stages = self._stages
        return stages.newest[by].popularity(
            stages.context.records, stages.graph, stages.popular_window
        )
