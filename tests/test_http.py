import re
from urllib.request import Request, urlopen

import jsonschema
import pytest

from tests.conftest import cli, events, everything_in, rows
from tests.web import Web


def test_events_go_in_and_lists_come_out(cosine, web):
    assert web.ask("/events", {"op": "set_item", "item": "B", "title": "Bee"})[0] == 202
    status, answer = web.ask("/events", events("u1:A,B; u2:A"), wait="true")
    assert (status, answer["accepted"]) == (200, 3)
    (result,) = web.get("/recommendations", user="u2")["results"]
    assert result == {"item": "B", "score": 0.5946, "source": "model", "title": "Bee"}
    assert [record["item"] for record in web.get("/history", user="u1")["results"]] == ["B", "A"]


def test_a_long_numeric_id_keeps_every_digit(store, web):
    web.ask("/events", {"user": 10**25 + 1, "item": 9007199254740993}, wait="true")
    assert store.history(str(10**25 + 1))[0].item == "9007199254740993"


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ([{"user": "u", "item": "A"}, {"user": "u"}], 422, "index 1: item is missing"),
        ('{"user": "u", "item": "A", "value": NaN}', 422, "finite"),
        ('{"user": "u"', 400, "not JSON"),
        ("7", 422, "an event object"),
        ([7], 422, "index 0"),
        (events("u:A") * 10_001, 413, "at most 10,000"),
    ],
    ids=range(6),
)
def test_a_bad_body_queues_nothing(store, web, body, status, cause):
    found, answer = web.ask("/events", body)
    assert (found, cause in answer["error"]) == (status, True)
    assert not store.redis.exists(store.keys.events)


def test_a_huge_body_is_refused_unread(web):
    assert web.ask("/events", "x", {"Content-Length": str(10**9)})[0] == 413


@pytest.mark.parametrize(
    ("path", "query"),
    [
        ("/recommendations", {}),
        ("/recommendations", {"user": "u", "n": 501}),
        ("/recommendations", {"user": "u", "n": "many"}),
        ("/recommendations", {"user": "u", "include_seen": "perhaps"}),
        ("/similar", {}),
        ("/popular", {"n": 0}),
        ("/history", {"user": ""}),
        ("/item", {"item": "x" * 300}),
    ],
)
def test_a_bad_query_names_its_cause(web, path, query):
    status, answer = web.ask(path, **query)
    assert (status, list(answer)) == (422, ["error"])


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.example:8000"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_other_sites_can_neither_read_nor_write(store, web, headers):
    assert web.ask("/history", headers=headers, user="u")[0] == 403
    assert web.ask("/events", events("u:A"), headers)[0] == 403
    assert not store.redis.exists(store.keys.events)


def test_a_key_guards_every_route_with_data(idle, tmp_path):
    with Web(idle.server.url, tmp_path, idle.keys.namespace, key="s3cret") as web:
        paths = set(web.get("/openapi.json")["paths"]) - {"/health", "/metrics"}
        assert {"/events", "/recommendations", "/history", "/explain"} <= paths
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "s3cret"}):
            assert {web.ask(path, headers=headers)[0] for path in paths} == {401}
        right = {"Authorization": "Bearer s3cret", "Host": "recs.example"}
        assert web.ask("/events", events("u:A"), right)[0] == 202
        assert "recstore_lag_events 1.0" in web.get("/metrics")


def test_no_other_address_without_a_key(idle):
    assert "RECSTORE_API_KEY" in idle.cli("serve", "--host", "0.0.0.0", status=1).stderr


def test_metrics_count_events_and_requests(store, web):
    store.xadd(user="no item")
    store.load("u:A,B")
    pattern = r'recstore_request_duration_seconds_count{route="/popular"} (.*)'
    (before,) = re.findall(pattern, web.get("/metrics"))
    web.get("/popular")
    metrics = web.get("/metrics")
    assert 'recstore_events_applied_total{namespace="one"} 2.0' in metrics
    assert 'recstore_events_rejected_total{namespace="one"} 1.0' in metrics
    assert re.findall(pattern, metrics) == [str(float(before) + 1)]


def test_503_with_a_cause_while_redis_is_down(start, tmp_path):
    server = start.server()
    with Web(server.url, tmp_path) as web:
        web.get("/recommendations", user="u")
        server.stop()
        for status, answer in (
            web.ask("/health"),
            web.ask("/recommendations", user="u"),
            web.ask("/events", events("u:A")),
        ):
            assert (status, "cannot reach Redis" in answer["error"]) == (503, True)
        assert "recstore_redis_up 0.0" in web.get("/metrics")
        server.start()
        assert web.get("/recommendations", user="u") == {"results": []}


def test_a_port_that_is_taken_is_named(web, idle):
    assert "--port" in cli("serve", "--port", web.port, url=idle.server.url, status=1).stderr


@pytest.mark.parametrize(
    ("path", "query", "remedy"),
    [
        ("/recommendations", {"user": "u", "tags": "x"}, "'tags'; did you mean 'tag'?"),
        ("/similar", {"item": "A", "N": 3}, "did you mean 'n'?"),
        ("/history", {"user_id": "u"}, "did you mean 'user'?"),
        ("/status", {"verbose": 1}, "no parameter"),
    ],
)
def test_an_unknown_parameter_is_refused_with_the_nearest(web, path, query, remedy):
    status, answer = web.ask(path, **query)
    assert (status, remedy in answer["error"]) == (422, True)


def test_a_misspelled_wait_queues_nothing(store, web):
    assert web.ask("/events", events("u:A"), wiat="true")[0] == 422
    assert not store.redis.exists(store.keys.events)


def test_other_names_for_fields(store, web):
    event = {"user": "u", "item": "A", "event_type": "purchase", "timestamp": "2020-01-01"}
    web.ask("/events", event, wait="true")
    assert rows(store.history("u")) == [("A", "purchase", None, 1577836800, 1)]


def test_the_schema_says_which_routes_need_no_key(idle, tmp_path):
    with Web(idle.server.url, tmp_path, idle.keys.namespace, key="s3cret") as web:
        schema = web.get("/openapi.json")
        for path, methods in schema["paths"].items():
            operation = next(iter(methods.values()))
            needs_key = bool(operation.get("security", schema["security"]))
            assert (web.ask(path)[0] == 401) == needs_key, path


def test_answers_have_the_shape_that_the_schema_gives(store, web):
    store.xadd(user="no item")
    store.set_item("B", title="Bee")
    store.load("u1:A,B; u2:A")
    schema, given = (
        web.get("/openapi.json"),
        {"user": "u2", "item": "B", "text": "bee", "tag": "x", "receipt": "0-0"},
    )
    for component in schema["components"]["schemas"].values():
        component["additionalProperties"] = False
    for path in schema["paths"].keys() - {"/events", "/configure", "/metrics"}:
        operation = schema["paths"][path]["get"]
        names = {each["name"] for each in operation["parameters"]} & given.keys()
        status, answer = web.ask(path, **{name: given[name] for name in names})
        shape = operation["responses"]["200" if status == 200 else "4XX"]["content"]
        shape = shape["application/json"]["schema"]
        assert shape
        jsonschema.validate(answer, shape | {"components": schema["components"]})


@pytest.mark.parametrize(
    "event",
    [
        {"user": "u", "item": 7},
        {"user": "u", "item": "A", "op": "add", "rating": 4, "timestamp": 5},
        {"op": "forget_user", "user": "u"},
        {"op": "set_item", "item": "A", "hidden": True},
        {"op": "merge_user", "user": "u", "into": "v"},
        {},
        {"user": "u"},
        {"user": "u", "item": None},
        {"user": "u", "item": ""},
        {"op": "remove", "item": "A"},
        {"op": "set_item", "item": "A"},
        {"op": "merge_user", "user": "u"},
    ],
)
def test_the_schema_requires_of_an_event_what_the_server_does(store, web, event):
    body = web.get("/openapi.json")["paths"]["/events"]["post"]["requestBody"]
    validator = jsonschema.Draft202012Validator(body["content"]["application/json"]["schema"])
    assert validator.is_valid(event) == (web.ask("/events", event, wait="true")[0] == 200)


def test_one_server_answers_for_each_of_its_namespaces(store, other_store, web):
    assert web.get("/namespaces") == {"namespaces": ["one", "two"]}
    assert web.ask("/events", events("u:A"), wait="true")[0] == 200
    assert web.ask("/events", events("u:B"), wait="true", namespace="two")[0] == 200
    assert web.get("/history", user="u")["results"][0]["item"] == "A"
    assert web.ask("/history", {"user": "u", "namespace": "two"})[1]["results"][0]["item"] == "B"
    assert web.ask("/status", namespace="three")[0] == 404
    assert web.ask("/events", {"user": "u", "item": "C", "namespace": "two"})[0] == 422


def test_no_filter_is_dropped_for_being_given_twice(web):
    assert "given twice" in web.ask("/popular", where=['{"a": 1}', '{"b": 2}'])[1]["error"]


def test_a_load_balancer_may_ask_by_head(web):
    with urlopen(Request(f"{web.url}/health", method="HEAD")) as answer:
        assert (answer.status, answer.read()) == (200, b"")


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"user": 7, "exclude": [8]}, 200, "results"),
        ({"user": "u", "tags": ["x"]}, 422, "did you mean 'tag'"),
        ({"user": ["u"]}, 422, "user must be text"),
        ({"user": "u", "where": "price<5"}, 422, "where is not JSON"),
        (["u"], 422, "JSON object"),
        ("{", 400, "not JSON"),
    ],
    ids=range(6),
)
def test_a_read_takes_its_parameters_as_a_body(store, web, body, status, cause):
    answer = web.ask("/recommendations", body)
    assert (answer[0], cause in str(answer[1])) == (status, True)


def test_recent_users_come_newest_first_and_an_erasure_takes_one_out_at_once(store, web):
    store.push_many({"user": f"user-{n}", "item": "A", "time": 1000 + n} for n in range(30))
    store.wait()
    expected = [{"user": f"user-{n}", "time": 1000 + n} for n in range(29, 17, -1)]
    assert web.get("/recent-users")["results"] == expected
    store.wait(store.forget_user("user-29"))
    assert b"user-29" not in everything_in(store.redis)


def test_a_search_finds_every_word_in_titles_and_ids_alone(store, web):
    titles = {"a": 'Große 12" Pfanne', "b": "GROSSE Pfanne", "pan-7": None, "c": "Topf"}
    for item, title in titles.items():
        store.set_item(item, title=title, tags="pfanne")
    store.wait()

    def found(text):
        return [each["item"] for each in web.get("/search", text=text)["results"]]

    assert (found("pfanne große"), found('12"'), found("PAN-")) == (["b", "a"], ["a"], ["pan-7"])
    assert found("stamps") == found(" ") == []


def test_settings_change_only_by_post_and_never_drop_records_unasked(store, web):
    store.wait(store.push("u", "A", time=5))
    change = {"changes": {"retention_days": 1}}
    assert web.ask("/configure", changes='{"neighbours": 5}')[0] == 405
    assert web.ask("/preview", {"changes": {f"weights.{n}": 1 for n in range(201)}})[0] == 422
    assert web.ask("/preview", change)[1]["drops"] == 1
    assert "would drop 1 record" in web.ask("/configure", change)[1]["error"]
    receipt = web.ask("/configure", change | {"confirm": True})[1]["receipt"]
    assert (web.get("/wait", receipt=receipt), store.history("u")) == ({"fate": "visible"}, [])
