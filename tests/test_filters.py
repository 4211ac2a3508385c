"""Attributes, `where`, `max_per` and paging."""

import random
from collections import Counter
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recstore import InvalidInput
from tests.conftest import assert_verified, items

ODD = ['a"b\\', "\0", "é\uffff", "1", "true", "t1", "*", "[a", "a ", "a"]
VALUES = {
    "brand": ODD,
    "price": [-5, -0.0, 0, 0.1, 1, 1.0, 9.5, 50, 2**53, "n/a"],
    "new": [True, False, 1],
    "size": [1, 2, 3, 4, 5, 6],
}
TAGS = ["p", "q", "r"]


def stock(store, count=400):
    """Synthetic. Every item has a size, which lets `not` use the index; few are size 6."""
    rng, shop = random.Random(0), {}
    for n in range(count):
        attrs = {name: rng.choice(values) for name, values in VALUES.items() if rng.random() < 0.9}
        attrs["size"] = 6 if n > count - 9 else rng.randint(1, 5)
        tags = rng.sample(TAGS, rng.randint(0, 2))
        shop[f"i{n}"] = {"attrs": attrs, "tags": tags, "published": rng.randint(1, 99)}
    store.push_many({"op": "set_item", "item": item} | shop[item] for item in shop)
    store.push_many(
        {"user": f"u{rng.randrange(300)}", "item": f"i{n}", "type": rng.choice(["view", "buy"])}
        for n in range(count - 3)
        for _ in range(1 + (count - n) // 100)
    )
    store.configure({"neighbours": 100})
    store.wait()
    return shop


def same(one, other):
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def passes(item, name, operator, operand):
    """The contract's words, one case at a time."""
    if name == "tags":
        found = [tag in item["tags"] for tag in operand]
        return {"any": any(found), "all": all(found), "none": not any(found)}[operator]
    value = item["published"] if name == "published" else item["attrs"].get(name)
    if operator in ("is", "not"):
        return any(same(value, each) for each in operand) == (operator == "is")
    if type(value) not in (int, float):
        return False
    return {"gte": value >= operand, "gt": value > operand, "lte": value <= operand}.get(
        operator, value < operand
    )


def conditions():
    def listed(name, operators, values):
        some = st.lists(st.sampled_from(values), max_size=5)
        return st.tuples(st.just(name), st.sampled_from(operators), some)

    def bounded(name, bounds):
        operators = st.sampled_from(["gte", "gt", "lte", "lt"])
        return st.tuples(st.just(name), operators, st.sampled_from(bounds))

    return st.one_of(
        *(listed(name, ["is", "not"], values) for name, values in VALUES.items()),
        st.just(("size", "not", [1, 2, 3, 4, 5])),
        listed("tags", ["any", "all", "none"], TAGS),
        bounded("price", [-5, 0, 0.1, 1, 50]),
        bounded("size", [1, 5, 6]),
        bounded("published", [2, 50, 98]),
    )


READS = {
    "recommend": ["u1"],
    "recommend visit": [None],
    "similar": ["i0"],
    "next": ["i0"],
    "popular": [],
    "popular type": [],
    "latest": [],
}


def test_a_filtered_read_equals_filtering_the_full_ranking(store):
    shop = stock(store)

    def read(name, n, **options):
        method, _, extra = name.partition(" ")
        more = {"visit": {"visit": ["i5", "i9"]}, "type": {"type": "purchase"}}.get(extra, {})
        return getattr(store, method)(*READS[name], n, **more, **options)

    full = {name: read(name, 500) for name in READS}
    assert min(map(len, full.values())) >= 100

    @settings(max_examples=500)
    @given(
        st.sampled_from(list(READS)),
        st.lists(conditions(), max_size=3),
        st.dictionaries(st.sampled_from(list(VALUES)), st.integers(1, 3), max_size=2),
        st.sampled_from([1, 3, 10, 60]),
        st.sampled_from([0, 0, 2, 35]),
    )
    def check(name, some, max_per, n, offset):
        where = {}
        for key, operator, operand in some:
            held = where.get(key)
            is_merged = isinstance(held, dict) and operator != "is"
            where[key] = (
                operand if operator == "is" else (held if is_merged else {}) | {operator: operand}
            )
        tests = [
            (key, *pair)
            for key, wanted in where.items()
            for pair in (wanted.items() if isinstance(wanted, dict) else [("is", wanted)])
        ]
        expected, taken = [], Counter()
        for result in full[name]:
            item = shop[result.item]
            kinds = [(k, type(v) is bool, v) for k, v in item["attrs"].items() if k in max_per]
            has_room = all(taken[kind] < max_per[kind[0]] for kind in kinds)
            if has_room and all(passes(item, *test) for test in tests):
                expected.append(result)
                taken.update(kinds)
        found, expected = (
            read(name, n, where=where, max_per=max_per, offset=offset),
            expected[offset:][:n],
        )
        if max_per and name in ("similar", "next"):  # these then go on to neighbours' neighbours
            found, further = found[: len(expected)], found[len(expected) :]
            assert all(passes(shop[each.item], *test) for each in further for test in tests)
            assert {"i0", *items(full[name])}.isdisjoint(items(further))
        assert found == expected

    check()
    assert_verified(store)


def test_a_narrow_filter_reads_little_of_a_large_catalogue(store):
    def attrs(n):
        return {"brand": n % 500, "price": n, "group": n % 2, "rare": n >= 19_990}

    many = range(20_000)
    store.push_many({"op": "set_item", "item": n, "attrs": attrs(n), "published": -n} for n in many)
    store.push_many({"user": n // 2, "item": n} for n in many)
    store.wait(timeout=90)
    for options, count in (
        ({"where": {"brand": 7}}, 10),
        ({"where": {"price": {"gte": 19_900}}}, 10),
        ({"where": {"group": 1, "brand": [7, 8], "price": {"gt": 19_000}}}, 2),
        ({"where": {"rare": {"not": False}}}, 10),
        ({"where": {"unknown": {"lt": 3}}}, 0),
        ({"max_per": {"group": 1}}, 2),
        ({"where": {"group": 1}, "max_per": {"group": 2}}, 2),
    ):
        for read in (store.popular, store.latest, lambda **more: store.recommend(1, **more)):
            before = store.redis.info()["total_net_output_bytes"]
            assert len(read(**options)) == count
            assert store.redis.info()["total_net_output_bytes"] - before < 100_000


def test_conditions_hold_together_however_rare_the_match(store, reads):
    for n in range(60):
        attrs = {"brand": "xy"[n % 2], "category": "pq"[n % 3 > 0], "price": 105 - n}
        store.set_item(n, attrs=attrs)
    store.push_many({"user": user, "item": n} for n in range(60) for user in range(60 - n))
    store.wait()
    where = {"brand": "y", "category": "p", "price": {"lt": 55}}
    for results in (reads.popular(where=where), reads.recommend("stranger", where=where)):
        assert items(results) == ["51", "57"]
        assert results[0].attrs == {"brand": "y", "category": "p", "price": 54}
    assert items(reads.popular(max_per={"category": 1})) == ["0", "1"]
    pages = [items(reads.recommend("59", offset=offset)) for offset in (0, 10, 20, 30)]
    assert sum(pages, []) == items(reads.recommend("59", 40))  # noqa: RUF017
    assert len({item for page in pages for item in page}) == 40


def test_each_attribute_is_set_by_itself_and_the_latest_time_wins(store, web):
    store.set_item("A", tags=["t"], attrs={"price": Decimal("9.5"), "size": np.int64(3)}, time=5)
    store.set_item("A", attrs={"in_stock": np.True_}, time=6)
    store.set_item("A", attrs={"size": None}, time=8)
    store.set_item("A", attrs={"size": 4, "price": 1}, time=4)
    store.xadd(op="set_item", item="A", attrs='{"brand": "acme"}', published="2020-01-01")
    store.load("u:A")
    attrs = {"price": 9.5, "in_stock": True, "brand": "acme"}
    assert store.popular(where={"tags": "t", "in_stock": True})[0].attrs == attrs
    described = {
        "item": "A",
        "attrs": attrs,
        "published": 1577836800,
        "tags": ["t"],
        "hidden": False,
    }
    assert web.get("/item", item="A") == described
    store.delete_item("A", time=5)
    store.wait()
    assert store.popular()[0].attrs == {"in_stock": True, "brand": "acme"}
    assert_verified(store)


def test_two_values_for_one_time_settle_alike_in_either_order(store):
    values = [2, "b", True, 1.5]
    for item, order in (("A", values), ("B", values[::-1])):
        for value in order:
            store.set_item(item, attrs={"x": value}, time=1)
    store.load("u:A,B")
    first, second = store.popular()
    assert first.attrs == second.attrs != {}


def test_an_item_cannot_gather_attributes_without_end(store):
    store.set_item("A", attrs=dict.fromkeys(map(str, range(100)), 1))
    store.set_item("A", title="Still set", attrs={"one more": 1, "7": 2})
    store.load("u:A")
    (result,) = store.popular()
    assert (len(result.attrs), result.attrs["7"], result.title) == (100, 2, "Still set")
    assert "has 100 attributes" in store.status()["recent_rejects"][0]["reason"]
    for n in range(400):
        store.set_item("A", attrs={str(n + 100): 1, str(n): None})
    store.wait()
    assert sorted(map(int, store.popular()[0].attrs)) == list(range(400, 500))
    assert len(store.redis.hget(store.keys.details, "A")) < 8000


def test_arrays_are_lists(store):
    store.set_item("A", tags=np.array(["a", "b"]), attrs={"size": 3})
    store.load("u:A")
    options = {"where": {"size": np.arange(5), "tags": {"a": 0}.keys()}}
    assert items(store.popular(**options, max_per={"size": np.int64(1)})) == ["A"]


@pytest.mark.parametrize(
    ("attrs", "cause"),
    [
        ({"x": [1]}, "'x' must be a number, text or a boolean"),
        ({"x": float("nan")}, "finite"),
        ({"x": 2**60}, "as text"),
        ({"x": "é" * 200}, "256 bytes"),
        ({"tags": "a"}, "not an attribute"),
        ({"": 1}, "has a name that"),
        ("price=3", "must map names to values"),
    ],
)
def test_a_bad_attribute_is_refused_with_its_cause(idle, attrs, cause):
    with pytest.raises(InvalidInput, match=cause):
        idle.set_item("A", attrs=attrs)


def test_a_bad_filter_is_refused_with_its_cause(reads):
    for options, cause in (
        ({"where": ["brand"]}, "where"),
        ({"where": {"price": {"$gte": 1}}}, "did you mean gte"),
        ({"where": {"price": {"lt": "50"}}}, "'price' needs a number for lt"),
        ({"where": {"price": {}}}, "no condition"),
        ({"where": {"brand": None}}, "compared with nothing"),
        ({"where": {"brand": [["a"]]}}, "not list"),
        ({"where": {"tags": {"not": "a"}}}, "unknown operator 'not'"),
        ({"where": {"published": {"gte": "yesterday"}}}, "ISO 8601"),
        ({"where": {"brand": list(range(1001))}}, "at most 1,000"),
        ({"where": {f"a{n}": 1 for n in range(51)}}, "at most 50"),
        ({"max_per": {"brand": 0}}, "whole number from 1"),
        ({"max_per": {"tags": 1}}, "not an attribute"),
        ({"offset": -1}, "offset"),
        ({"exclude_seen": ["purchased?"]}, "exclude_seen takes"),
        ({"type": "refund"}, "type takes"),
    ):
        with pytest.raises(InvalidInput, match=cause):
            reads.popular(**options)


def test_the_command_line_sets_and_filters_attributes(store):
    store.load("u1:A,B,C; u2:A,B; u3:A")
    for item, price in zip("ABC", (5, 9.5, 70), strict=True):
        attrs = (f"price={price}", "brand=a=b", 'code="007"', "new=true")
        store.cli("set-item", item, *(f"--attr={each}" for each in attrs), "--published", price)
    (found,) = store.json("popular", "--where", '{"price": {"lt": 50}}', "--offset", 1)
    assert found["attrs"] == {"price": 9.5, "brand": "a=b", "code": "007", "new": True}
    assert [each["item"] for each in store.json("latest", "--max-per", "brand=2")] == ["C", "B"]
    assert [each["item"] for each in store.json("similar", "A", "--user", "u2")] == ["C"]
    assert '"price":70' in store.cli("latest").stdout
    assert "--where is not JSON" in store.cli("popular", "--where", "price<5", status=2).stderr
