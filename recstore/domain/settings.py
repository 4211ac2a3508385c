"""The settings of a namespace. They live in Redis, so that all workers agree."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from enum import IntEnum
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from recstore.domain.events import MAX_VALUE, describe, parse_type
from recstore.domain.meanings import Meaning, Sense, folded, sense_of
from recstore.domain.stamps import NO_STAMP, stamp_of
from recstore.errors import InvalidInput

MAX_LIST = 500
MAX_HISTORY = 1_000_000
DEFAULT_BACKLOG = 1_000_000
_BY_TYPE = ("weights", "types")
_DEFAULT_WEIGHTS = {"wishlist": 2.0, "cart": 3.0, "purchase": 4.0, "dislike": -1.0}
_MOST_SENSES_KEPT = 10_000

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "cosine": {
        "value_scale": "linear",
        "plain_values": "amounts",
        "repeat_boost": 0.0,
        "support": 0.0,
        "norm_steps": 0,
        "tag_weight": 0.0,
        "damping": 0.0,
        "focus": 0.0,
        "recency": 0.0,
        "recency_half_life": 10.0,
        "popularity_boost": 0.25,
        "normalise": False,
        "next_share": 0.0,
        "trend": 0.0,
        "popular_share": 0.0,
        "return_weight": 0.0,
    },
}
"""How each differs from the defaults."""
_OUTSIDE_PRESETS = {*_BY_TYPE, "chosen", "rating_max", "plain_values", "max_history"}
_OUTSIDE_PRESETS |= {"retention_days", "max_backlog", "active_users"}


def canonical(key: str) -> str:
    """A setting's name as `Settings.flat` spells it."""
    table, dot, name = key.partition(".")
    if not dot or table not in _BY_TYPE:
        return key
    try:
        return f"{table}.{parse_type(name)}"
    except ValueError as error:
        raise InvalidInput(f"the type in {key!r} {error}") from None


def _is_none(value: Any) -> bool:
    return str(value).lower() in ("none", "null", "")


class Stage(IntEnum):
    """The model's stages, in the order that they are computed. Each builds on those before."""

    LIKES = 0
    NEIGHBOURS = 1
    SCORES = 2
    NONE = 3


_Weights = dict[str, Annotated[float, Field(ge=-MAX_VALUE, le=MAX_VALUE)]]


class Settings(BaseModel):
    """docs/settings.md explains each one. Each declares the first stage that it outdates."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    neighbours: Annotated[int, Stage.NEIGHBOURS, Field(ge=1, le=MAX_LIST)] = 30
    recommendations: Annotated[int, Stage.SCORES, Field(ge=1, le=MAX_LIST)] = 30
    weights: Annotated[_Weights, Stage.LIKES] = _DEFAULT_WEIGHTS
    types: Annotated[dict[str, Meaning], Stage.LIKES] = {}
    rating_max: Annotated[float, Stage.LIKES, Field(gt=0, le=MAX_VALUE)] = 5.0
    plain_values: Annotated[Literal["amounts", "ratings"], Stage.LIKES] = "amounts"
    value_scale: Annotated[Literal["log2", "linear", "log", "binary"], Stage.LIKES] = "log2"
    repeat_boost: Annotated[float, Stage.SCORES, Field(ge=0, le=10)] = 1.0
    dislike_below: Annotated[float, Stage.LIKES, Field(ge=0)] = 0.0
    scorer: Annotated[Literal["sum", "average", "users"], Stage.SCORES] = "sum"
    min_strength: Annotated[float, Stage.SCORES, Field(ge=0)] = 0.0

    support: Annotated[float, Stage.NEIGHBOURS, Field(ge=0, le=10_000)] = 20.0
    norm_steps: Annotated[int, Stage.NEIGHBOURS, Field(ge=0, le=1000)] = 8
    tag_weight: Annotated[float, Stage.NEIGHBOURS, Field(ge=0, le=100)] = 2.0
    min_common_users: Annotated[int, Stage.NEIGHBOURS, Field(ge=1, le=1_000_000)] = 1
    damping: Annotated[float, Stage.NEIGHBOURS, Field(ge=0, le=2)] = 0.4
    asymmetry: Annotated[float, Stage.NEIGHBOURS, Field(ge=0, le=1)] = 0.5
    focus: Annotated[float, Stage.SCORES, Field(ge=0, le=3)] = 2.0
    recency: Annotated[float, Stage.SCORES, Field(ge=0, le=3)] = 0.75

    next_share: Annotated[float, Stage.SCORES, Field(ge=0, le=0.95)] = 0.65
    next_window: Annotated[int, Stage.NEIGHBOURS, Field(ge=1, le=64)] = 8
    next_decay: Annotated[float, Stage.NEIGHBOURS, Field(ge=0, le=3)] = 0.6
    next_backward: Annotated[float, Stage.NEIGHBOURS, Field(ge=0, le=1)] = 0.35
    next_asymmetry: Annotated[float, Stage.NEIGHBOURS, Field(ge=0, le=1)] = 0.8
    next_focus: Annotated[float, Stage.SCORES, Field(ge=0, le=3)] = 1.5
    next_recency: Annotated[float, Stage.SCORES, Field(ge=0, le=3)] = 1.0

    recency_half_life: Annotated[float, Stage.SCORES, Field(ge=0)] = 0.0
    normalise: Annotated[bool, Stage.SCORES] = True
    popularity_boost: Annotated[float, Stage.SCORES, Field(ge=-2, le=2)] = 0.0
    second_round: Annotated[float, Stage.SCORES, Field(ge=-20, le=0.9)] = 0.0
    second_voters: Annotated[int, Stage.SCORES, Field(ge=1, le=MAX_LIST)] = 20
    return_weight: Annotated[float, Stage.SCORES, Field(ge=0, le=100)] = 2.5
    trend: Annotated[float, Stage.SCORES, Field(ge=0, le=2)] = 0.375
    popular_share: Annotated[float, Stage.SCORES, Field(ge=0, le=100)] = 0.75
    trend_window: Annotated[int, Stage.SCORES, Field(ge=1, le=1_000_000_000)] = 3000
    trend_span: Annotated[float, Stage.SCORES, Field(ge=0, le=1)] = 0.02

    popular_window: Annotated[int, Stage.NONE, Field(ge=1, le=1_000_000_000)] = 10_000
    max_history: Annotated[int, Stage.LIKES, Field(ge=1, le=MAX_HISTORY)] = 5000
    active_users: Annotated[int, Stage.NONE, Field(ge=1, le=1_000_000_000)] = 100_000
    retention_days: Annotated[float | None, Stage.NONE, Field(gt=0, le=100_000)] = None
    max_backlog: Annotated[int, Stage.NONE, Field(ge=1, le=1_000_000_000)] = DEFAULT_BACKLOG
    chosen: Annotated[tuple[str, ...], Stage.NONE] = ()
    """The names of those that someone has set, which `replay` then leaves alone."""

    @field_validator("tag_weight")
    @classmethod
    def _fits_a_float32(cls, weight: float) -> float:
        if 0 < weight < 0.001:
            raise ValueError("must be 0, or at least 0.001")
        return weight

    def outdates(self, old: "Settings") -> Stage:
        """The first stage to compute again when these settings replace the old ones."""
        changed = (name for name in _STAGES if getattr(self, name) != getattr(old, name))
        return min((_STAGES[name] for name in changed), default=Stage.NONE)

    def sense(self, event_type: str) -> Sense:
        if (sense := self._senses.get(event_type)) is None:
            taught, weights = self._folded_tables
            name = folded(event_type)
            weight = self.weights.get(event_type, weights.get(name))
            sense = sense_of(event_type, taught.get(name), weight)
            if len(self._senses) < _MOST_SENSES_KEPT:
                self._senses[event_type] = sense
        return sense

    @cached_property
    def _senses(self) -> dict[str, Sense]:
        return {}

    @cached_property
    def _folded_tables(self) -> tuple[dict[str, Meaning], dict[str, float]]:
        taught = {folded(name): meaning for name, meaning in self.types.items()}
        return taught, {folded(name): self.weights[name] for name in sorted(self.weights)}

    def floor(self, now: int) -> int:
        """The oldest stamp that the retention keeps at that time."""
        if not self.retention_days:
            return NO_STAMP
        return stamp_of(now - round(self.retention_days * 86_400_000))

    def newly_expired(self, old: "Settings", now: int) -> tuple[int, int] | None:
        """From which stamp to before which other these settings alone drop records."""
        since, before = max(old.floor(now), NO_STAMP + 1), self.floor(now)
        return (since, before) if since < before else None

    def refuse_to_drop(self, records: int) -> None:
        if records:
            raise InvalidInput(
                f"retention_days={self.retention_days:g} would drop {records:,} "
                f"record{'s' * (records > 1)} for good, so nothing was changed; to go ahead, "
                "add --yes, or in Python confirm=True"
            )

    def flat(self) -> dict[str, Any]:
        """Every setting under the name that `updated` takes."""
        values = self.model_dump(exclude={*_BY_TYPE, "chosen"})
        for table in _BY_TYPE:
            values |= {f"{table}.{name}": value for name, value in getattr(self, table).items()}
        return values

    def updated(self, changes: Mapping[str, Any], preset: str | None = None) -> Self:
        """The preset, and then the changes. `none` unsets a weight, a type or the retention."""
        values = self.model_dump()
        if preset is not None:
            if preset not in PRESETS:
                raise InvalidInput(f"there is no preset {preset!r}; use {' or '.join(PRESETS)}")
            values = {name: values[name] for name in _OUTSIDE_PRESETS}
            values["chosen"] = [name for name in self.chosen if name == "rating_max"]
            values = Settings().model_dump() | values
            changes = PRESETS[preset] | dict(changes)
        # Types go first, since one takes away a built-in weight that would overrule it.
        for key, value in sorted(changes.items(), key=lambda pair: pair[0].startswith("weights.")):
            table, dot, name = canonical(key).partition(".")
            if dot and table in _BY_TYPE:
                _set_for_type(values, table, name, value)
            elif key in values and key not in (*_BY_TYPE, "chosen"):
                values[key] = None if _is_none(value) else value
                values["chosen"] = sorted({*values["chosen"], key})
            else:
                close = get_close_matches(key, self.flat(), n=1)
                remedy = f"did you mean {close[0]}?" if close else "`recstore config` lists them"
                raise InvalidInput(f"there is no setting {key!r}; {remedy}")
        try:
            return self.model_validate(values)
        except ValidationError as error:
            raise InvalidInput(describe(error.errors())) from None


def _set_for_type(values: dict[str, Any], table: str, name: str, value: Any) -> None:
    def is_same(other: str) -> bool:
        return folded(other) == folded(name)

    values[table] = {other: held for other, held in values[table].items() if not is_same(other)}
    if _is_none(value):
        return
    if table == "types":
        value = re.sub(r"[\s_]", "-", str(value).strip().lower())
        for other in filter(is_same, _DEFAULT_WEIGHTS):
            if values["weights"].get(other) == _DEFAULT_WEIGHTS[other]:
                del values["weights"][other]
    values[table][name] = value


# A setting that declares no stage fails here, on import.
_STAGES = {
    name: next(mark for mark in field.metadata if isinstance(mark, Stage))
    for name, field in Settings.model_fields.items()
}
