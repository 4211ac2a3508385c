"""What reads return."""

from typing import Any, Literal, NamedTuple, TypeAlias

Source: TypeAlias = Literal["model", "popular"]


class Result(NamedTuple):
    item: str
    score: float
    source: Source
    title: str | None = None


class SimilarUser(NamedTuple):
    user: str
    score: float


class Contribution(NamedTuple):
    item: str
    contribution: float
    title: str | None
    sources: dict[str, float]
    """Its parts: through `similar` or `next`, as a `return`, and for being `popular` now."""

    @property
    def source(self) -> str:
        """That of the largest part."""
        return max(self.sources, key=self.sources.__getitem__)


class Explanation(NamedTuple):
    score: float
    because: list[Contribution]
    """Largest first. They add up to the score."""


def as_json(result: Result | SimilarUser | Contribution | Explanation) -> dict[str, Any]:
    """The form that the command line and HTTP give, in which a missing title is left out."""
    if isinstance(result, Explanation):
        return {"score": result.score, "because": [as_json(part) for part in result.because]}
    fields = {name: value for name, value in result._asdict().items() if value is not None}
    return fields | {"source": result.source} if isinstance(result, Contribution) else fields
