"""Loads or compiles the kernels before the first event, which would otherwise wait for them."""

import sys

import numpy as np

from recstore.domain.catalogue import Details
from recstore.domain.rows import Rows
from recstore.domain.settings import Settings
from recstore.domain.stamps import FOR_EVER
from recstore.model.engine import Engine
from recstore.model.jit import kernel
from recstore.model.view import View
from recstore.store.formats.fields_writer import FieldNames, encode_fields
from recstore.store.formats.lists_drift import drifted
from recstore.store.formats.lists_writer import ITEMS
from recstore.store.formats.names_reader import without_repeats
from recstore.store.formats.names_writer import EscapedNames, Output
from recstore.store.formats.records_writer import encode_records
from recstore_worker.published import PublishedCounters, PublishedLists, PublishedStandings

_BLAS = "scipy.linalg.cython_blas"
_CROWD = 400  # enough for dense rows and for trends


def start_numba() -> None:
    """The first call of any kernel is slow, partly since numba imports a BLAS that none uses."""
    if _BLAS in sys.modules:
        return _nothing()
    sys.modules[_BLAS] = None  # type: ignore[assignment]
    try:
        return _nothing()
    finally:
        del sys.modules[_BLAS]


@kernel
def _nothing() -> None:
    pass


def warm_up() -> None:
    start_numba()
    engine = Engine(settings := Settings(popular_window=1))
    engine.update()
    engine.add(Rows.of(("user", item, "view", None, 0) for item in "abc"))
    engine.describe("a", Details({"tags": ["tag"]}))
    engine.update()
    engine.add(Rows.of((str(n), item, "view", None, 0) for n in range(_CROWD) for item in "ab"))
    engine.update()
    engine.delete_items({"c": FOR_EVER})
    engine.count_between(0, 1)
    view = engine.update()
    view.start_round()
    view.popularity()
    view.popularity("view")
    view.recommend(np.zeros(10_000, np.int64))
    names, output, users = EscapedNames(engine.items), Output(), view.touched.recommendations
    items, width = np.arange(len(engine.items)), settings.recommendations
    view.sources["similar"].lists(items)
    owners = FieldNames(engine.items)
    recs = PublishedLists("", FieldNames(engine.users), width, View.recommend, names, ITEMS, output)
    drifted([None], recs.take_changed(view, users)[1])
    PublishedStandings("", owners).take_changed(view, items)
    counters = PublishedCounters("", owners, "similar", names, settings.neighbours, output)
    list(encode_fields(owners, *counters.take_changed(view, items), 1, 1))
    without_repeats(b'["a"]', 1)
    encode_records(engine.ledger.records.arena, users, names, EscapedNames(engine.types), output)
