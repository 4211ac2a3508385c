import json

import numpy as np
import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recstore.domain.rows import Numbering
from recstore.model.ranking import Lists
from recstore.store.formats.lists_drift import drifted
from recstore.store.formats.lists_writer import ITEMS, encode_lists
from recstore.store.formats.names_reader import without_repeats
from recstore.store.formats.names_writer import EscapedNames, Output, Values


def test_scores_are_json_floats_with_four_significant_digits():
    edges = [1, 0.5, 10, 1000, 999.96, 0.99996, 9.9996e-5, 1e-4, 12344.9, 1e-200, 1e30]
    scores = np.concatenate([edges, 10 ** np.random.default_rng(0).uniform(-12, 12, 2000)])
    names = Numbering()
    names.numbers(["x"])
    lists = Lists.empty(np.zeros(1, np.int64), len(scores))
    lists.size[0], lists.scores[0] = len(scores), scores
    data, ends = encode_lists(lists, lists.owners, EscapedNames(names), ITEMS, Output())
    decoded = json.loads(data[: ends[1]].tobytes())["scores"]
    assert decoded == pytest.approx([float(f"{score:.4g}") for score in scores], rel=1e-12, abs=0)
    assert {type(score) for score in decoded} == {float}


def test_a_stored_list_has_drifted_if_an_item_differs_or_a_score_is_far_off():
    def spelled(items, scores):
        return json.dumps({"items": items, "scores": scores}, separators=(",", ":")).encode()

    true = spelled(["a[", "b"], [12.5, 2e-7]).replace(b"e-07", b".0e-7")
    near = [true, true.replace(b"12.5", b"12.51"), true.replace(b"2.0e", b"1.998e")]
    far = [None, b"{}", true[:-1], true[:-4], true + b" ", true.replace(b"12.5", b"12.53")]
    far += [true.replace(b"e-7", b"e7"), true.replace(b'"b"', b'"c"'), true.replace(b"]}", b",1]}")]
    stored = [*near, *far, None, true]
    ends = np.minimum(np.arange(len(stored) + 1), len(stored) - 2) * len(true)
    values = Values(np.frombuffer(true * len(stored), np.uint8).copy(), ends)
    assert drifted(stored, values).tolist() == [*range(len(near), len(stored) - 2), len(stored) - 1]


@given(st.lists(st.text('a",\\]\né', max_size=3), min_size=1, max_size=40))
def test_names_are_listed_once_however_they_are_escaped(names):
    distinct, numbers = without_repeats(orjson.dumps(names), len(names))
    assert json.loads(distinct) == list(dict.fromkeys(names))
    assert [json.loads(distinct)[number] for number in numbers] == names


@pytest.mark.parametrize("damaged", [b'["a"]', b'["a","b","c"]', b'["a","b\\"]', b"[]"])
def test_an_array_with_another_number_of_names_is_refused(damaged):
    with pytest.raises(ValueError, match="2 strings"):
        without_repeats(damaged, 2)
