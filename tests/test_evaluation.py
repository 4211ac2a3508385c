import random
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics as sklearn

from recstore.domain.rows import Rows
from recstore.domain.settings import Settings
from recstore.domain.stamps import NO_TIME, stamp_of
from recstore.errors import InvalidInput
from recstore.evaluation.experiment import Experiment, evaluate
from recstore.evaluation.online import evaluate_online
from recstore.evaluation.split import as_served, given_split, nested_splits, split
from recstore.evaluation.tune import Task, tune
from tests.conftest import assert_verified, cli, items


def visits(timed, count=3000):
    """Synthetic: each user keeps to one of ten groups of items."""
    rng = random.Random(0)
    for at in range(count):
        user = rng.randrange(min(300, 30 + at // 10))
        item = f"i{user % 10}-{min(rng.randrange(30), rng.randrange(30))}"
        yield f"u{user}", item, "view", None, stamp_of(1000 * at if timed else NO_TIME)


def rows_of(spec):
    return Rows.joined([Rows.of(spec)])


def test_metrics_match_scikit_learn_on_what_redis_serves(store):
    parts = split(rows_of(visits(timed=True)), seed=0)
    report = evaluate(Experiment(parts, Settings(), 5, {}))
    train, test = parts.train, parts.test
    store.push_many(
        {"user": train.users[user], "item": train.items[item], "time": time / 1000}
        for user, item, time in zip(train.user, train.item, train.time, strict=True)
    )
    store.wait()
    truth = np.zeros((len(train.users), len(train.items)))
    truth[test.user, test.item], truth[train.user, train.item] = 1, 0
    users, served = truth.any(axis=1).nonzero()[0], np.zeros_like(truth)
    for user in users:
        listed = items(store.recommend(train.users[user], 5))
        served[user, [train.items.index(item) for item in listed]] = [5, 4, 3, 2, 1]
    truth, served = truth[users], served[users]
    assert report["cold_users"] > 0
    assert [report[name] for name in ("recall", "precision", "ndcg", "coverage")] == pytest.approx(
        [
            sklearn.recall_score(truth, served > 0, average="samples"),
            sklearn.precision_score(truth, served > 0, average="samples"),
            sklearn.ndcg_score(truth, served, k=5),
            served.any(axis=0).sum() / len(set(train.item)),
        ]
    )
    assert report["hit_rate"] == pytest.approx((truth * served).any(axis=1).mean())
    assert report["intervals"]["recall"][0] < report["recall"] < report["intervals"]["recall"][1]


def test_a_time_split_leaks_no_future():
    parts = split(rows_of(visits(timed=True)), seed=0)
    assert (parts.method, len(parts.test)) == ("time", 600)
    assert parts.train.time.max() < parts.test.time.min()


def test_a_hold_out_takes_whole_pairs_whatever_the_order_of_the_file():
    def pairs(rows):
        return {(rows.users[u], rows.items[i]) for u, i in zip(rows.user, rows.item, strict=True)}

    rows = list(visits(timed=False))
    one, other = (split(rows_of(order), seed=0) for order in (rows, rows[::-1]))
    assert one.method == "hold-out"
    assert pairs(one.test) == pairs(other.test)
    assert pairs(one.test).isdisjoint(pairs(one.train))


def test_only_liked_unseen_items_are_targets():
    train = rows_of((user, item, "view", None, stamp_of(1)) for user, item in ("aA", "bA", "bB"))
    test = [("a", "A", "view"), ("a", "B", "view"), ("a", "C", "dislike"), ("b", "C", "dislike")]
    parts = given_split(train, rows_of((*row, None, stamp_of(2)) for row in test))
    report = evaluate(Experiment(parts, Settings(), 2, {}))
    assert [report[name] for name in ("test_users", "recall", "precision")] == [1, 1, 0.5]
    assert report["single_user_share"] == 1


def test_a_live_model_beats_a_frozen_one_on_new_users():
    experiment = Experiment(split(rows_of(visits(timed=True)), seed=0), Settings(), 10, {})
    report = evaluate_online(experiment, 0, lambda _: None)
    assert report["events"] == len(experiment.targets)
    assert report["frozen"]["hit_rate"] < report["live"]["hit_rate"] < 0.9


def test_an_orders_lines_do_not_give_each_other_away():
    orders = [(f"u{n}", item, "view", None, stamp_of(n)) for n in range(50) for item in "AB"]
    crowd = [(f"v{n}", "hit", "view", None, stamp_of(0)) for n in range(60)]
    experiment = Experiment(split(rows_of(orders + crowd), seed=0), Settings(), 1, {})
    report = evaluate_online(experiment, 0, lambda _: None)
    assert report["events"] > 20
    assert report["live"]["hit_rate"] == report["popular"]["hit_rate"] == 0


def test_served_histories_hold_all_that_came_before_each_new_item_and_no_more():
    spec = list(visits(timed=True, count=600))
    parts, asked = split(rows_of(spec), seed=0), 0
    for step in as_served(parts, steps=3, most_events=10**6, seed=0):
        assert len(step.train) == step.test.time.min() // 1000
        for asker, time in enumerate(step.test.time.tolist()):
            (user, item, *_), before = spec[time // 1000], spec[: time // 1000]
            history = [step.live.items[n] for n in step.live.item[step.live.user == asker]]
            assert history == [row[1] for row in before if row[0] == user]
            assert item not in history
            asked += 1
    assert asked == len({row[:2] for row in spec}) - len({row[:2] for row in spec[:480]})


def write(path, rows, header="user,item,time"):
    Path(path).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path


def test_the_last_item_is_found_by_the_catalogue_of_a_file_or_the_namespace(store):
    rows = [(f"u{n}", f"{item}{n}", time) for n in range(30) for time, item in enumerate("ab", 1)]
    events = write("events.csv", [*rows, ("one item", "a0", 1)])
    tags = write("items.csv", [(item, f"kit {item[1:]}") for _, item, _ in rows], "item,tags")

    def report(*words):
        found = store.json("evaluate", *words, "--split", "last", "-n", 1)
        return found["split"], found["test_users"], found["recall"]

    assert report(events) == ("last", 30, 0)
    assert report(events, "--items", tags) == ("last", 30, 1)
    assert "is empty" in store.cli("evaluate", status=1).stderr
    store.cli("replay", events)
    store.cli("items", tags)
    assert report() == ("last", 30, 1)
    store.cli("config", "use", "cosine")
    assert report() == ("last", 30, 0)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["evaluate", "--split", "last"], "needs times"),
        (["evaluate", "--split", "time", "--test", "plain.csv"], "not both"),
        (["evaluate", "--items", "items.csv"], "names no item"),
        (["tune"], "too little data"),
    ],
)
def test_what_cannot_be_measured_is_refused_with_its_cause(words, cause):
    write("plain.csv", ["aA", "bB"], "user,item")
    write("items.csv", ["Zx"], "item,tags")
    assert cause in cli(*words, "plain.csv", status=1 if "tune" in words else 2).stderr


def returns_to_the_start():
    """Synthetic: each user's first item tells their last, and those between tell nothing."""
    rng = random.Random(0)
    for user in range(1000):
        kind = rng.randrange(40)
        path = [f"first{kind}", *(f"i{n}" for n in rng.sample(range(60), 10)), f"last{kind}"]
        yield from ((f"u{user}", item, 20 * user + step + 1) for step, item in enumerate(path))


def test_a_gain_that_holds_is_applied_and_then_left_alone(store):
    store.cli("replay", write("events.csv", returns_to_the_start()))
    store.cli("config", "use", "cosine")
    store.cli("config", "set", "max_history=99", "recency_half_life=0.2")
    tuning = store.json("tune", "-n", 1, "--set", "damping=0.2", "--apply")
    assert (tuning["outcome"], tuning["live"], tuning["popular_is_better"]) == (
        "found",
        True,
        False,
    )
    assert tuning["tuned"]["recall"] > 1.1 * tuning["defaults"]["recall"]
    assert store.settings().flat().items() >= tuning["settings"].items()
    assert (store.settings().damping, store.settings().max_history) == (0.2, 99)
    assert store.settings().next_share > 0
    again = store.json("tune", "-n", 1, "--seconds", 0)
    assert (again["outcome"], again["settings"]) == ("current", tuning["settings"])
    assert_verified(store)


def test_noise_keeps_the_defaults_and_is_said_to_favour_popular(store):
    rng = random.Random(0)
    rows = [(rng.randrange(600), int(rng.paretovariate(0.2)) % 500) for _ in range(6000)]
    words = ("tune", write("noise.csv", rows, "user,item"), "--set", "popular_share=0")
    text = cli(*words, "--seconds", 0).stdout
    assert "Keep the defaults" in text
    assert "The popular list does better" in text
    assert not Path(".recstore").exists()
    settings = store.json("config", "set", *text.splitlines()[-1].split()[3:])
    assert settings == Settings(popular_share=0).flat()


def test_a_gain_on_the_searched_data_alone_is_not_kept():
    rng = random.Random(0)
    rows = rows_of(
        (f"u{n // 8}", f"i{rng.randrange(100)}", "view", None, n << 16) for n in range(4000)
    )
    report = tune(Task(rows, {}, Settings(), {}), 60, lambda _: None)
    assert "found" in report
    assert (report["outcome"], report["gain"]) == ("defaults", 0)


@pytest.mark.parametrize(
    "command", ["evaluate --split last", "evaluate --online", "tune --seconds 0"]
)
def test_impressions_change_no_figure(command):
    views = [
        (user, item, (stamp >> 16) // 100 + 10, "view")
        for user, item, *_, stamp in visits(True, 800)
    ]
    shown = [
        (user, item, time + by, "impression") for user, item, time, _ in views for by in (-5, 9999)
    ]
    plain, beside = (
        cli(*command.split(), write("events.csv", rows, "user,item,time,type"), "--json").stdout
        for rows in (views, views + shown)
    )
    assert plain == beside


def test_settings_in_use_stay_unless_something_beats_them(store):
    path = write(
        "events.csv", ((user, item, stamp >> 16) for user, item, *_, stamp in visits(True))
    )
    store.cli("config", "set", "tag_weight=0", "support=19", "recommendations=100")
    before = store.settings().flat()
    assert store.json("tune", path, "-n", 50, "--seconds", 0, "--apply")["outcome"] == "current"
    assert store.settings().flat() == before


def test_the_search_and_the_check_are_split_alike():
    rows = rows_of(
        (f"u{n % 50}", f"i{n}", "view", None, stamp_of(max(n, 880))) for n in range(1000)
    )
    assert split(rows, 0, share=0.1).method == "time"
    assert [each.method for each in nested_splits(rows, 0, None, 0.1)] == ["hold-out"] * 2
    with pytest.raises(InvalidInput, match="share one"):
        split(rows.take(slice(500)), 0, "last")
