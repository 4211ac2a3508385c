"""The ways to turn neighbours into a user's recommendations."""

from recstore.model.scorers.average import AverageScorer
from recstore.model.scorers.base import Scorer
from recstore.model.scorers.sum import SumScorer
from recstore.model.scorers.users import UsersScorer

__all__ = ["SCORERS", "Scorer", "UsersScorer"]

SCORERS: dict[str, type[Scorer]] = {
    "sum": SumScorer,
    "average": AverageScorer,
    "users": UsersScorer,
}
