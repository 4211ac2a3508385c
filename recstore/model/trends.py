"""What is known of each item over all users: whether it is in demand now, and draws returns.

Any like could move these for everyone, so they follow in rounds and not with each event. The
window of "now" advances in whole steps, and between two of them nearly nothing changes.
"""

import numpy as np

from recstore.domain.rows import Array
from recstore.domain.settings import Settings
from recstore.model.arrays import Arena, grown
from recstore.model.graph import Graph
from recstore.model.popularity import NewestFinder

_STEPS_PER_WINDOW = 8
_SIGNIFICANT_BITS = 4
_PRIOR_RETURNERS, _PRIOR_LIKERS = 2, 10


class Trends:
    def __init__(self, settings: Settings, graph: Graph) -> None:
        self._settings, self._graph, self._finder = settings, graph, NewestFinder()
        self.lift, self.bonus, self.return_rate = np.zeros((3, 0))

    def grow(self) -> None:
        items = len(self._graph.returners)
        self.lift, self.bonus = grown(self.lift, items, fill=1), grown(self.bonus, items)
        prior = _PRIOR_RETURNERS / _PRIOR_LIKERS if self._settings.return_weight else 0
        self.return_rate = grown(self.return_rate, items, fill=prior)

    def update(self, records: Arena) -> tuple[Array, Array]:
        """Tells by item whether its lift or bonus changed, and whether its return rate did."""
        settings, likers = self._settings, self._graph.by_item.arena.size
        lift, bonus, return_rate = self.lift, self.bonus, self.return_rate
        if settings.trend or settings.popular_share:
            recent, ever = self._counts(records)
            in_window, in_all = _coarse(int(recent.sum())), _coarse(int(ever.sum()))
            self.lift = ((recent + 1) / (ever * (in_window / in_all) + 1)) ** settings.trend
            self.bonus = recent * (settings.popular_share / in_window)
        if settings.return_weight:
            self.return_rate = (self._graph.returners + _PRIOR_RETURNERS) / (likers + _PRIOR_LIKERS)
        return (self.lift != lift) | (self.bonus != bonus), self.return_rate != return_rate

    def _counts(self, records: Arena) -> tuple[Array, Array]:
        """Each item's likes in the window, and up to its end."""
        likers = self._graph.by_item.arena.size
        total, window = int(likers.sum()), self._settings.trend_window
        while window < self._settings.trend_span * total:
            window *= 2
        too_new = total % max(1, window // _STEPS_PER_WINDOW)
        if too_new == total:
            return np.zeros_like(likers), np.zeros_like(likers)
        reach = min(total, too_new + window)
        newest = self._finder.find(records, self._graph, reach)
        later = newest.counts_since(newest.time_at(too_new + 1) + 1)
        return newest.counts_since(newest.time_at(reach)) - later, likers - later


def _coarse(count: int) -> int:
    dropped = max(0, count.bit_length() - _SIGNIFICANT_BITS)
    return max(1, count >> dropped << dropped)
