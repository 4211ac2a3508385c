"""A synthetic shop. Each aisle lists products and prices, in the order that people need them."""

import random
from collections.abc import Iterator
from typing import Any

_AISLES = {
    "coffee": "Burr grinder 89, Pour-over kettle 49, Paper filters 6, Coffee scale 35, "
    "Espresso beans 14, Moka pot 29, Milk frother 19, Stoneware mug 12, French press 32",
    "camping": "Two-person tent 219, Down sleeping bag 169, Sleeping mat 59, Camp stove 45, "
    "Enamel cook set 38, Water filter 34, Head torch 27, Dry bag 18, Folding chair 42",
    "cycling": "Road helmet 79, Bike lights 36, Folding lock 54, Floor pump 39, Repair kit 15, "
    "Chain oil 8, Saddle bag 24, Padded gloves 22, Rain jacket 95",
    "baking": "Dutch oven 119, Proofing basket 17, Bread flour 5, Dough scraper 7, "
    "Oven thermometer 11, Cooling rack 13, Loaf tin 16, Rolling pin 21, Stand mixer 299",
    "garden": "Terracotta pots 23, Potting soil 9, Tomato seeds 3, Hand trowel 12, "
    "Watering can 26, Garden twine 4, Pruning shears 31, Kneeling pad 14, Bird feeder 19",
    "music": "Turntable 249, Phono preamp 69, Bookshelf speakers 189, Speaker cable 15, "
    "Record brush 13, Inner sleeves 10, Record crate 44, Cork slipmat 17, Studio headphones 129",
}
_COLOURS = {"coffee-8": ("white", "blue", "moss"), "camping-2": ("red", "navy")}
_CLICK_RATES = {"home": 0.05, "product page": 0.11, "cart": 0.03}
_SHOPPERS, _CLICK_DAYS, _DAY = 800, 14, 86_400

_PRODUCTS = {
    f"{aisle}-{number}": entry.rpartition(" ")[::2]
    for aisle, entries in _AISLES.items()
    for number, entry in enumerate(entries.split(", "), 1)
}
SHOPPER, PURCHASE = "shopper-0", "camping-1"
PURCHASE_TITLE = _PRODUCTS[PURCHASE][0]

_Events = Iterator[dict[str, Any]]


def events(now: int) -> _Events:
    """Of the 90 days before that second. The widgets' events come last."""
    rng = random.Random(0)
    yield from _catalogue(now, rng)
    for number, kind in ((1, "purchase"), (2, "cart"), (4, "view")):
        yield {
            "user": SHOPPER,
            "item": f"coffee-{number}",
            "type": kind,
            "time": now - 600 // number,
        }
    for shopper in range(1, _SHOPPERS):
        for _ in range(rng.randint(1, 4)):
            aisle = _aisle_of(shopper, rng)
            yield from _visit(f"shopper-{shopper}", aisle, now - rng.randint(3600, 90 * _DAY), rng)
    yield from _widgets(now, rng)


def _catalogue(now: int, rng: random.Random) -> _Events:
    def listed(item: str, title: str, days_ago: int, **attrs: Any) -> dict[str, Any]:
        details = {"title": title, "tags": item.partition("-")[0], "attrs": attrs}
        return {"op": "set_item", "item": item, "published": now - days_ago * _DAY, **details}

    for product, (title, price) in _PRODUCTS.items():
        attrs, days_ago = {"price": int(price), "product": product}, rng.randint(91, 400)
        if product not in _COLOURS:
            yield listed(product, title, days_ago, **attrs)
        for colour in _COLOURS.get(product, ()):
            yield listed(
                f"{product}-{colour}", f"{title}, {colour}", days_ago, colour=colour, **attrs
            )
    # Nobody has seen it yet, so only its tag can bring it into a list.
    yield listed("coffee-new", "Cold brew jar", 1, price=24, product="coffee-new")


def _visit(user: str, aisle: str, time: int, rng: random.Random) -> _Events:
    """Some steps along an aisle, and perhaps an order."""
    number, cart = min(rng.randint(1, 8), rng.randint(1, 8)), []
    for _ in range(rng.randint(2, 5)):
        if (product := f"{aisle}-{number}") not in _PRODUCTS:
            break
        item, time = _variant(product, rng), time + rng.randint(20, 200)
        # The last is a type that recstore does not know.
        (kind,) = rng.choices(("view", "wishlist", "cart", "price_alert"), (40, 4, 12, 1))
        yield {"user": user, "item": item, "type": kind, "time": time}
        cart += [item] * (kind == "cart")
        number += rng.choices((0, 1, 2), (4 * (product in _COLOURS), 4, 1))[0]
    for item in cart if rng.random() < 0.7 else ():
        yield {"user": user, "item": item, "type": "purchase", "time": time + 300}


def _widgets(now: int, rng: random.Random) -> _Events:
    for via, rate in _CLICK_RATES.items():
        for _ in range(200 * _CLICK_DAYS):
            shopper = rng.randrange(1, _SHOPPERS)
            shown = {
                "user": f"shopper-{shopper}",
                "item": _variant(f"{_aisle_of(shopper, rng)}-{rng.randint(1, 9)}", rng),
                "time": now - rng.randint(600, _CLICK_DAYS * _DAY),
                "via": via,
            }
            (depth,) = rng.choices((1, 2, 3), (1 - rate, 0.85 * rate, 0.15 * rate))
            yield from (
                shown | {"type": kind} for kind in ("impression", "view", "purchase")[:depth]
            )


def _aisle_of(shopper: int, rng: random.Random) -> str:
    """Mostly their favourite."""
    return list(_AISLES)[
        shopper % len(_AISLES) if rng.random() < 0.9 else rng.randrange(len(_AISLES))
    ]


def _variant(product: str, rng: random.Random) -> str:
    return f"{product}-{rng.choice(_COLOURS[product])}" if product in _COLOURS else product
