"""The time of every other feature, to compare between a small store and a large one."""

import statistics
from functools import partial
from itertools import cycle

import pandas as pd

from recstore.domain.settings import PRESETS
from scripts.benchmarks.rig import PATIENCE, Rig, longest_wait, median_seconds, seconds

TUNED = {
    "neighbours": 100,
    "support": 10,
    "asymmetry": 0.7,
    "focus": 1.75,
    "popularity_boost": 0.15,
}
TUNED |= {"second_round": -12, "second_voters": 500, "popular_share": 0.25}


def features(events: pd.DataFrame) -> dict[str, float]:
    with Rig(events) as rig:
        rig.run("replay", rig.file)
        rig.start_worker()
        return _reads(rig) | _writes(rig)


def scorers(events: pd.DataFrame) -> dict[str, float]:
    """Live speed under each scorer, and under the settings that `tune` picks for Gowalla."""
    figures = {}
    with Rig(events) as rig:
        rig.run("replay", rig.file)
        rig.start_worker()
        defaults = rig.client.settings().flat()
        choices = {"sum": {}, "cosine": PRESETS["cosine"], "tuned": TUNED} | {
            name: {"scorer": name} for name in ("average", "users")
        }
        for name, changes in choices.items():
            receipt = rig.client.configure(defaults | changes)
            figures[f"{name}_configure_s"] = _until_visible(rig, receipt)
            rig.settle()
            figures[f"{name}_wave_1_s"] = statistics.median(
                rig.visible_after(rig.take(1)) for _ in range(100)
            )
            rig.settle()
            figures[f"{name}_wave_100_s"] = statistics.mean(
                rig.visible_after(rig.take(100)) for _ in range(10)
            )
            if len(events) < 2_000_000:
                rig.run("verify")
    return figures


def stalls(events: pd.DataFrame) -> dict[str, float]:
    """The longest wait of another client that pings Redis, during the heaviest writes."""
    with Rig(events) as rig:
        top, bot = rig.loaded["item"].value_counts().index[0], rig.folder / "bot.csv"
        pd.DataFrame({"user": "bot", "item": range(200_000)}).to_csv(bot, index=False)
        steps = {
            "backfill": ("replay", rig.file),
            "rate_top_item": ("push", "someone", top, "--value", 100),
            "delete_top_item": ("delete-item", top),
            "rebuild": ("rebuild",),
            "backfill_bot": ("replay", bot),
            "bot_event": ("push", "bot", "another"),
            "verify": ("verify",),
        }
        rig.start_worker()
        figures: dict[str, float] = {}
        for name, words in steps.items():
            took, longest = longest_wait(partial(rig.run, *words), rig.server.redis.ping)
            figures |= {f"{name}_s": took, f"{name}_stall_s": longest}
    return figures


def _until_visible(rig: Rig, receipt: str) -> float:
    return seconds(lambda: rig.client.wait(receipt, PATIENCE))


def _reads(rig: Rig) -> dict[str, float]:
    client, sample = (
        rig.client,
        rig.loaded.drop_duplicates("user").sample(500, replace=True, random_state=0),
    )
    users, items = cycle(sample["user"].tolist()), cycle(sample["item"].tolist())
    ranking = rig.loaded["item"].value_counts().index
    client.push_many({"op": "set_item", "item": item, "tags": "rare"} for item in ranking[-20:])
    rig.settle()
    reads = {
        "unknown_user_s": lambda: client.recommend("stranger"),
        "exclude_s": lambda: client.recommend(next(users), exclude=[next(items)]),
        "rare_tag_s": lambda: client.recommend(next(users), tags=["rare"]),
        "n_500_s": lambda: client.recommend(next(users), 500),
        "basket_s": lambda: client.recommend(items=[next(items) for _ in range(3)]),
        "explain_s": lambda: client.explain(next(users), next(items)),
    }
    figures = {name: median_seconds(read, 100) for name, read in reads.items()}
    return figures | {
        "recommend_many_500_s": seconds(lambda: client.recommend_many(sample["user"]))
    }


def _writes(rig: Rig) -> dict[str, float]:
    client, top = rig.client, rig.loaded["item"].value_counts().index[0]
    pairs = iter(rig.loaded.sample(100, random_state=0)[["user", "item"]].to_numpy().tolist())
    writes = {
        "remove_s": (lambda: client.remove(*next(pairs)), 21),
        "forget_user_s": (lambda: client.forget_user(next(pairs)[0]), 21),
        "merge_user_s": (lambda: client.merge_user(next(pairs)[0], "account"), 5),
        "set_title_s": (lambda: client.set_item(next(pairs)[1], title="A title"), 11),
        "hide_top_item_s": (lambda: client.set_item(top, hidden=True), 1),
        "show_top_item_s": (lambda: client.set_item(top, hidden=False), 1),
        "delete_top_item_s": (lambda: client.delete_item(top), 1),
    }
    figures = {}
    for name, (write, times) in writes.items():
        rig.settle()
        figures[name] = median_seconds(lambda write=write: client.wait(write(), PATIENCE), times)  # type: ignore[misc]
    return figures
