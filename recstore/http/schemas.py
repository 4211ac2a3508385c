"""The shapes of requests and answers, for validation and for OpenAPI."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from recstore.domain.events import ALIASES, REQUIRED, Event
from recstore.domain.meanings import Meaning
from recstore.domain.settings import MAX_LIST


class NoQuery(BaseModel):
    pass


class UserQuery(BaseModel):
    user: str


class ItemQuery(BaseModel):
    item: str


class ExplainQuery(UserQuery, ItemQuery):
    pass


class EventsQuery(BaseModel):
    wait: bool = Field(default=False, description="Answer once the events are visible.")


class CountQuery(BaseModel):
    n: int = Field(default=10, ge=1, le=MAX_LIST)


class SimilarUsersQuery(UserQuery, CountQuery):
    pass


class ListQuery(CountQuery):
    exclude: list[str] = Field(default_factory=list, description="Items to leave out.")
    tag: list[str] = Field(default_factory=list, description="Keep items with any of these tags.")


class SimilarQuery(ItemQuery, ListQuery):
    pass


class RecommendQuery(ListQuery):
    user: str | None = None
    item: list[str] = Field(
        default_factory=list, description="A basket, scored in place of a history."
    )
    visit: list[str] = Field(default_factory=list, description="Items viewed, oldest first.")
    friend: list[str] = Field(default_factory=list, description="Rank what these users like.")
    include_seen: bool = False
    fallback: bool = Field(default=True, description="Fill a short list with popular items.")


class Titled(BaseModel):
    item: str
    title: str | None = Field(default=None, description="Left out if the item has none.")


class Result(Titled):
    score: float
    source: Literal["model", "popular"]


class Results(BaseModel):
    results: list[Result]


class SimilarUser(BaseModel):
    user: str
    score: float


class SimilarUsers(BaseModel):
    results: list[SimilarUser]


class Record(Titled):
    type: str
    value: float | None
    time: float | None = Field(description="Unix seconds.")
    count: int


class History(BaseModel):
    results: list[Record]


class Contribution(Titled):
    contribution: float
    source: Literal["similar", "next", "return", "popular"] = Field(description="The largest.")
    sources: dict[str, float] = Field(description="They add up to the contribution.")


class Explanation(BaseModel):
    score: float
    because: list[Contribution]


class Item(Titled):
    tags: list[str]
    hidden: bool


class Receipt(BaseModel):
    receipt: str
    accepted: int


class Error(BaseModel):
    error: str


class Worker(BaseModel):
    name: str
    active: bool
    error: str | None = Field(default=None, description="Its latest, until it makes progress.")


class TypeCount(BaseModel):
    count: int
    meaning: Meaning
    weight: float
    unknown: bool = Field(default=False, description="Then it counts as a view.")


class Reject(BaseModel):
    entry: str
    reason: str
    event: dict[str, str]


class Status(BaseModel):
    namespace: str
    users: int
    items: int
    interactions: int
    pending: int
    lag_seconds: float
    fresh: bool
    refresh_backlog: int
    applied: int
    rejected: int
    ignored: int
    lost: int
    tombstones: int
    plain_values: Literal["amounts", "ratings"]
    rating_max: float
    ratings_above_max: int
    workers: list[Worker]
    types: dict[str, TypeCount]
    recent_rejects: list[Reject]


class Health(BaseModel):
    status: Literal["ok", "failing"]
    workers: int
    pending: int
    errors: list[str]


def event_schema() -> dict[str, Any]:
    """Which fields are required depends on the `op`."""
    cases: dict[str, dict[str, Any]] = {
        op: {
            "properties": {"op": {"const": op}}
            | {name: {"type": ["string", "integer"], "minLength": 1} for name in names},
            "required": [*names] if op == "add" else ["op", *names],
        }
        for op, names in REQUIRED.items()
    }
    cases["set_item"]["anyOf"] = [{"required": [name]} for name in ("title", "tags", "hidden")]
    schema: dict[str, Any] = Event.model_json_schema() | {"oneOf": list(cases.values())}
    for alias, name in ALIASES.items():
        meaning = {"title": alias, "description": f"Read as `{name}` where that is absent."}
        schema["properties"][alias] = schema["properties"][name] | meaning
    return schema
