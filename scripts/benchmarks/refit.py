"""The script that a user would write instead: refit the cosine, and write the lists to Redis.

It is given every advantage: integer ids, a matrix kept in memory, float32, all cores, no stored
records, and only lists that changed are written.

As a program, from a file to all lists: python -m scripts.benchmarks.refit FILE URL
"""

import sys
from typing import Any

import numpy as np
import orjson
import pandas as pd
import redis
import similaripy
from scipy import sparse

K = 30


class Refit:
    def __init__(self, url: str, events: pd.DataFrame, shape: tuple[int, int]) -> None:
        self._redis, self._shape = redis.Redis.from_url(url), (shape[0] + 1, shape[1] + 1)
        # similaripy fails on a matrix that ends in an empty row, hence one extra pair.
        extra = pd.DataFrame({"user": [shape[0]], "item": [shape[1]]})
        self._matrix = self._as_matrix(events) + self._as_matrix(extra)
        self._published = _top(sparse.csr_array((self._shape[1],) * 2, dtype=np.float32))
        self._refit(np.arange(shape[0]))

    def push(self, events: pd.DataFrame) -> None:
        self._matrix = self._matrix + self._as_matrix(events)
        self._refit(events["user"].unique())

    def _as_matrix(self, events: pd.DataFrame) -> Any:
        values = events["value"] if "value" in events else np.ones(len(events))
        cells = (events["user"].to_numpy(np.int32), events["item"].to_numpy(np.int32))
        return sparse.csr_array((np.asarray(values, np.float32), cells), self._shape)

    def _refit(self, users: Any) -> None:
        quiet = {"verbose": False, "format_output": "csr"}
        similar = similaripy.cosine(self._matrix.T, k=K + 1, **quiet)
        rows = np.repeat(np.arange(self._shape[1]), np.diff(similar.indptr))
        similar.data[similar.indices == rows] = 0
        similar.eliminate_zeros()
        histories = self._matrix[users]
        scores = similaripy.dot_product(histories, similar, k=K, filter_cols=histories, **quiet)
        lists, (old_items, old_scores) = _top(similar), self._published
        differs = (lists[0] != old_items) | (np.abs(lists[1] - old_scores) > 0.002 * lists[1])
        changed, self._published = differs.any(axis=1).nonzero()[0], lists
        pipeline = self._redis.pipeline(transaction=False)
        _write(pipeline, "refit:similar", changed, lists[0][changed], lists[1][changed])
        _write(pipeline, "refit:recs", users, *_top(scores))
        pipeline.execute()


def _top(matrix: Any) -> tuple[Any, Any]:
    """Each row's best columns and scores, padded with zeros."""
    filled = np.arange(K + 1) < np.diff(matrix.indptr)[:, None]
    items, scores = np.zeros(filled.shape, np.int32), np.zeros(filled.shape, np.float32)
    items[filled], scores[filled] = matrix.indices, matrix.data
    order = np.argsort(-scores, axis=1)[:, :K]
    return np.take_along_axis(items, order, 1), np.take_along_axis(scores, order, 1)


def _write(pipeline: Any, key: str, owners: Any, items: Any, scores: Any) -> None:
    sizes, option = (scores > 0).sum(axis=1).tolist(), orjson.OPT_SERIALIZE_NUMPY
    rows = list(zip(owners.tolist(), sizes, items, scores.round(4), strict=True))
    for first in range(0, len(rows), 2000):
        values = {
            owner: orjson.dumps({"items": best[:size], "scores": values[:size]}, option=option)
            for owner, size, best, values in rows[first : first + 2000]
        }
        pipeline.hset(key, mapping=values)


def shape_of(events: pd.DataFrame) -> tuple[int, int]:
    return int(events["user"].max()) + 1, int(events["item"].max()) + 1


if __name__ == "__main__":
    table = pd.read_csv(sys.argv[1])
    Refit(sys.argv[2], table, shape_of(table))
