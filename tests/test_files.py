"""A file as people really save it gives the rows of a clean one, or a message that says why not."""

import csv
import gzip
import json
import math
from pathlib import Path

import duckdb
import pytest

from recstore.domain.stamps import NO_TIME
from recstore.errors import UnreadableFile
from recstore.files.interactions import Interactions
from recstore.files.options import ReadOptions
from tests.conftest import assert_verified
from tests.test_events import ODD_IDS

CLEAN = "user,item,value,time\n17850,0104257,4.5,1705314600\n2,1234567890123456789,3,1706832000\n"
ROWS = [
    ("17850", "0104257", "view", 4.5, 1705314600000),
    ("2", "1234567890123456789", "view", 3, 1706832000000),
]
OBJECTS = [
    {"userId": 17850.0, "movieId": "0104257", "rating": 4.5, "timestamp": "2024-01-15T10:30:00Z"},
    {"userId": 2, "movieId": 1234567890123456789, "rating": 3, "timestamp": 1706832000},
]


def read(content, name="events.csv", **options):
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    source = Interactions([Path(name)], ReadOptions(**options))
    rows, report = source.whole(), source.report
    columns = zip(rows.user, rows.item, rows.type, rows.value, rows.time, strict=True)
    found = [
        (rows.users[user], rows.items[item], rows.types[kind], None if math.isnan(v) else v, time)
        for user, item, kind, v, time in columns
    ]
    return sorted(found, key=lambda row: row[:2]), report


def with_times(first, second):
    return CLEAN.replace("1705314600", first).replace("1706832000", second)


SAME_AS_CLEAN = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 1),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("4.5", '"4,5"'),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Ratings by user, 2024\n\n" + CLEAN,
    "padded title": "Export,,,\n,,,\n" + CLEAN,
    "blank rows": CLEAN.replace("\n2,", "\n\n,,,\n  \n2,") + "\n\n",
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", " , "),
    "all quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "usual names": CLEAN.replace("user,item,value,time", "Customer ID,StockCode,RATING,event-time"),
    "ids as floats": CLEAN.replace("17850", "17850.0").replace("\n2,", "\n2.0,"),
    "gzip": gzip.compress(CLEAN.encode()),
    "milliseconds": with_times("1705314600000", "1706832000000"),
    "iso": with_times("2024-01-15T11:30+01:00", "2024-02-02"),
    "utc": with_times("2024-01-15 10:30:00 UTC", "2024/02/02 00:00:00 UTC"),
    "offset": with_times("2024-01-15 12:30:00 +0200", "2024-02-01 19:00:00 -05:00"),
    "day first": with_times("15.01.2024 10:30", "02.02.2024"),
    "month first": with_times("1/15/24 10:30 AM", "2/2/24 12:00 AM"),
    "month names": with_times("15-Jan-2024 10:30", '"Feb 2, 2024"'),
    "json lines": "\n\n".join(map(json.dumps, OBJECTS)),
    "json array": json.dumps(OBJECTS, indent=2),
}


@pytest.mark.parametrize("variant", SAME_AS_CLEAN)
def test_variants_read_as_the_clean_file(variant):
    rows, report = read(SAME_AS_CLEAN[variant], name="a [1]*.txt")
    assert (rows, report.skipped) == (ROWS, 0)


def test_parquet():
    duckdb.sql(
        """COPY (FROM (VALUES (17850.0::DOUBLE, '0104257', 4.5, TIMESTAMP '2024-01-15 10:30'),
        (2, '1234567890123456789', 3, '2024-02-02')) t(user_id, sku, rating, ts)) TO 'e.parquet'"""
    )
    assert read(None, "e.parquet")[0] == ROWS


NUMBERED = {"columns": {"user": "1", "item": "2", "value": "3", "time": "4"}}
BODY = CLEAN.partition("\n")[2]


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (BODY, "--user N --item N(.|\n)*17850", NUMBERED),
        ("who,what,how,when\n" + BODY, "--user", NUMBERED),
        (BODY.replace(",", "::"), "--delimiter", NUMBERED | {"delimiter": "::"}),
        (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
        (("Café\n" + CLEAN).encode("cp1252"), "--encoding", {"encoding": "cp1252"}),
        (CLEAN.replace("value", "user_id"), "--user 1 .* or --user 3", NUMBERED),
        (CLEAN.replace("4.5", '"4,500"'), "--decimal", {"decimal": ","}),
    ],
    ids=range(7),
)
def test_an_unclear_file_names_the_flag_that_settles_it(content, message, options):
    with pytest.raises(UnreadableFile, match=message):
        read(content)
    assert read(content, **options)[0] == ROWS


@pytest.mark.parametrize(
    ("text", "time_format"),
    [("02/01/2024", "%d/%m/%Y"), ("20240102", "%Y%m%d"), ("45293", "excel")],
)
def test_an_unclear_date_needs_a_format(text, time_format):
    with pytest.raises(UnreadableFile, match="--time-format"):
        read(content := f"user,item,date\nu,A,{text}\n")
    assert read(content, time_format=time_format)[0][0][4] == 1704153600000


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (",B,1,1", "the user is missing"),
        ("NA,B,1,1", "the user is missing"),
        ("u2,NULL,1,1", "the item is missing"),
        ("u2," + "x" * 257 + ",1,1", "over 256 bytes"),
        ("1.23457E+18,B,1,1", "scientific notation"),
        ("u2,B,five,1", "not a number"),
        ("u2,B,NaN,1", "not a number"),
        ("u2,B,inf,1", "not between"),
        ("u2,B,1,soon", "time cannot be read"),
        ("u2,B,1,2999-01-01", "more than a day ahead"),
        ("u2,B", "too few fields"),
        ("u2,B,1,1,extra", "too many fields"),
        ('u2,"B,1,1', "quote"),
        ("\ufeffuser,item,value,time", "repeats the header"),
        ("user,item,value,time", "repeats the header"),
    ],
)
@pytest.mark.parametrize("ending", ["\nu3,C,1,1\n", ""])
def test_a_bad_row_is_skipped_and_located(bad, cause, ending):
    content = f'user,item,value,time\n\nu1,"two\nlines",1,1\n{bad}{ending}'
    rows, report = read(content, rejects=Path("bad.csv"))
    assert [row[0] for row in rows] == ["u1", "u3"][: 1 + bool(ending)]
    ((found,),) = [report.summary()["causes"]]
    assert (cause in found["cause"], found["lines"], found["count"]) == (True, [5], 1)
    assert list(csv.reader(Path("bad.csv").read_text().splitlines()))[1][3] == bad


def test_a_bad_json_line_is_skipped_and_located():
    rows, report = read('{"user":"a","item":"A"}\n\n{"user":"b"}\n{"user":" NA","item":"C"}\n{"us')
    assert [row[0] for row in rows] == [" NA", "a"]
    assert [cause["lines"] for cause in report.summary()["causes"]] == [[3], [5]]


@pytest.mark.parametrize(
    "content",
    [
        "",
        "\n",
        "user,item\n",
        "user,item\n,A\n",
        "[]",
        b"PK\x03\x04",
        gzip.compress(b"a" * 99, mtime=0)[:-9],
    ],
)
def test_a_file_with_no_usable_row_is_refused(content):
    with pytest.raises(UnreadableFile, match=r"events\.csv"):
        read(content)


@pytest.mark.parametrize("number", ["1,250.5", "1.250,5", "1 250,5", "1\u202f250.5", "1.2505e3"])
def test_thousands_separators(number):
    assert read(f'user,item,plays\nu,A,"{number}"\n')[0][0][3] == 1250.5


def test_an_id_that_is_also_a_column_name_costs_no_row():
    numbered = {"user": "1", "item": "2"}
    assert len(read("1,book\n2,pen\n", columns=numbered)[0]) == 2
    with pytest.raises(UnreadableFile, match="--no-header"):
        read("ann,book\nbo,pen\n", columns=numbered)
    assert len(read(None, columns=numbered, header=False)[0]) == 2


BY_NUMBER = {"columns": {"user": "1", "item": "2"}}


@pytest.mark.parametrize(
    ("content", "options", "pairs"),
    [
        ("user,item,a,b,c\nu1,A,x,y,z\nu2,B,member,movie,action\n", {}, "u1:A u2:B"),
        ("al,tool\nbo,abba\nvisitor,game\n", BY_NUMBER, "al:tool bo:abba visitor:game"),
        ("Sales, by day\nuser,item\nu1,A\n", {}, "u1:A"),
        ("user;item;tags\nu1;A;red,blue,green,big\nu2;B;a,b,c,d\n", {}, "u1:A u2:B"),
        ('user\titem\nu1\t"A\nu2\t12"\n', {"quotes": False}, 'u1:"A u2:12"'),
        ("user;item\n17.000;A\n17;B\n", {}, "17:B 17.000:A"),
        (",user,1.0,2.0\n0,101,1,0\n1,102,0,1\n", {"wide": True}, "101:1 102:2"),
    ],
)
def test_lookalikes_cost_no_row_and_merge_no_ids(content, options, pairs):
    rows, report = read(content, **options)
    assert (" ".join(f"{row[0]}:{row[1]}" for row in rows), report.skipped) == (pairs, 0)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("u1\tCrosby, Stills, Nash\nu2\tA, B, C\n", BY_NUMBER, "--delimiter"),
        ("user,item,time\nu,A,20240105\nu,B,0\n", {}, "--time-format"),
        ("user,item,time\nu,A,01/02/24\n", {"time_format": "%d/%m/%Y"}, "time cannot be read"),
        ('user\titem\nu1\t"A\n', {}, "--no-quotes"),
        ('{"user": {"id": 1}, "item": "A"}\n{"user": 1, "item": "B"}', {}, "several columns"),
        ('{"user": 9.007199254740992e22, "item": "A"}', {}, "lost digits"),
        ("user,item,type\nu,A,\u2003\n", {}, "type is blank"),
    ],
)
def test_what_would_be_misread_is_refused(content, options, message):
    with pytest.raises(UnreadableFile, match=message):
        read(content, **options)


def test_ids_that_only_look_like_floats_are_kept():
    assert [row[1] for row in read("user,item\nu,1.0\nu,1.5\n")[0]] == ["1.0", "1.5"]


def test_a_price_is_no_value_and_flags_supply_what_is_missing():
    rows, report = read("user,item,price,quantity\nu,A,9.5,2\n", as_type="Purchase", as_of="60")
    assert rows == [("u", "A", "purchase", None, 60_000)]
    assert report.files[0]["ignored"] == ["price", "quantity"]


def test_a_removal_in_a_file_is_never_taken_for_an_add():
    rows, report = read("user,item,op\nu,A,add\nu,B,remove\nu,C,\n")
    assert ([row[1] for row in rows], report.skipped) == (["A", "C"], 1)


def test_a_wide_matrix():
    rows, _ = read("user,A,B b\nu1,0,4\nu2,2.5,\nu3,0.0,0\n", wide=True)
    assert rows == [("u1", "B b", "view", 4, NO_TIME), ("u2", "A", "view", 2.5, NO_TIME)]


def test_replay_reports_and_a_dry_run_writes_nothing(idle):
    Path("a.csv").write_text("user,item,type\nu1,A,Cart\n,B,view\nu1,A,cart\n")
    more = {"input": "item\tuser\nB\tu1\n"}
    report = idle.json("replay", "a.csv", "-", "--dry-run", **more)
    assert [report[name] for name in ("read", "accepted", "skipped", "repeats")] == [4, 3, 1, 1]
    assert report["types"] == {
        "cart": {"count": 2, "meaning": "cart", "weight": 3},
        "view": {"count": 1, "meaning": "view", "weight": 1},
    }
    assert not idle.redis.exists(*idle.keys.all())
    assert list(Path().iterdir()) == [Path("a.csv")]
    assert "the user is missing" in idle.cli("replay", "a.csv", "-", **more).stdout
    assert len(idle.history("u1")) == 2
    assert "No such file" in idle.cli("replay", "absent.csv", status=1).stderr


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.parquet"])
def test_an_export_replays_to_the_same_records_and_lists(store, other_store, name):
    odd = [
        *ODD_IDS,
        "=1+1",
        "'=x",
        "-5",
        "@a",
        " padded ",
        "NA",
        "17850.0",
        "a\r\nb",
        "\t",
        "1.5E+18",
    ]
    store.cli("replay", "-", input="user,item\nuntimed,007\nuntimed,7\n")
    store.push_many(
        {"user": user, "item": item, "type": "+t", "value": n / 7 - 0.2, "time": n * 1e7 - 0.001}
        for n, user in enumerate(odd)
        for item in odd[: n + 2]
    )
    store.cli("export", "events", name)
    assert other_store.json("replay", name)["skipped"] == 0
    for user in [*odd, "untimed"]:
        assert sorted(other_store.history(user), key=repr) == sorted(store.history(user), key=repr)
        assert other_store.recommend(user) == store.recommend(user)
    assert_verified(other_store)
    if name.endswith(".csv"):
        with Path(name).open(newline="") as file:
            assert not any(cell[0] in "=+-@\t\r" for row in csv.reader(file) for cell in row[:3])


def test_exported_lists(cosine):
    cosine.load("u1:A,=B; u2:A")
    cosine.cli("export", "recs", "recs.jsonl")
    expected = {"user": "u2", "rank": 1, "item": "=B", "score": 0.5946}
    assert json.loads(Path("recs.jsonl").read_text()) == expected
    cosine.cli("export", "similar", "similar.csv")
    assert "A,1,'=B,0.7071,1" in Path("similar.csv").read_text()
