"""A synthetic shop. Its events have fixed times, so loading it again changes nothing."""

import random
from collections.abc import Iterator
from typing import Any

_AISLES = {
    "coffee": "Burr grinder, Pour-over kettle, French press, Moka pot, Espresso beans, "
    "Paper filters, Milk frother, Coffee scale, Stoneware mug, Cold brew jar",
    "camping": "Two-person tent, Down sleeping bag, Sleeping mat, Camp stove, Head torch, "
    "Water filter, Folding chair, Trekking poles, Dry bag, Enamel cook set",
    "cycling": "Road helmet, Bike lights, Floor pump, Chain oil, Saddle bag, "
    "Padded gloves, Folding lock, Repair kit, Bottle cage, Rain jacket",
    "baking": "Dutch oven, Proofing basket, Bread flour, Dough scraper, Rolling pin, "
    "Loaf tin, Cooling rack, Stand mixer, Pastry brush, Oven thermometer",
    "garden": "Pruning shears, Watering can, Tomato seeds, Potting soil, Hand trowel, "
    "Terracotta pots, Garden twine, Kneeling pad, Bird feeder, Herb planter",
    "music": "Turntable, Bookshelf speakers, Record brush, Studio headphones, Phono preamp, "
    "Record crate, Spare stylus, Speaker cable, Cork slipmat, Inner sleeves",
}
_SHOPPERS = 800
_START = 1_735_689_600  # 2025-01-01
_SECONDS = 90 * 86_400

TITLES = {
    f"{aisle}-{number}": title
    for aisle, titles in _AISLES.items()
    for number, title in enumerate(titles.split(", "), 1)
}
SHOPPER, PURCHASE = "shopper-0", "camping-1"


def events() -> Iterator[dict[str, Any]]:
    for item, title in TITLES.items():
        aisle = item.partition("-")[0]
        yield {"op": "set_item", "item": item, "title": title, "tags": aisle, "time": _START}
    for number in (1, 2, 5):
        yield {"user": SHOPPER, "item": f"coffee-{number}", "time": _START + number}
    rng = random.Random(0)
    for shopper in range(1, _SHOPPERS):
        interests = rng.sample(list(_AISLES), 3)
        for _ in range(rng.randint(3, 14)):
            (aisle,) = rng.choices(interests, (12, 3, 1))
            yield {
                "user": f"shopper-{shopper}",
                "item": f"{aisle}-{min(rng.randint(1, 10), rng.randint(1, 14))}",
                "type": rng.choices(("view", "wishlist", "cart", "purchase"), (10, 1, 2, 2))[0],
                "time": _START + rng.randrange(_SECONDS),
            }
