"""Known answers on public data, through the command line."""

import json
from collections import Counter
from string import ascii_letters

import duckdb
import pytest

from recstore.files.interactions import Interactions
from recstore.files.options import ReadOptions
from tests.conftest import assert_verified, cli, data, items, scored

NUMBERED = {"user": "1", "item": "2", "value": "3", "time": "4"}


@pytest.mark.parametrize(
    ("name", "options", "counts"),
    [
        ("lastfm/lastfm-matrix-germany.csv", {"wide": True}, (15_189, 0, 1226, 285)),
        ("ml-100k/u.data", {"columns": NUMBERED}, (100_000, 0, 943, 1682)),
        ("ml-1m/ratings.csv.gz", {}, (1_000_209, 0, 6040, 3706)),
        ("gowalla/train.csv.gz", {}, (810_128, 0, 29_858, 40_981)),
        ("online-retail/online-retail.csv.gz", {}, (541_909, 135_080, 4372, 3684)),
        (
            "movietweetings/ratings.dat",
            {"columns": NUMBERED, "delimiter": "::"},
            (100_000, 0, 16_554, 10_506),
        ),
        ("shop-events/2019-Oct-head.csv", {}, (5019, 0, 1755, 2312)),
        ("groceries/Groceries_dataset.csv", {"columns": {"user": "1"}}, (38_765, 0, 3898, 167)),
    ],
)
def test_each_set_reads_with_its_known_counts(name, options, counts):
    summary = Interactions([data(name)], ReadOptions(**options)).summary()
    assert tuple(summary[key] for key in ("read", "skipped", "users", "items")) == counts


# The names are those in Salem Marafi's tutorial "Collaborative Filtering with Python" (2015).
LASTFM_NEIGHBOURS = {
    "ac/dc": ["red hot chili peppers", "metallica", "iron maiden"],
    "adam green": ["the libertines", "the strokes", "babyshambles"],
    "aerosmith": ["u2", "led zeppelin", "metallica"],
    "afi": ["funeral for a friend", "rise against", "fall out boy"],
}
LASTFM_RECOMMENDATIONS = {
    33: ["red hot chili peppers", "kings of leon", "peter fox"],
    42: ["oomph!", "lacuna coil", "rammstein"],
    51: ["the subways", "the kooks", "franz ferdinand"],
    62: ["jack johnson", "incubus", "mando diao"],
    75: ["hoobastank", "papa roach", "sum 41"],
    130: ["alanis morissette", "the smashing pumpkins", "pearl jam"],
    141: ["machine head", "sonic syndicate", "caliban"],
    144: ["editors", "nada surf", "the strokes"],
    150: ["placebo", "the subways", "eric clapton"],
    205: ["in extremo", "nelly furtado", "finntroll"],
}


def pairs(results):
    return [tuple(result.values())[:2] for result in results]


def test_lastfm(cosine):
    cosine.cli("replay", data("lastfm/lastfm-matrix-germany.csv"), "--wide")
    cosine.cli("config", "set", "neighbours=9", "scorer=average")
    expected = [("tool", 0.3947), ("dredg", 0.3474), ("deftones", 0.3237)]
    assert pairs(cosine.json("similar", "a perfect circle", "-n", 3)) == expected
    expected = [("madonna", 0.2417), ("robbie williams", 0.2054), ("elvis presley", 0.1918)]
    assert scored(cosine.similar("abba", 3)) == expected
    assert {item: items(cosine.similar(item, 3)) for item in LASTFM_NEIGHBOURS} == LASTFM_NEIGHBOURS
    expected = [("flogging molly", 0.3645), ("coldplay", 0.3432), ("aerosmith", 0.2903)]
    assert pairs(cosine.json("recommend", 1, "-n", 3)) == expected
    for user, artists in LASTFM_RECOMMENDATIONS.items():
        assert items(cosine.recommend(user, 3)) == artists
    assert_verified(cosine)


def test_movielens(store):
    flags = [f"--{field}={column}" for field, column in NUMBERED.items()]
    store.cli("config", "use", "cosine")
    store.cli("replay", data("ml-100k/u.data"), *flags)
    expected = [("181", 0.8845), ("174", 0.7649), ("172", 0.7498), ("1", 0.7346)]
    assert scored(store.similar(50, 4)) == expected
    store.cli("config", "set", "scorer=users", "neighbours=4", "min_strength=3")
    expected = [("863", 0.6219), ("784", 0.6003), ("616", 0.5897), ("856", 0.5802)]
    assert pairs(store.json("similar-users", 100)) == expected
    scores = [9.6, 7.831, 7.248, 5.468, 5.375, 4.91]
    expected = list(zip(["327", "307", "331", "343", "748", "334"], scores, strict=True))
    assert pairs(store.json("recommend", 100, "-n", 6)) == expected
    assert_verified(store)


@pytest.mark.slow
def test_the_totals_of_order_lines_cost_little_recall():
    totals = """SELECT CustomerID AS user, StockCode AS item, Quantity * UnitPrice AS value,
        InvoiceDate AS time FROM read_csv(?, types = {'StockCode': 'TEXT'})
        WHERE user AND value > 0"""
    path = data("online-retail/online-retail.csv.gz")
    duckdb.sql(totals, params=[str(path)]).write_parquet("lines.parquet")
    with_totals, without = (
        json.loads(cli("evaluate", "lines.parquet", "--json", *flags).stdout)["recall"]
        for flags in ([], ["--value", "none"])
    )
    assert with_totals > 0.9 * without


def load_films(store):
    flags = [f"--{field}={column}" for field, column in NUMBERED.items()]
    store.cli("replay", data("movietweetings/ratings.dat"), "--delimiter", "::", *flags)
    flags = ["--item=1", "--title=2", "--tags=3", "--no-header", "--no-quotes"]
    store.cli("items", data("movietweetings/movies.dat"), "--delimiter", "::", *flags)


@pytest.mark.slow
def test_a_known_films_neighbours_are_neither_chance_nor_just_hits(store):
    load_films(store)
    lines = data("movietweetings/ratings.dat").read_text().splitlines()
    ratings = Counter(line.split("::")[1] for line in lines)
    hits = {film for film, _ in ratings.most_common(20)}
    known = [film for film, count in ratings.items() if 20 <= count <= 49]
    neighbours = [each for film in known for each in items(store.similar(film))]
    assert len(neighbours) > 9 * len(known)
    assert sum(ratings[film] <= 2 for film in neighbours) < len(neighbours) / 10
    assert sum(film in hits for film in neighbours) < len(neighbours) / 10
    assert (lists := store.redis.hlen(store.keys.similar)) >= 9000

    tuning = store.json("tune", "--seconds", 5, "--apply")
    assert tuning["popular_is_better"] == (tuning["baseline"]["recall"] > tuning["tuned"]["recall"])
    assert store.redis.hlen(store.keys.similar) >= 0.9 * lists


def evaluated(name, *flags):
    return json.loads(cli("evaluate", data(name), *flags, "--json").stdout)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "least"), [("amazon-beauty", 0.102), ("amazon-toys", 0.117)])
def test_the_defaults_find_the_last_item(name, least):
    flags = ("--items", data(f"{name}/items.csv.gz"), "--split", "last")
    assert evaluated(f"{name}/events.csv.gz", *flags)["recall"] > least


@pytest.mark.slow
def test_the_defaults_on_gowalla():
    flags = ("--test", data("gowalla/test.csv.gz"), "-n", 20)
    assert evaluated("gowalla/train.csv.gz", *flags)["recall"] > 0.165


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("ml-100k/u.data", "--user 1 --item 2 --time 4"),
        ("movietweetings/ratings.dat", "--user 1 --item 2 --time 4 --delimiter ::"),
        ("online-retail/online-retail.csv.gz", ""),
    ],
)
def test_live_lists_beat_the_popular_list(name, flags):
    online = evaluated(name, *flags.split(), "--value", "none", "--online")["online"]
    assert online["live"]["hit_rate"] > online["popular"]["hit_rate"]


@pytest.mark.slow
def test_the_defaults_find_the_next_step_of_a_visit(store):
    store.cli("replay", data("diginetica/train.csv.gz"))
    query = "SELECT list(item::TEXT ORDER BY time) FROM read_csv(?) GROUP BY user ORDER BY user"
    visits = duckdb.sql(query, params=[str(data("diginetica/test.csv.gz"))]).fetchall()
    found = [
        visit[step] in items(store.recommend(n=20, visit=visit[:step], include_seen=True))
        for (visit,) in visits[::20]
        for step in range(1, len(visit))
    ]
    assert sum(found) > 0.5 * len(found)  # the target, less the margin of such a sample


@pytest.mark.slow
def test_one_product_in_ten_variants_does_not_fill_its_own_list(store):
    path = data("online-retail/online-retail.csv.gz")
    store.cli("replay", path)
    codes = duckdb.sql(
        "SELECT DISTINCT StockCode::TEXT FROM read_csv(?, all_varchar = true)", params=[str(path)]
    )
    store.push_many(
        {"op": "set_item", "item": code, "attrs": {"group": code.rstrip(ascii_letters)}}
        for (code,) in codes.fetchall()
    )
    store.wait()
    assert {result.attrs["group"] for result in store.similar("90214A")} == {"90214"}
    varied = store.similar("90214A", max_per={"group": 1})
    assert len({result.attrs["group"] for result in varied}) == len(varied) == 10
