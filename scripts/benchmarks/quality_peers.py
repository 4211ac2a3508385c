"""The popular list and implicit's models, as answers to a protocol's questions."""

import warnings
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice, product
from typing import Any

import numpy as np
import pandas as pd
from implicit.cpu.als import AlternatingLeastSquares
from implicit.nearest_neighbours import BM25Recommender, CosineRecommender
from scipy import sparse
from threadpoolctl import threadpool_limits

from scripts.benchmarks.protocols import Question, Stage, acts_of

_ALS = partial(AlternatingLeastSquares, iterations=15, random_state=0, regularization=0.1)
FAMILIES: dict[str, list[Callable[[], Any]]] = {
    "implicit, cosine": [partial(CosineRecommender, K=k) for k in (30, 100, 300)],
    "implicit, BM25": [
        partial(BM25Recommender, K=k, K1=k1, B=b)
        for k, (k1, b) in product((30, 300), ((1.2, 0.75), (100, 0.3), (100, 0.7)))
    ],
    "implicit, ALS": [partial(_ALS, factors=f, alpha=a) for f, a in product((16, 128), (2, 40))],
}
WINDOWS = (3000, 10_000)


def popular_lists(stages: list[Stage], window: int, n: int, repeats: bool) -> list[list[str]]:
    (stage,) = stages
    ranking = _ranking(stage.known, window)
    return [_filled([], ranking, question, n, repeats) for question in stage.questions]


def live_popular_lists(
    train: pd.DataFrame, test: pd.DataFrame, window: int, n: int
) -> Iterator[list[str]]:
    """For each act with a new item, from all likes before it."""
    seen = {user: set(items) for user, items in train.groupby("user")["item"]}
    likes: OrderedDict[tuple[str, str], None] = OrderedDict()
    counts = Counter[str]()

    def learn(pairs: Iterable[tuple[str, str]]) -> None:
        for pair in pairs:
            counts[pair[1]] += pair not in likes
            likes[pair] = None
            likes.move_to_end(pair)
            if len(likes) > window:
                counts[likes.popitem(last=False)[0][1]] -= 1

    learn(zip(train["user"], train["item"], strict=True))
    for user, _, items in acts_of(test):
        own = seen.setdefault(user, set())
        if not own.issuperset(items):
            yield [item for item, _ in counts.most_common(n + len(own)) if item not in own][:n]
        own.update(items)
        learn((user, item) for item in items)


def peer_lists(
    stages: list[Stage], make: Callable[[], Any], n: int, repeats: bool
) -> Iterator[list[str]]:
    """Fitted at each stage, given each question's own history, and filled with popular items."""
    for known, questions in stages:
        user, (item, names) = pd.factorize(known["user"])[0], pd.factorize(known["item"])
        numbers, names = {name: at for at, name in enumerate(names)}, names.to_numpy()
        asked = [{numbers[i] for i in each.history if i in numbers} for each in questions]
        asker = np.repeat(np.arange(len(asked)), list(map(len, asked)))
        histories = _ones(asker, list(chain(*asked)), (len(asked), len(names)))
        with threadpool_limits(1, "blas"), warnings.catch_warnings(action="ignore"):
            model = make()
            model.fit(_ones(user, item, (user.max() + 1, len(names))), show_progress=False)
            items, scores = model.recommend(
                np.arange(len(asked)), histories, n, not repeats, recalculate_user=True
            )
        ranking = _ranking(known, WINDOWS[-1])
        for question, best, score in zip(questions, items, scores, strict=True):
            yield _filled(names[best[(score > 0) & (best >= 0)]], ranking, question, n, repeats)


def _ones(rows: Any, columns: Any, shape: tuple[int, int]) -> Any:
    return sparse.csr_matrix((np.ones(len(rows)), (rows, columns)), shape).sign()


def _ranking(events: pd.DataFrame, window: int) -> list[str]:
    likes = events.drop_duplicates(["user", "item"], keep="last")
    if "time" in likes:
        likes = likes[likes["time"] >= likes["time"].iloc[-window:].min()]
    return list(likes["item"].value_counts().index)


def _filled(
    items: Iterable[str], ranking: list[str], question: Question, n: int, repeats: bool
) -> list[str]:
    shown = list(items)
    skipped = {*shown, *(() if repeats else question.history)}
    return shown + list(islice((item for item in ranking if item not in skipped), n - len(shown)))
