"""The names under which other programs export each field."""

import re
from typing import NamedTuple, TypeAlias


class Field(NamedTuple):
    usual_names: frozenset[str]
    rarer_names: frozenset[str] = frozenset()
    """They count only where no column has a usual one."""
    is_required: bool = False


Fields: TypeAlias = dict[str, Field]


def plain(name: str) -> str:
    """Without case, punctuation, or the type that RecBole appends."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", name.casefold())


def _names(whole: str, with_id: str = "") -> frozenset[str]:
    endings = ("", "id", "no", "number", "code", "key")
    return frozenset(whole.split()) | {stem + end for stem in with_id.split() for end in endings}


_ITEM_NAMES = _names(
    "items products sku skuid stockcode asin isbn",
    "item product movie film article book track song artist video game content listing",
)
ANONYMOUS = _names("anonymousid userpseudoid")
QUANTITY = _names("quantity qty units lineitemquantity quantityordered orderquantity")

EVENT_FIELDS = {
    "user": Field(
        _names(
            "users uid username",
            "user customer cust client visitor member account reviewer shopper buyer listener",
        ),
        ANONYMOUS,
        is_required=True,
    ),
    "item": Field(
        _ITEM_NAMES,
        _names("businessid itemsid itemssku lineitemsku lineitemssku lineitemsproductid"),
        is_required=True,
    ),
    "type": Field(
        _names(
            "type event eventtype eventname action actiontype interaction interactiontype "
            "behavior behaviour behaviortype behaviourtype feedbacktype"
        )
    ),
    # Never a price or a quantity: they say little about how much someone likes an item.
    "value": Field(
        _names("value eventvalue rating ratings bookrating stars score plays playcount")
    ),
    "time": Field(
        _names(
            "time timestamp ts date datetime eventtime eventdate eventtimestamp createdat "
            "occurredat ratedat invoicedate orderdate purchasedate unixtime"
        ),
        _names("unixreviewtime"),
    ),
    "op": Field(_names("op")),
    "place": Field(_names("recstoreplace")),
}

ITEM_FIELDS = {
    "item": Field(_ITEM_NAMES | {"id"}, _names("handle"), is_required=True),
    "title": Field(
        _names("title name productname itemname producttitle"), _names("description movietitle")
    ),
    "tags": Field(_names("tags tag genres genre category categories categorycode")),
    "hidden": Field(_names("hidden")),
    "published": Field(_names("published publishedat publishdate publicationdate")),
    "expires": Field(_names("expires expiresat")),
}

# A file is a tracker's if it has columns for the user, the type and the item. Of each field's
# alternatives the first that the file has is used, and of its columns the first that is filled.
# Segment's `properties.value` and GA4's `event_value_in_usd` are money.
_PRODUCTS = ("properties.products.{0},properties.{0}", "products.{0},{0}")
TRACKERS = {
    "Segment": {
        "user": ["userId,anonymousId"],
        "type": ["event,type"],
        "item": [
            *(paths.format(key) for key in ("product_id", "sku") for paths in _PRODUCTS),
            "properties.products.id",
        ],
        "time": ["timestamp,originalTimestamp,receivedAt"],
        "value": ["properties.rating", "rating"],
    },
    "GA4": {
        "user": ["user_id,user_pseudo_id"],
        "type": ["event_name"],
        "item": ["items.item_id", "item_id", "items.item_name"],
        "time": ["event_timestamp", "event_date"],
        "value": [],
    },
}
TRACKER_MARKS = {"Segment": ("anonymousid", "properties"), "GA4": ("userpseudoid", "itemsitemid")}
"""One of a file's columns must start so."""
