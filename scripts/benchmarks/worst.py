"""The costliest legal inputs."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.parse import urlencode
from urllib.request import urlopen

import pandas as pd

from scripts.benchmarks.rig import PATIENCE, Rig, longest_wait, seconds
from scripts.harness import RECSTORE, Process, environment, free_port


def worst(events: pd.DataFrame) -> dict[str, float]:
    with Rig(events) as rig:
        rig.run("replay", rig.file)
        rig.start_worker()
        return _costly_requests(rig) | _many_at_once(rig) | _long_histories(rig)


def _costly_requests(rig: Rig) -> dict[str, float]:
    port, friends = free_port(), rig.loaded["user"].unique()[:500].tolist()
    command = [*RECSTORE, "serve", "--port", str(port)]

    def get(path: str) -> None:
        urlopen(f"http://127.0.0.1:{port}{path}").close()

    def sixteen_at_once() -> None:
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(get, [f"/recommendations?{urlencode({'friend': friends}, True)}"] * 16))

    with Process(command, rig.folder / "serve.log", env=environment(rig.server.url)) as server:
        server.await_log("http://")
        _, health = longest_wait(sixteen_at_once, partial(get, "/health"))
        took, cheap = longest_wait(sixteen_at_once, partial(get, "/recommendations?user=1"))
    return {"costly_reads_s": took, "health_beside_s": health, "cheap_read_beside_s": cheap}


def _many_at_once(rig: Rig) -> dict[str, float]:
    client, users = rig.client, rig.loaded["user"].unique()[:1000].tolist()

    def until_visible(events: list[dict[str, object]]) -> float:
        rig.settle()
        return seconds(lambda: client.wait(client.push_many(events), PATIENCE))

    for n in range(1000):
        rig.server.redis.xadd(client.stream.keys.events, {"user": f"nobody-{n}"})
    visits = [{"user": f"visitor-{user}", "item": 1} for user in users]
    merges = [{"op": "merge_user", "user": f"visitor-{user}", "into": user} for user in users]
    items = rig.loaded["item"].drop_duplicates().sample(frac=0.04, random_state=0).tolist()
    until_visible([*visits, *({"user": "u", "item": item, "type": "dislike"} for item in items)])
    figures = {
        "merges_beside_dead_letters_s": until_visible(merges),
        "delete_4_percent_of_items_s": until_visible(
            [{"op": "delete_item", "item": i} for i in items]
        ),
    }
    until_visible([{"user": "u", "item": "A", "type": f"t{n}"} for n in range(50_000)])
    return figures | {"event_beside_50000_types_s": until_visible([{"user": "u", "item": "A"}])}


def _long_histories(rig: Rig) -> dict[str, float]:
    users, client = [f"long-{n}" for n in range(1000)], rig.client
    pairs = pd.MultiIndex.from_product([users, range(2000)], names=["user", "item"])
    pairs.to_frame().assign(time=1_700_000_000).to_csv(file := rig.folder / "long.csv", index=False)
    rig.run("config", "set", "max_history=100")
    rig.run("replay", file)
    merges = [{"op": "merge_user", "user": user, "into": f"{user}-account"} for user in users]
    actions = {
        "friends": lambda: client.recommend(friends=users),
        "recommend_many": lambda: client.recommend_many(users),
        "merges": lambda: client.wait(client.push_many(merges), PATIENCE),
    }
    figures: dict[str, float] = {}
    for name, action in actions.items():
        took, stall = longest_wait(action, rig.server.redis.ping)
        figures |= {f"long_{name}_s": took, f"long_{name}_stall_s": stall}
    return figures
