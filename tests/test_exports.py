"""What trackers, shops and databases export. The files in samples/ are synthetic."""

import csv
import gzip
import json
import sqlite3
import zipfile
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import openpyxl
import pytest

from recstore.domain.stamps import NO_TIME
from recstore.errors import InvalidInput, UnreadableFile
from recstore.files import archives
from recstore.files.catalogue import Catalogue
from recstore.files.options import ReadOptions
from recstore.files.workspace import workspace
from tests.conftest import items
from tests.test_files import read

SAMPLES = Path(__file__).parent / "samples"


def at(text):
    return round(1000 * datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp())


EVENTS = {
    "segment.jsonl": [
        ("anon-1", "tent", "product viewed", None, at("2024-03-01 10:00")),
        ("u1", "fuel", "order completed", None, at("2024-03-01 10:05")),
        ("u1", "stove", "product added", None, at("2024-03-01 10:02")),
        ("u1", "stove", "order completed", None, at("2024-03-01 10:05")),
    ],
    "ga4.jsonl": [
        ("111.222", "tent", "view_item", None, at("2024-03-01 10:00")),
        ("u1", "fuel", "purchase", None, at("2024-03-01 10:05")),
        ("u1", "stove", "purchase", None, at("2024-03-01 10:05")),
        ("u1", "tent", "view_item_list", None, at("2024-03-01 10:02")),
        ("u1", "torch", "view_item_list", None, at("2024-03-01 10:02")),
    ],
    "reviews.jsonl": [
        ("u1", "0000000017", "purchase", 1, at("2014-01-30")),
        ("u1", "B000000002", "purchase", 5, at("2014-01-31")),
    ],
    "feedback.jsonl": [
        (user, item, "star", None, at("2024-03-01"))
        for user, item in (("u1", "A"), ("u1", "B"), ("u2", "A"))
    ],
    "ratings.inter": [
        ("u1", "A", "purchase", 5, 881250949000),
        ("u1", "B", "purchase", 4, 881250950000),
        ("u2", "A", "purchase", 1, 891717742000),
    ],
    "order-lines.csv": [
        ("u1", "A", "purchase", None, at("2024-03-01 10:00")),
        ("u1", "B", "purchase", None, at("2024-03-01 10:00")),
        ("u2", "A", "purchase", None, at("2024-03-02 09:00")),
        ("u2", "A", "refund", None, at("2024-03-05 09:00")),
    ],
    "transactions.csv": [
        ("u1", "0541500023", "purchase", None, at("2018-09-21")),
        ("u1", "0663700001", "purchase", None, at("2018-09-20")),
    ],
}
CATALOGUES = {
    "products-postgres.csv": (
        {"attributes": ["price", "in_stock"]},
        [
            {"item": "tent", "title": "Tent", "tags": ["camping", "outdoor gear"]}
            | {"attrs": {"price": 199, "in_stock": True}},
            {"item": "stove", "title": "Stove", "tags": []}
            | {"attrs": {"price": 40, "in_stock": False}},
        ],
    ),
    "products-variants.csv": (
        {"columns": {"item": "Handle"}, "attributes": ["price=Variant Price", "vendor"]},
        [
            {"item": "shirt", "title": "Linen shirt", "tags": ["summer", "linen"]}
            | {"attrs": {"price": 30, "vendor": "Acme"}}
        ],
    ),
}


def typed(cell):
    """As a spreadsheet would take it, but for ids with leading zeros."""
    if isinstance(cell, dict | list):
        return json.dumps(cell)
    if isinstance(cell, str) and not cell.startswith("00") and not cell[1:].startswith(("6", "5")):
        with suppress(ValueError):
            return float(cell)
        with suppress(ValueError):
            return datetime.fromisoformat(cell.removesuffix("Z"))
    return cell or None if isinstance(cell, str) else cell


def grid(sample):
    lines = sample.read_text().splitlines()
    if sample.suffix != ".jsonl":
        return list(csv.reader(lines, delimiter="\t" if sample.suffix == ".inter" else ","))
    objects = list(map(json.loads, lines))
    names = list({name: None for each in objects for name in each})
    return [names, *([each.get(name) for name in names] for each in objects)]


def save_workbook(sheets, name="saved.xlsx"):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(name)
    return name


def save_database(tables, name="saved.db"):
    with closing(sqlite3.connect(name)) as database, database:
        for table, (header, *rows) in tables.items():
            database.execute(f'CREATE TABLE "{table}" ({", ".join(map(json.dumps, header))})')
            marks = ", ".join("?" * len(header))
            database.executemany(f'INSERT INTO "{table}" VALUES ({marks})', rows)
    return name


def save_archive(members, name="saved.zip"):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in members.items():
            archive.writestr(member, content)
    return name


def saved_as(form, sample):
    cells = [list(map(typed, row)) for row in grid(sample)]
    if form == "workbook":
        return save_workbook({"Data": [["Exported today"], [], *cells], "Notes": [["Read me"]]})
    if form == "database":
        return save_database(
            {"data": [[str(c) if type(c) is datetime else c for c in row] for row in cells]}
        )
    if form == "archive":
        others = {"README.txt": "Hello", f"__MACOSX/._{sample.name}": "x", "export/": ""}
        return save_archive({f"export/{sample.name}": sample.read_bytes()} | others)
    if form == "parquet":
        source = "read_json(?)" if sample.suffix == ".jsonl" else "read_csv(?)"
        duckdb.sql(f"FROM {source}", params=[str(sample)]).write_parquet("saved.parquet")
        return "saved.parquet"
    Path(sample.name).write_text("\ufeff" + sample.read_text(), newline="\r\n")
    return sample.name


def catalogue(content, name="items.csv", **options):
    if content is not None:
        Path(name).write_text(content)
    with workspace() as space:
        source = Catalogue(space, Path(name), ReadOptions(**options))
        details = list(source.details())
    for each in details:
        if "tags" in each:
            each["tags"] = [tag.strip() for tag in each["tags"] if tag]
    return details, source.report


def notes(report):
    return " ".join(report.files[0]["notes"])


FORMS = ["windows", "workbook", "database", "archive", "parquet"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("sample", EVENTS)
def test_events_in_any_form(sample, form):
    rows, report = read(None, saved_as(form, SAMPLES / sample), as_type="purchase")
    assert (rows, report.skipped) == (EVENTS[sample], 0)
    assert report.passed_over == (sample in ("segment.jsonl", "ga4.jsonl"))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("sample", CATALOGUES)
def test_catalogues_in_any_form(sample, form):
    options, expected = CATALOGUES[sample]
    assert catalogue(None, saved_as(form, SAMPLES / sample), **options)[0] == expected


def test_the_samples_through_the_command_line(store):
    assert "ratings" in store.cli("replay", SAMPLES / "reviews.jsonl").stdout
    said = store.cli("replay", *(SAMPLES / name for name in ("feedback.jsonl", "ga4.jsonl"))).stdout
    assert "0 throughout" in said
    assert "name no item: session_start 1" in said
    assert list(Path().iterdir()) == []
    assert items(store.recommend("u2", 1)) == ["B"]
    assert "torch" not in {record.item for record in store.history("u1")}
    said = store.cli("replay", SAMPLES / "order-lines.csv", "--as-type", "purchase").stdout
    assert "read as refunds" in said
    assert (items(store.again("u1")), store.again("u2")) == (["fuel", "stove", "A", "B"], [])
    store.cli("items", SAMPLES / "products-postgres.csv", "--attr", "price", "--attr", "in_stock")
    where = {"price": {"gt": 100}, "in_stock": True, "tags": "outdoor gear"}
    assert items(store.popular(where=where)) == ["tent"]


def lines(*objects):
    return "\n".join(map(json.dumps, objects))


def test_paths_through_arrays_keep_each_element_together():
    orders = [{"at": 5, "lines": [{"sku": "A", "n": 2}, {"sku": "B"}, {"sku": "C", "n": 4}]}]
    content = lines(
        {"who": {"id": 1}, "orders": orders},
        {"who": {"id": 1}, "orders": [{"at": 6, "lines": {"sku": "D", "n": 1}}]},
        {"who": {"id": 2}, "orders": []},
    )
    columns = {"user": "who.id", "item": "orders.lines.sku", "value": "orders.lines.n"}
    rows, report = read(content, columns=columns | {"time": "orders.at"})
    assert [(row[1], *row[3:]) for row in rows] == [
        ("A", 2, 5000),
        ("B", None, 5000),
        ("C", 4, 5000),
        ("D", 1, 6000),
    ]
    assert (report.passed_over, report.skipped) == (1, 0)


def test_the_first_order_may_come_late_and_unset_items_are_passed_over():
    page = {"event_name": "page_view", "user_pseudo_id": "p", "items": []}
    order = page | {"event_name": "purchase", "items": [{"item_id": i} for i in ("A", "(not set)")]}
    rows, report = read(lines(*[page] * 30_000, order))
    assert (rows, report.passed_over) == ([("p", "A", "purchase", None, NO_TIME)], 30_001)


def test_a_warehouse_table_of_segment():
    content = """id,anonymous_id,user_id,event,product_id,value,received_at,timestamp
        m1,anon-1,,product_viewed,A,199,2024-03-02,2024-03-01
        m2,anon-2,17850.0,product_added,B,40,2024-03-02,2024-03-01
        m3,anon-2,17850.0,signed_up,,,2024-03-02,2024-03-01
        m4,anon-2,17850.0,product_added,,40,2024-03-02,2024-03-01"""
    rows, report = read(content)
    assert [(row[0], *row[3:]) for row in rows] == [
        (user, None, at("2024-03-01")) for user in ("17850", "anon-1")
    ]
    assert (report.passed_over, report.skipped) == (1, 1)


def test_several_columns_for_the_user():
    content = "login,cookie,item\n7.0,111.220,A\n,111.220,B\nNULL,,C\n"
    rows, report = read(content, columns={"user": "login,cookie"})
    assert ([row[0] for row in rows], report.skipped) == (["111.220", "7"], 1)


@pytest.mark.parametrize("digits", ["", "000", "000000", "000000000"])
def test_unix_times_in_any_unit(digits):
    assert read(f"user,item,when\nu,A,1709287200{digits}\n")[0][0][4] == at("2024-03-01 10:00")


@pytest.mark.parametrize(
    ("header", "cells", "value", "time", "said"),
    [
        ("seen_on", "15 Jan 2024", None, at("2024-01-15"), "seen_on reads as times, and is used"),
        ("date_paid", '"Mon, 15 Jan 2024 00:00:00 GMT"', None, at("2024-01-15"), "and is used"),
        ("order_id,price", "1709287200,2.5", None, NO_TIME, ""),
        ("app_version,barcode", "1.2.24,1709287200", None, NO_TIME, ""),
        ("birth_date", "1990-01-15", None, NO_TIME, "birth_date reads as times, but is not used"),
        ("avg_rating,my_rating", "4.2,2", 2, NO_TIME, "my_rating reads as ratings, and is used"),
        ("content_rating,operating_system", "PG,10", None, NO_TIME, ""),
    ],
)
def test_times_and_ratings_under_other_names(header, cells, value, time, said):
    rows, report = read(f"user,item,{header}\nu,A,{cells}\n")
    assert rows[0][3:] == (value, time)
    assert said in notes(report) and bool(said) == bool(notes(report))


def test_numbers_that_may_be_ratings_are_pointed_out():
    rows, report = read("user,item,verdict,qty\nu,A,5,5\nu,B,4,4\nu,C,2,2\n")
    assert rows[0][3] is None
    assert notes(report) == "verdict reads as ratings, but is not used unless you give --value 3"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("user,item,ordered,shipped\nu,A,2024-01-15,2024-01-17\n", "--time 3 .* or --time 4"),
        ("user,item,my_rating,stars_given\nu,A,4,5\n", "--value 3 .* or --value 4"),
        *(
            (f"user,item,time\nu,A,{number}\n", "--time-format %")
            for number in (240105, 150124, 15012024, 202401, 202401151030)
        ),
        ("user,item,t_dat\nu,A,45296\nTotal,,none\n", "--time-format excel"),
        ("user,item,time\nu,A,2460324.5\n", "--time-format julian"),
        (lines({"user": ["a", "b"], "item": ["A", "B"]}), "different arrays"),
        ('{"user":1,"item":1,"x":' + "[" * 65 + "]" * 65 + "}", "nested more than 64"),
        ('{"user":1,"item":1,"x":' + "[" * 10**5 + "]" * 10**5 + "}", "nested more than 64"),
    ],
    ids=range(12),
)
def test_what_is_unclear_or_past_a_limit_is_refused(content, message):
    with pytest.raises(UnreadableFile, match=message):
        read(content)


@pytest.mark.parametrize(
    "rows",
    [
        'u1,"12 inch,A\nu2,x,B\nu3,5",C\n',
        'u1,"12 inch,A\nu2,"a, b",B\nu3,"Big" one,C\n',
        'u1,"one,\ntwo, three",A\nu2,"open,B\nu3,"x\n""y""",C',
    ],
)
def test_stray_quotes_in_a_column_that_is_not_used_cost_no_row(rows):
    found, report = read("user,note,item\n" + rows)
    assert ([row[1] for row in found], report.skipped) == (["A", "B", "C"], 0)
    assert "first on line" in notes(report)


def test_the_name_of_the_temporary_folder_has_no_effect(monkeypatch):
    (folder := Path("c0=zz/json=zz").resolve()).mkdir(parents=True)
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    for content in ("user,item\nu,A\n", '{"user":"u","item":"A"}', '[{"user":"u","item":"A"}]'):
        assert read(content)[0][0][:2] == ("u", "A")


ORDERS = """Customer ID,StockCode,Quantity,Price,InvoiceDate,Gift,Country
1234567890123456789,007,10,"1,5",15.01.2024,true,UK
1234567890123456788,7,9,"10,25",02.02.2024,false,
3,8,-1,"0,5",03.03.2024,false,d'Ivoire
"""


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("Quantity > 9", "007"),
        ("quantity * price > 20 OR Gift", "007 7"),
        ("Price > Quantity", "7 8"),
        ("Country != 'UK' AND StockCode::TEXT NOT LIKE '0%' AND Price IS NOT NULL", "7 8"),
        ("StockCode = '007'", "007"),
        ("StockCode LIKE '0%' AND abs(Quantity) > 1", "007"),
        ('"Customer ID" = 1234567890123456788', "7"),
        ("InvoiceDate >= '2024-02-01' AND InvoiceDate < current_date - INTERVAL 1 DAY", "7 8"),
        ("Country IS NULL OR Country IN ('d''Ivoire')", "7 8"),
    ],
)
def test_where(where, kept):
    rows, report = read(ORDERS, where=where)
    assert sorted(row[1] for row in rows) == kept.split()
    assert (report.passed_over, report.skipped) == (3 - len(rows), 0)


def test_where_sees_each_element_and_reports_a_cell_that_does_not_fit():
    rows, _ = read(None, SAMPLES / "segment.jsonl", where="properties.products.price < 20")
    assert [row[1] for row in rows] == ["fuel"]
    rows, report = read("user,item,n\nu,A,1\nu,B,five\nu,C,0\n", where="n > 0")
    assert (len(rows), report.summary()["causes"][0]["lines"]) == (1, [3])


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("Quantty > 0", "no such column"),
        ("Quantity >", "syntax error"),
        ("Country > 3", "--where Country > 3: "),
        ("StockCode IN (SELECT * FROM 'events.csv')", "own columns"),
        ("current_setting('temp_directory') != ''", "own columns"),
        ("true FROM 'events.csv'", "one condition"),
        ("true; COPY (SELECT 1) TO 'written'", "--where"),
        ("true) OR (true", "syntax error"),
    ],
)
def test_a_bad_condition_is_refused(where, message):
    with pytest.raises((InvalidInput, UnreadableFile), match=message):
        read(ORDERS, where=where)
    assert list(Path().iterdir()) == [Path("events.csv")]


@pytest.mark.parametrize("save", [save_workbook, save_database, save_archive])
def test_one_of_several_tables_must_be_named(save):
    tables = {
        f"Day {n}": [["user", "item"], ["u", n], [None, "two\nlines"], [None, 9]] for n in (1, 2)
    }
    if save is save_archive:
        tables = {
            f"{name}.csv": f"user,item\nu,{rows[1][1]}\n,8\n,9" for name, rows in tables.items()
        }
    name = save(tables)
    for table in (None, "Day 3"):
        with pytest.raises(UnreadableFile, match=r"--table .* Day 1.*, Day 2"):
            read(None, name, table=table)
    rows, report = read(None, name, table="day 2")
    assert ([row[1] for row in rows], report.summary()["causes"][0]["lines"]) == (["2"], [3, 4])
    assert len(read(None, name, table="Day *")[0]) == 2


def test_an_id_that_a_spreadsheet_has_rounded_is_a_bad_row():
    name = save_workbook({"a": [["user", "item"], [1234567890123456789, "A"], [10**14, "B"]]})
    rows, report = read(None, name)
    assert ([row[0] for row in rows], report.skipped) == ([str(10**14)], 1)


def test_what_unpacks_too_far_is_refused(monkeypatch):
    monkeypatch.setattr(archives, "LEAST_ROOM", 10**6)
    content = b"user,item\n" + b"u,A\n" * 10**6
    Path("rows.gz").write_bytes(gzip.compress(content))
    with closing(sqlite3.connect("endless.db")) as database:
        rows = "SELECT 'u' AS user, 1 AS item UNION ALL SELECT user, item + 1 FROM r"
        database.execute(f"CREATE VIEW v AS WITH RECURSIVE r AS ({rows}) SELECT * FROM r")
    for name in ("rows.gz", save_archive({"rows.csv": content}), "endless.db"):
        with pytest.raises(UnreadableFile, match="unpacks to more than 1 MB"):
            read(None, name)
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save("corners.xlsx")
    with pytest.raises(UnreadableFile, match="Cell limit"):
        read(None, "corners.xlsx")


def test_variant_rows_and_several_tag_columns():
    content = '''sku,name,description,colour,tags,price,zip,hidden,published_at,until
A,Old,x,red,"{a,""b \\""c\\"""",NULL}","1.250,5",01234,1,2024-01-15,2999-01-01
B,,y,,"[""d"", ""e""]",,99999,,,
A,New,z,blue,,,,,,
'''
    options = {"tags": ["colour", "tags"], "attributes": ["price", "zip"]}
    details, report = catalogue(content, columns={"expires": "until"}, **options)
    assert details == [
        {"item": "B", "title": " ", "tags": ["d", "e"], "hidden": False}
        | {"published": " ", "expires": " ", "attrs": {"price": None, "zip": "99999"}},
        {"item": "A", "title": "New", "tags": ["blue", "a", 'b "c"'], "hidden": True}
        | {"published": at("2024-01-15") / 1000, "expires": at("2999-01-01") / 1000}
        | {"attrs": {"price": 1250.5, "zip": "01234"}},
    ]
    assert "3 rows describe 2 items" in notes(report)
    assert "is cleared" in notes(report)


def test_a_nested_catalogue():
    product = {"id": 1, "title": "Shirt", "published": True, "tags": ["a", "b"]}
    product |= {"groups": [{"name": "c"}, {"name": "d"}]}
    product |= {"variants": [{"sku": "s", "price": "9.50"}, {"sku": "m", "price": "10"}]}
    options = {"tags": ["tags", "groups.name"], "attributes": ["price=variants.price"]}
    details, _ = catalogue(lines(product), columns={"item": "variants.sku"}, **options)
    assert details == [
        {"item": sku, "title": "Shirt", "tags": list("abcd"), "attrs": {"price": price}}
        for sku, price in (("s", 9.5), ("m", 10))
    ]
    with pytest.raises(InvalidInput, match="load a list with --tags"):
        catalogue(None, attributes=["colours=tags"])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ('$9.50 "$1,200.00" #DIV/0!', [9.5, 1200, None]),
        ('"9,50\u00a0€" 3€', [9.5, 3]),
        ("$9.50 3€", ["$9.50", "3€"]),
        ("42 M", ["42", "M"]),
        ("1 2 3 4 5 6 7 8 9 ask", [*range(1, 10), "ask"]),
        ("TRUE no", [True, False]),
    ],
)
def test_what_an_attribute_is_read_as(cells, expected):
    rows = "".join(f"{n},{cell}\n" for n, cell in enumerate(cells.split(" ")))
    details, _ = catalogue("id,price\n" + rows, attributes=["price"])
    assert repr([each["attrs"]["price"] for each in details]) == repr(expected)


@pytest.mark.parametrize(
    ("quantity", "kind"),
    [("-0.5", "refund"), ("2-", "refund"), ("(2)", "refund"), ("-0", "buy"), ("2", "buy")],
)
def test_a_negative_quantity_makes_only_a_purchase_a_refund(quantity, kind):
    rows, _ = read(f"user,item,type,qty\nu,A,buy,{quantity}\nu,B,cart,{quantity}\n")
    assert [row[2] for row in rows] == [kind, "cart"]


def test_cells_on_several_lines_above_the_data_cost_no_row():
    title, header = [["Report\nMarch\n2024"], *[["From", "to"]] * 4], ["user", "item", "My\nnote"]
    name = save_workbook({"a": [*title, header, ["u", "A"], [None, "B"], ["v", "C"]]})
    rows, report = read(None, name)
    assert ([row[1] for row in rows], report.summary()["causes"][0]["lines"]) == (["A", "C"], [8])


@pytest.mark.parametrize(
    ("cell", "year"), [("1893456000", 2030), ("9999-12-31", 5000), ("infinity", 5000)]
)
def test_an_expiry_may_be_far_off_and_rare(cell, year):
    details, _ = catalogue("id,expires\n" + "A,\n" * 3000 + f"B,{cell}\n")
    assert details[1]["expires"] == at(f"{year}-01-01") / 1000


def test_a_plain_cell_among_arrays_is_kept():
    details, _ = catalogue("id,tags\n" + "A,[]\n" * 300 + "B,1.50\n")
    assert details[1]["tags"] == ["1.50"]


def test_the_shards_of_a_tracker():
    event = {"userId": "u1", "anonymousId": "a", "type": "track", "event": "Product Viewed"}
    rated = {"properties": {"product_id": "A", "rating": 2}}
    review = event | rated | {"event": "Product Reviewed", "userId": None, "user_id": "u2"}
    members = {"1": lines(event | rated, review), "2": lines(event | {"type": "page"}), "3": "\n"}
    rows, report = read(None, save_archive(members), table="*")
    assert [(row[0], row[3]) for row in rows] == [("u1", None), ("u2", 2)]
    assert ["passed over" in file["notes"][-1] for file in report.files] == [False, True, True]
    where = "event_timestamp >= '2024-03-01 10:05' AND event_date < '2024-03-02'"
    assert len(read(None, SAMPLES / "ga4.jsonl", where=where)[0]) == 2


def test_a_bad_line_is_written_once_however_many_items_it_has():
    content = lines({"user": "", "items": list(range(500))}, {"user": "u", "items": [1]})
    assert read(content, rejects=Path("bad.csv"))[1].skipped == 500
    assert len(Path("bad.csv").read_text().splitlines()) == 2
