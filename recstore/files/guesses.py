"""Times and ratings under names that are not known, so that neither is lost without a word."""

import re
from collections.abc import Callable

from recstore.domain.ratings import look_like_ratings
from recstore.errors import UnreadableFile
from recstore.files.cells import first_filled, number_of
from recstore.files.columns import Chosen, label, several, unused
from recstore.files.names import QUANTITY, plain
from recstore.files.nested import Column
from recstore.files.profiles import Profile, profiles
from recstore.files.table import Loaded, Table

_MOST_COLUMNS = 200
_ID = re.compile(r"((?<!pa)id|no|number|code|key|sku|phone|mobile|upc|ean|isbn|order)$")
_OF_USER_OR_ITEM = re.compile(r"birth|^dob|signup|regist|joined|release|publish|expir")
_WHEN = re.compile(r"dat(e|um|\b)|when|day\b|[_ ](at|on|dt)$", re.IGNORECASE)
_OPINION = re.compile(r"(?<!ope)rating|stars|^overall$|^grade$|(review|user)score")
_OF_MANY = re.compile(r"avg|average|mean|count$|^num|total")


def guessed_columns(table: Table, chosen: Chosen, note: Callable[[str], None]) -> Chosen:
    array = max((column.array for column in chosen["item"]), key=len)
    free = [c for c in unused(table.columns, chosen) if c.lies_along(array)][:_MOST_COLUMNS]
    if not free or chosen.keys() >= {"time", "value"}:
        return {}
    sample, guessed = table.sample([*free, *chosen["item"]]), Chosen()
    sample = sample.becomes(f"FROM {sample.rows()} WHERE {first_filled(chosen['item'])} NOT NULL")
    read_as = dict(zip(free, profiles(sample, free), strict=True))
    if "time" not in chosen:
        found = [column for column in free if _holds_times(column, read_as[column])]
        is_sure = len(found) != 1 or not _OF_USER_OR_ITEM.search(plain(found[0].name))
        guessed |= _one("time", "times", found, is_sure, table, note)
    if "value" not in chosen:
        numbers = [column for column in free if read_as[column].are(read_as[column].numbers)]
        numbers = [column for column in numbers if not _ID.search(plain(column.name))]
        named = [column for column in numbers if is_named_as_rating(column)]
        found = named or [column for column in numbers if _has_ratings(sample, column)]
        guessed |= _one("value", "ratings", found, bool(named), table, note)
    return guessed


def _one(
    field: str,
    what: str,
    found: list[Column],
    is_sure: bool,
    table: Table,
    note: Callable[[str], None],
) -> Chosen:
    if not is_sure:
        for column in found:
            flag = f"--{field} {table.columns.index(column) + 1}"
            note(f"{label(column)} reads as {what}, but is not used unless you give {flag}")
        return {}
    if len(found) > 1:
        raise UnreadableFile(f"{several(field, found, table.columns)} or --{field} none")
    for column in found:
        note(f"{label(column)} reads as {what}, and is used; if it is not, give --{field} none")
    return {field: found} if found else {}


def _holds_times(column: Column, profile: Profile) -> bool:
    """Numbers may be anything, and small ones count only if their name speaks for them."""
    name = plain(column.name)
    if profile.dates:
        return profile.are(profile.dates + profile.recent_numbers) and not name.endswith("version")
    if _ID.search(name) or profile.codes:
        return False
    is_day = profile.are(profile.day_numbers) and bool(_WHEN.search(column.name))
    return is_day or profile.are(profile.recent_numbers)


def is_named_as_rating(column: Column) -> bool:
    name = plain(column.name)
    return bool(_OPINION.search(name)) and not _OF_MANY.search(name)


def _has_ratings(sample: Loaded, column: Column) -> bool:
    counts = (
        f"SELECT {number_of(column.key, '.')} AS value, count(*) FROM {sample.stored} GROUP BY 1"
    )
    values = dict(sample.space.rows(f"FROM ({counts}) WHERE isfinite(value)"))
    return plain(column.name) not in QUANTITY and look_like_ratings(values, "unnamed")
