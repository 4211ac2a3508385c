"""How each data set is divided and asked about. It shares no code with `recstore evaluate`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from recstore.domain.stamps import NO_TIME
from recstore.files.interactions import Interactions
from recstore.files.options import ReadOptions
from scripts.benchmarks.datasets import PUBLIC

ONLINE_STEPS = 6


class Question(NamedTuple):
    user: str
    history: Sequence[str]
    """Oldest first."""
    answers: list[set[str]]
    """Each counts as one list to score."""


class Stage(NamedTuple):
    known: pd.DataFrame
    questions: list[Question]


def events_of(path: Path, options: ReadOptions) -> pd.DataFrame:
    """With no values, in order of time. Equal times come by user, in a seeded order."""
    rows = Interactions([path], options).whole()
    events = pd.DataFrame({"user": np.array(rows.users, object)[rows.user]})
    events["item"], events["time"] = np.array(rows.items, object)[rows.item], rows.time / 1000
    events["lot"] = np.random.default_rng(0).random(len(rows.users))[rows.user]
    events = events.drop_duplicates().sample(frac=1, random_state=0)
    events = events.sort_values(["time", "lot"], kind="stable", ignore_index=True)
    return events[["user", "item"] if (rows.time == NO_TIME).all() else ["user", "item", "time"]]


def catalogue_of(folder: Path, name: str) -> pd.DataFrame | None:
    """Items, with tags that `|` separates."""
    if name.startswith("amazon"):
        return pd.read_csv(folder / name / "items.csv.gz", dtype=str)
    if name == "movietweetings":
        path, names = folder / name / "movies.dat", ["item", "title", "tags"]
        return pd.read_csv(path, sep="::", names=names, dtype=str, engine="python")
    if name == "ml-100k":
        table = pd.read_csv(folder / name / "u.item", sep="|", header=None, encoding="latin-1")
        genres = ["|".join(map(str, row.nonzero()[0])) for row in table.iloc[:, 5:].to_numpy()]
        return pd.DataFrame({"item": table[0], "tags": genres})
    return None


def train_and_test(folder: Path, name: str, protocol: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    path, options = PUBLIC[name]
    events = events_of(folder / path, options)
    if protocol in ("visits", "test file"):
        return events, events_of(folder / name / "test.csv.gz", options)
    return divided(events, protocol)


def divided(events: pd.DataFrame, protocol: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Applied to a training part, it gives validation data."""
    if protocol == "last":
        is_test = ~events.duplicated("user", keep="last")
    elif protocol == "test file":
        is_test = np.random.default_rng(0).random(len(events)) < 0.1
    elif protocol == "visits":
        is_test = events["user"].isin(events["user"].unique()[-5000:])
    else:
        is_test = events["time"] >= events["time"].iloc[len(events) * 4 // 5]
    return events[~is_test], events[is_test]


def stages_of(train: pd.DataFrame, test: pd.DataFrame, protocol: str) -> list[Stage]:
    """What a model may be fitted on, and the questions that it then answers."""
    if protocol == "visits":
        steps = (
            Question(user, visit[:step], [{visit[step]}])
            for user, visit in _items_by_user(test).items()
            for step in range(1, len(visit))
        )
        return [Stage(train, list(steps))]
    past = _items_by_user(train)
    if protocol != "online":
        asked = (_question(user, past, items) for user, items in _items_by_user(test).items())
        return [Stage(train, [question for question in asked if question.answers[0]])]
    stages = []
    for _, part in test.groupby(pd.qcut(test["time"], ONLINE_STEPS, labels=False)):
        known, questions = pd.concat([train, test[test["time"] < part["time"].min()]]), []
        for user, _, items in acts_of(part):
            question = _question(user, past, items)
            if new := question.answers[0]:
                questions.append(question._replace(answers=[{item} for item in new]))
            past[user] = [*question.history, *items]
        stages.append(Stage(known, questions))
    return stages


def acts_of(events: pd.DataFrame) -> Iterator[tuple[str, float, list[str]]]:
    """What one user did at one time, such as the lines of an order."""
    for (time, user), items in events.groupby(["time", "user"], sort=False)["item"]:
        yield user, time, items.tolist()


def scores_of(stages: list[Stage], lists: Sequence[Sequence[str]], n: int) -> tuple[float, ...]:
    """Recall, NDCG, and the 95% margin of the recall."""
    questions = [question for stage in stages for question in stage.questions]
    discounts, recalls, ndcgs = 1 / np.log2(np.arange(n) + 2), [], []
    for question, shown in zip(questions, lists, strict=True):
        for answer in question.answers:
            places = [place for place, item in enumerate(shown[:n]) if item in answer]
            recalls.append(len(places) / len(answer))
            ndcgs.append(discounts[places].sum() / discounts[: len(answer)].sum())
    margin = 1.96 * np.std(recalls) / np.sqrt(len(recalls))
    return float(np.mean(recalls)), float(np.mean(ndcgs)), float(margin)


def _items_by_user(events: pd.DataFrame) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for user, item in zip(events["user"].tolist(), events["item"].tolist(), strict=True):
        found.setdefault(user, []).append(item)
    return found


def _question(user: str, past: dict[str, list[str]], items: list[str]) -> Question:
    history = past.get(user, [])
    return Question(user, history, [set(items).difference(history)])
