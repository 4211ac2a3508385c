"""The arithmetic that the engine and read-time scoring share, as docs/model.md states it.

The engine compiles those functions that take only numbers; the client calls them as they are.
"""

import math
from typing import NamedTuple

from recstore.domain.settings import Settings

_LEAST_RECENCY = 1e-200  # an old like fades but never underflows, so its votes stay positive
_LEAST_KEPT = 0.01  # of an item's votes, however much a second round takes away


class Table(NamedTuple):
    """How one table of neighbours takes part in a score."""

    share: float
    asymmetry: float
    focus: float
    recency: float


def tables_of(settings: Settings) -> dict[str, Table]:
    """The tables that these settings keep, by the name of their source."""
    share = settings.next_share
    tables = {"similar": Table(1 - share, settings.asymmetry, settings.focus, settings.recency)}
    if share:
        tables["next"] = Table(
            share, settings.next_asymmetry, settings.next_focus, settings.next_recency
        )
    return tables


class Standing(NamedTuple):
    """All that a score needs to know of an item. The first fields are its norm in each table."""

    similar: float
    next: float
    lift: float = 1.0
    bonus: float = 0.0
    return_rate: float = 0.0


def repeat_factor(repeats: int, settings: Settings) -> float:
    """How much louder a like votes for that many occurrences."""
    return 1 + settings.repeat_boost * math.log(repeats) if repeats > 1 else 1.0


def halved(later_likes: int, settings: Settings) -> float:
    """What the half-life leaves of a like when the user has that many in later milliseconds."""
    if not settings.recency_half_life:
        return 1.0
    return max(float(0.5 ** (later_likes / settings.recency_half_life)), _LEAST_RECENCY)


def faded(later_likes: int, table: Table) -> float:
    """How much a like still counts in that table."""
    return float((1 + later_likes) ** -table.recency)


def divisors(norm: float, asymmetry: float) -> tuple[float, float]:
    """What divides a counter for its row's item, and for the neighbour."""
    return norm**asymmetry, norm ** (1 - asymmetry)


def after_second_round(votes: float, echo: float, second_round: float) -> float:
    return max((1 - second_round) * votes + second_round * echo, _LEAST_KEPT * votes)
