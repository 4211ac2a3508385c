"""Recall and NDCG of the lists that Redis serves, beside peers. Nothing is chosen on test data."""

import json
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from recstore import Client, Settings
from scripts.benchmarks import protocols
from scripts.benchmarks.protocols import Question, Stage
from scripts.benchmarks.quality_peers import (
    FAMILIES,
    WINDOWS,
    live_popular_lists,
    peer_lists,
    popular_lists,
)
from scripts.harness import RECSTORE, Server, Worker, environment

_LENGTHS = {"last": 10, "online": 10, "visits": 20, "test file": 20, "frozen": 20}
_ROUNDS = 50


def quality(folder: Path, case: str) -> dict[str, Any]:
    name, protocol = case.split(", ")
    n, repeats = _LENGTHS[protocol], protocol == "visits"
    train, test = protocols.train_and_test(folder, name, protocol)
    stages = protocols.stages_of(train, test, protocol)

    def scores(lists: Iterable[list[str]], of: list[Stage] = stages) -> tuple[float, ...]:
        return protocols.scores_of(of, list(lists), n)

    results = {
        "popular": max(
            scores(
                live_popular_lists(train, test, window, n)
                if protocol == "online"
                else popular_lists(stages, window, n, repeats)
            )
            for window in WINDOWS
        )
    }
    validation = protocols.stages_of(*protocols.divided(train, protocol), protocol)
    for family, makers in FAMILIES.items():
        best = max(makers, key=lambda m: scores(peer_lists(validation, m, n, repeats), validation))
        results[family] = scores(peer_lists(stages, best, n, repeats))
    for model in ("cosine", "defaults", "tuned"):
        with Store(train, protocols.catalogue_of(folder, name)) as store:
            if model == "cosine":
                store.run("config", "use", "cosine")
            elif model == "tuned":
                print(case, store.tune(n), file=sys.stderr)
            results[f"recstore, {model}"] = scores(store.lists(protocol, stages, test, n))
    figures = {model: f"{recall:.4f} / {ndcg:.3f}" for model, (recall, ndcg, _) in results.items()}
    return {"n": n, **figures, "95% margin of recall": f"±{results['recstore, defaults'][2]:.4f}"}


class Store(ExitStack):
    """A Redis and a worker, loaded from files by the command line."""

    def __init__(self, events: pd.DataFrame, catalogue: pd.DataFrame | None) -> None:
        super().__init__()
        folder = Path(self.enter_context(TemporaryDirectory()))
        self._url = self.enter_context(Server(folder)).url
        self.enter_context(Worker(self._url, folder / "worker.log"))
        self.client = self.enter_context(Client(self._url, "default"))
        for command, table in (("replay", events), ("items", catalogue)):
            if table is not None:
                table.to_csv(folder / "table.csv", index=False)
                self.run(command, folder / "table.csv")

    def run(self, *words: object) -> Any:
        command = [*RECSTORE, "--json", *map(str, words)]
        return json.loads(subprocess.check_output(command, env=environment(self._url)))

    def tune(self, n: int) -> dict[str, Any]:
        report, defaults = self.run("tune", "-n", n, "--apply"), Settings().flat()
        changes = {k: value for k, value in report["settings"].items() if value != defaults[k]}
        return changes | {name: report[name] for name in ("trials", "complete", "gain")}

    def lists(
        self, protocol: str, stages: list[Stage], test: pd.DataFrame, n: int
    ) -> Iterator[list[str]]:
        client, questions = self.client, [each for stage in stages for each in stage.questions]
        if protocol == "online":
            results: Iterable[Any] = self._online(questions, test, n)
        elif protocol == "visits":
            results = (
                client.recommend(None, n, visit=q.history, include_seen=True) for q in questions
            )
        else:
            results = client.recommend_many([each.user for each in questions], n).values()
        return ([result.item for result in shown] for shown in results)

    def _online(self, questions: list[Question], test: pd.DataFrame, n: int) -> Iterator[Any]:
        """Events come faster than life, so it waits now and then for all lists to be fresh."""
        client, unasked, unrefreshed = self.client, questions[::-1], 0
        for user, time, items in protocols.acts_of(test):
            if unasked and unasked[-1].user == user and unasked[-1].answers[0] <= set(items):
                yield client.recommend(unasked.pop().user, n)
            client.wait(client.push_many({"user": user, "item": i, "time": time} for i in items))
            if (unrefreshed := unrefreshed + len(items)) >= len(test) // _ROUNDS:
                client.wait()
                unrefreshed = 0
