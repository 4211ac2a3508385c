"""What an event may hold. The client and the worker validate with the same model."""

import math
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime
from decimal import Decimal
from numbers import Integral, Real
from typing import Annotated, Any, Literal, Self, TypeAlias
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, ValidationError, model_validator
from pydantic_core import from_json

from recstore.errors import InvalidInput

MAX_ID_BYTES = 256
MAX_TYPE_BYTES = 64
MAX_TITLE_BYTES = 4096
MAX_TAGS = 256
MAX_ATTRIBUTES = 100
MAX_NAME_BYTES = 64
"""Of an attribute, or of a `via` label."""
MAX_VALUE = 1e6
MAX_AHEAD_MS = 86_400_000
CLOCK_SKEW_MS = 1000
"""A time no further ahead than this is kept, so that a retry is known as the same event."""
MILLISECONDS_FROM = 1e11
EARLIEST_SECONDS = -62_135_596_800  # the year 1
DEFAULT_TYPE = "view"
RATING_TYPE = "rating"
CLEARED = " "
"""Clears a detail, since an empty field means that it is not given."""
DETAILS = ("title", "tags", "hidden", "attrs", "published", "expires")
ALIASES = {"event_type": "type", "timestamp": "time", "rating": "value"}

Id: TypeAlias = str | int | UUID
Attribute: TypeAlias = bool | int | float | str
Time: TypeAlias = float | str | date
Op: TypeAlias = Literal["add", "remove", "forget_user", "delete_item", "set_item", "merge_user"]

_TEXT = (str, bytes)
_EXACT_IN_A_FLOAT = 2**53
_NUMBERS: Any = (float, int, Real)  # the abstract class is slow to check, so it goes last
REQUIRED: dict[Op, tuple[str, ...]] = {
    "add": ("user", "item"),
    "remove": ("user", "item"),
    "forget_user": ("user",),
    "delete_item": ("item",),
    "set_item": ("item",),
    "merge_user": ("user", "into"),
}


def _text(raw: object, limit: int) -> str:
    try:
        if isinstance(raw, bytes):
            raw = raw.decode()
        if not isinstance(raw, str):
            raise ValueError(f"must be text, not {type(raw).__name__}")
        size = len(raw.encode())
    except UnicodeError:
        raise ValueError("is not valid UTF-8") from None
    if not 0 < size <= limit:
        raise ValueError(f"must be 1 to {limit} bytes long, not {size}")
    return str(raw)


def parse_id(raw: object) -> str:
    if type(raw) is str and raw.isascii() and 0 < len(raw) <= MAX_ID_BYTES:
        return raw
    if type(raw) is int or (isinstance(raw, Integral | UUID) and not isinstance(raw, bool)):
        raw = str(raw)
    return _text(raw, MAX_ID_BYTES)


def parse_type(raw: object) -> str:
    return _text(_text(raw, MAX_TYPE_BYTES).strip().lower(), MAX_TYPE_BYTES)


def parse_time(raw: Any) -> float:
    """Unix seconds, rounded to a millisecond."""
    if isinstance(raw, _TEXT):
        text = _text(raw, 64).strip()
        try:
            raw = float(text)
        except ValueError:
            try:
                raw = datetime.fromisoformat(text)
            except ValueError:
                raise ValueError("must be Unix seconds, milliseconds or ISO 8601") from None
    if isinstance(raw, _NUMBERS) and type(raw) is not bool:
        if abs(raw) > 1e18:  # too large for the arithmetic below
            raise ValueError("is more than a day ahead" if raw > 0 else "is not a valid moment")
        seconds = float(raw) / 1000 if raw >= MILLISECONDS_FROM else float(raw)
    elif isinstance(raw, datetime):
        seconds = (raw if raw.tzinfo else raw.replace(tzinfo=UTC)).timestamp()
    elif isinstance(raw, date):
        seconds = datetime(raw.year, raw.month, raw.day, tzinfo=UTC).timestamp()
    else:
        raise ValueError(f"must be a number, text or a datetime, not {type(raw).__name__}")
    if math.isnan(seconds) or seconds < EARLIEST_SECONDS:
        raise ValueError("is not a valid moment")
    if seconds >= MILLISECONDS_FROM:
        raise ValueError("is more than a day ahead")
    return round(seconds * 1000) / 1000


def parse_tags(raw: Any) -> list[str]:
    if isinstance(raw, _TEXT):
        raw = _text(raw, MAX_TAGS * MAX_ID_BYTES).split(",")
    if not isinstance(raw, Iterable) or isinstance(raw, dict):
        raise ValueError("must be a list or comma-separated text")
    tags = {parse_id(tag).strip() for tag in raw if tag != ""} - {""}
    if len(tags) > MAX_TAGS:
        raise ValueError(f"must be at most {MAX_TAGS}, not {len(tags)}")
    if any("," in tag for tag in tags):
        raise ValueError("must not contain commas")
    return sorted(tags)


def parse_name(raw: object) -> str:
    if (name := _text(raw, MAX_NAME_BYTES)) in ("tags", "published", "expires"):
        raise ValueError(f"cannot be {name!r}, which is not an attribute")
    return name


def parse_attribute(raw: Any) -> Attribute | None:
    """Empty text is None."""
    if hasattr(raw, "dtype") and not raw.shape:
        raw = raw.item()
    if raw is None or type(raw) is bool:
        return raw
    if isinstance(raw, str | UUID):
        return parse_id(raw) if raw else None
    if not isinstance(raw, _NUMBERS) and type(raw) is not Decimal:
        raise ValueError(f"must be a number, text or a boolean, not {type(raw).__name__}")
    if raw != raw:
        raise ValueError("must be a finite number; for a missing value, give None")
    if abs(raw) > _EXACT_IN_A_FLOAT:
        raise ValueError("must be a finite number up to 2**53; give a longer one as text")
    return int(raw) if isinstance(raw, Integral) else float(raw)


def _parse_attributes(raw: Any) -> dict[str, Attribute | None]:
    try:
        given = from_json(raw) if isinstance(raw, _TEXT) else raw
    except (ValueError, TypeError):
        given = None
    if not isinstance(given, Mapping):
        raise ValueError('must map names to values, such as {"price": 9.5}')
    if len(given) > MAX_ATTRIBUTES:
        raise ValueError(f"must be at most {MAX_ATTRIBUTES}, not {len(given)}")
    attributes = {}
    for raw_name, value in given.items():
        subject = "has a name that"
        try:
            subject = repr(name := parse_name(raw_name))
            attributes[name] = parse_attribute(value)
        except ValueError as error:
            raise ValueError(f"{subject} {error}") from None
    return attributes


def _parse_schedule(raw: Any) -> float | str:
    return CLEARED if isinstance(raw, str) and raw == CLEARED else parse_time(raw)


def _parse_label(raw: object) -> str:
    return _text(raw, MAX_NAME_BYTES)


def _parse_title(raw: object) -> str:
    return _text(raw, MAX_TITLE_BYTES)


_Id = Annotated[str, PlainValidator(parse_id, json_schema_input_type=str | int)]
_Type = Annotated[str, PlainValidator(parse_type, json_schema_input_type=str)]
_Time = Annotated[float, PlainValidator(parse_time, json_schema_input_type=float | str)]
_Title = Annotated[str, PlainValidator(_parse_title, json_schema_input_type=str)]
_Tags = Annotated[list[str], PlainValidator(parse_tags, json_schema_input_type=list[str] | str)]
_Attributes = Annotated[
    dict[str, Any],
    PlainValidator(_parse_attributes, json_schema_input_type=dict[str, Attribute | None] | str),
]
_Schedule = Annotated[Any, PlainValidator(_parse_schedule, json_schema_input_type=float | str)]
_Label = Annotated[str, PlainValidator(_parse_label, json_schema_input_type=str)]
_Value = Annotated[float, Field(ge=-MAX_VALUE, le=MAX_VALUE, allow_inf_nan=False)]


class Event(BaseModel):
    """One interaction, removal or change of an item's details."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    op: Op = "add"
    user: _Id | None = None
    item: _Id | None = None
    type: _Type | None = None
    value: _Value | None = None
    time: _Time | None = None
    via: _Label | None = None
    into: _Id | None = None
    title: _Title | None = None
    tags: _Tags | None = None
    hidden: bool | None = None
    attrs: _Attributes | None = None
    published: _Schedule | None = None
    expires: _Schedule | None = None

    @model_validator(mode="before")
    @classmethod
    def _keep_given_fields(cls, fields: Any) -> Any:
        """Empty fields take their default, and those of other ops are ignored."""
        if not isinstance(fields, dict):
            return fields
        op = fields.get("op")
        known = _FIELDS.get(op, _ADD_FIELDS) if isinstance(op, str) else _ADD_FIELDS
        given = {
            name: value
            for name, value in fields.items()
            if value is not None and (not isinstance(value, str) or value)
        }
        if not known.issuperset(given):
            _resolve_aliases(given, known)
            return {name: value for name, value in given.items() if name in known}
        return given

    @model_validator(mode="after")
    def _check_required(self) -> Self:
        for name in REQUIRED[self.op]:
            if getattr(self, name) is None:
                raise ValueError(f"{name} is missing or empty")
        if self.op == "merge_user" and self.user == self.into:
            raise ValueError("a user cannot be merged into itself")
        if self.op == "set_item" and all(getattr(self, name) is None for name in DETAILS):
            raise ValueError(f"set_item needs one of {', '.join(DETAILS)}")
        return self

    def given_time(self, queued: int) -> int | None:
        """In milliseconds. None if the event takes its time from the queue."""
        if self.time is None:
            return None
        time = round(self.time * 1000)
        if time > queued + MAX_AHEAD_MS:
            raise InvalidInput("time is more than a day ahead")
        return None if time > queued + CLOCK_SKEW_MS else time


_ADD_FIELDS = frozenset({"op", "user", "item", "type", "value", "time", "via"})
_FIELDS = {
    "remove": _ADD_FIELDS - {"value", "via"},
    "forget_user": frozenset({"op", "user", "time"}),
    "delete_item": frozenset({"op", "item", "time"}),
    "set_item": frozenset({"op", "item", "time", *DETAILS}),
    "merge_user": frozenset({"op", "user", "into"}),
}


def _resolve_aliases(given: dict[str, Any], known: frozenset[str]) -> None:
    is_rating = "rating" in given and "value" in known and "value" not in given
    for alias, name in ALIASES.items():
        if alias in given:
            given.setdefault(name, given[alias])
    if is_rating:
        given.setdefault("type", RATING_TYPE)


def parse_event(fields: object) -> Event:
    try:
        return Event.model_validate(fields)
    except ValidationError as error:
        raise InvalidInput(describe(error.errors())) from None


def checked_id(name: str, raw: object) -> str:
    try:
        return parse_id(raw)
    except ValueError as error:
        raise InvalidInput(f"{name} {error}") from None


def describe(problems: Iterable[Mapping[str, Any]]) -> str:
    """The causes in one line, without the input, which may be huge or private."""
    causes = []
    for problem in problems:
        field = ".".join(str(part) for part in problem["loc"])
        cause = problem["msg"].removeprefix("Value error, ").replace("Input should", "must")
        causes.append(f"{field} {cause}".strip())
    return "; ".join(causes)
