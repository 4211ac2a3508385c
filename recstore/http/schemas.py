"""The shapes of requests and answers, for validation and for OpenAPI."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, PlainValidator
from pydantic_core import from_json

from recstore.client.query import MAX_OFFSET
from recstore.client.results import Source
from recstore.domain.events import ALIASES, DETAILS, REQUIRED, Attribute, Event, parse_id
from recstore.domain.meanings import Meaning
from recstore.domain.settings import MAX_LIST
from recstore.domain.via import DAYS_KEPT


def _from_json(raw: Any) -> Any:
    try:
        return from_json(raw) if isinstance(raw, str) else raw
    except ValueError as error:
        raise ValueError(f"is not JSON: {error}") from None


Id = Annotated[str, PlainValidator(parse_id, json_schema_input_type=str | int)]
FROM_JSON = BeforeValidator(_from_json)
_Object = Annotated[dict[str, Any] | None, FROM_JSON]


def _listed(description: str) -> Any:
    return Field(default_factory=list, description=description)


class NoQuery(BaseModel):
    namespace: str | None = Field(default=None, description="By default the server's first.")


class UserQuery(NoQuery):
    user: Id


class ItemQuery(NoQuery):
    item: Id


class ExplainQuery(UserQuery, ItemQuery):
    pass


class HistoryQuery(UserQuery):
    n: int | None = Field(default=None, ge=1, description="Only the newest.")


class ViaQuery(NoQuery):
    days: int = Field(default=DAYS_KEPT, ge=1, le=DAYS_KEPT, description="Up to today, in UTC.")


class EventsQuery(NoQuery):
    wait: bool = Field(default=False, description="Answer once the events are visible.")


class CountQuery(NoQuery):
    n: int = Field(default=10, ge=1, le=MAX_LIST)


class SimilarUsersQuery(UserQuery, CountQuery):
    pass


class ListQuery(CountQuery):
    offset: int = Field(default=0, ge=0, le=MAX_OFFSET)
    exclude: list[Id] = _listed("Items to leave out.")
    tag: list[Id] = _listed("Keep items with any of these tags.")
    where: _Object = Field(default=None, description='JSON, such as {"price": {"lt": 50}}.')
    max_per: _Object = Field(default=None, description='JSON, such as {"brand": 2}.')

    def filters(self) -> dict[str, Any]:
        """Those that were given, as `Client` takes them."""
        given = self.model_fields_set & _FILTERS
        return {"tags" if name == "tag" else name: getattr(self, name) for name in given}


_FILTERS = {"offset", "exclude", "tag", "where", "max_per", "include_seen", "exclude_seen"}


class AgainQuery(UserQuery, ListQuery):
    pass


class UnseenQuery(ListQuery):
    user: Id | None = Field(default=None, description="Whose own items are left out.")
    include_seen: bool = False
    exclude_seen: list[str] = _listed("Of the user's items, leave out only those of these types.")


class NeighboursQuery(ItemQuery, UnseenQuery):
    pass


class PopularQuery(UnseenQuery):
    type: str | None = Field(default=None, description="Count only its meaning, such as purchase.")


class RecommendQuery(UnseenQuery):
    visit: list[Id] = _listed("Items viewed, oldest first, scored in place of a history.")
    item: list[Id] = _listed("A basket, scored in place of a history.")
    friend: list[Id] = _listed("Rank what these users like.")
    fallback: bool = Field(default=True, description="Fill a short list with popular items.")


class Titled(BaseModel):
    item: str
    title: str | None = Field(default=None, description="Left out if the item has none.")


class Result(Titled):
    score: float
    source: Source
    attrs: dict[str, Attribute] = {}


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
    attrs: dict[str, Attribute] = {}
    published: float | None = None
    expires: float | None = None


class Receipt(BaseModel):
    receipt: str
    accepted: int


class Error(BaseModel):
    error: str


class Worker(BaseModel):
    name: str
    active: bool
    warm: bool = Field(default=False, description="It follows the active one, and shares its work.")
    error: str | None = Field(default=None, description="Its latest, until it makes progress.")
    share: float | None = Field(default=None, description="Of recent refreshing, among several.")


class TypeCount(BaseModel):
    count: int
    meaning: Meaning
    weight: float
    unknown: bool = Field(default=False, description="Then it counts as a view.")


class Reject(BaseModel):
    entry: str
    reason: str
    event: dict[str, str]


class ClickRate(BaseModel):
    rate: float
    interval: tuple[float, float] = Field(description="Wilson's, at 95%.")


_Counts = dict[str, int]


class Label(BaseModel):
    counts: _Counts
    click_rate: ClickRate | None
    days: dict[str, _Counts]
    daily_rates: dict[str, ClickRate]


class Via(BaseModel):
    via: dict[str, Label]


class Namespaces(BaseModel):
    namespaces: list[str]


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
    via: dict[str, _Counts]
    via_rates: dict[str, ClickRate]
    via_days: dict[str, dict[str, _Counts]]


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
    cases["set_item"]["anyOf"] = [{"required": [name]} for name in DETAILS]
    schema: dict[str, Any] = Event.model_json_schema() | {"oneOf": list(cases.values())}
    for alias, name in ALIASES.items():
        meaning = {"title": alias, "description": f"Read as `{name}` where that is absent."}
        schema["properties"][alias] = schema["properties"][name] | meaning
    return schema
