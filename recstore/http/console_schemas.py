"""The shapes of `console_routes`."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from recstore.client.query import MAX_IDS
from recstore.domain.meanings import Meaning
from recstore.http.schemas import FROM_JSON, CountQuery, Id, NoQuery, Titled

_MOST_CHANGES, _LONGEST_SEARCH = 200, 200
_Complete = Field(description="False if the catalogue was too large to read through in time.")
_Names = Annotated[list[Id], Field(default_factory=list, max_length=MAX_IDS)]


class RecentUser(BaseModel):
    user: str
    time: float | None = Field(description="Of their latest record, in Unix seconds.")


class RecentUsers(BaseModel):
    results: list[RecentUser]


class SearchQuery(CountQuery):
    text: str = Field(min_length=1, max_length=_LONGEST_SEARCH)


class Match(Titled):
    hidden: bool


class Matches(BaseModel):
    results: list[Match]
    total: int
    complete: bool = _Complete


class NamesQuery(NoQuery):
    item: _Names
    tag: _Names
    attribute: _Names


class UnknownName(BaseModel):
    kind: Literal["item", "tag", "attribute"]
    name: str
    nearest: str | None = None


class UnknownNames(BaseModel):
    unknown: list[UnknownName]
    complete: bool = _Complete


class WaitQuery(NoQuery):
    receipt: str
    timeout: float = Field(default=30, ge=0, le=30, description="In seconds.")


class Fate(BaseModel):
    fate: Literal["visible", "queued", "lost", "refused"]
    reason: str | None = None


class AllSettings(BaseModel):
    settings: dict[str, Any]
    defaults: dict[str, Any]
    presets: list[str]
    meanings: list[Meaning]


class Change(NoQuery):
    changes: Annotated[dict[str, Any], Field(max_length=_MOST_CHANGES), FROM_JSON] = Field(
        default_factory=dict, description='JSON, such as {"neighbours": 50}.'
    )
    preset: str | None = Field(default=None, description="Applied before the changes.")


class ConfirmedChange(Change):
    confirm: bool = Field(default=False, description="Even if it drops records.")


class Difference(BaseModel):
    name: str
    old: Any
    new: Any


class Preview(BaseModel):
    settings: list[Difference]
    types: list[Difference] = Field(description="Stored types that would be read otherwise.")
    recomputes: Literal["likes", "neighbours", "scores"] | None = Field(
        description="The model's first stage to be computed again."
    )
    drops: int = Field(description="Records that would be lost for good.")


class Queued(BaseModel):
    receipt: str
