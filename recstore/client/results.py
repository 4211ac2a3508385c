"""What reads return. A title or attributes that an item lacks are left out of the dict."""

from typing import Literal, TypeAlias

from recstore.domain.catalogue import Details
from recstore.domain.events import Attribute
from recstore.domain.fields import Fields

Source: TypeAlias = Literal["model", "popular", "latest", "history"]


class Result(Fields):
    __slots__ = ()
    item: str
    score: float
    source: Source
    title: str | None

    @property
    def attrs(self) -> dict[str, Attribute]:
        return self.get("attrs", {})


class SimilarUser(Fields):
    user: str
    score: float


class Contribution(Fields):
    item: str
    contribution: float
    sources: dict[str, float]
    """Its parts: through `similar` or `next`, as a `return`, and for being `popular` now."""
    source: str
    """That of the largest part."""
    title: str | None


class Explanation(Fields):
    score: float
    because: list[Contribution]
    """Largest first. They add up to the score."""


def result_of(item: str, score: float, source: Source, details: Details) -> Result:
    result, values = Result(item=item, score=score, source=source), details.values
    for name in ("title", "attrs"):
        if values.get(name):
            result[name] = values[name]
    return result


def title_of(details: Details) -> dict[str, str]:
    return {"title": details.title} if details.title else {}
