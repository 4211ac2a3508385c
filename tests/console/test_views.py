"""The console as an operator uses it."""

import time

from playwright.sync_api import expect

from recstore import Settings
from tests.conftest import items
from tests.console.conftest import card, enter, names, outcome

MARKUP = '<img src=x onerror="document.title=1"><b>&#?'


def test_each_view_has_an_address_and_text_stays_text(store, web, page):
    store.set_item("B", title=MARKUP, attrs={MARKUP: MARKUP})
    store.push_many([{"user": MARKUP, "item": "A"}, {"user": "u2", "item": MARKUP}])
    store.load("u1:A,B")
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(web.url)
    expect(card(page, "Workers")).to_contain_text("active")
    card(page, "Recent users").get_by_role("link", name=MARKUP).press("Enter")
    expect(page.locator("h1")).to_have_text(f"User {MARKUP}")
    expect(page.locator("h1")).to_be_focused()
    expect(page.get_by_text("why?")).to_have_count(1)  # the others only fill the list
    page.get_by_text("why?").press("Enter")
    expect(page.locator(".why .name")).to_have_text("A")
    expect(page.get_by_text("why?")).to_be_focused()

    names(page, "Recommendations").first.click()
    expect(names(page, "Similar")).to_have_text(["A"])
    page.reload()
    expect(card(page, "Details")).to_contain_text(MARKUP)
    expect(page.locator("img, b")).to_have_count(0)
    page.evaluate("history.back()")
    expect(page.locator(".why .name")).to_have_text("A")
    store.wait(store.configure({"scorer": "average"}))
    expect(page.get_by_text("why?")).to_have_count(0)
    assert all(
        url.startswith((web.url, "data:")) and "onerror" not in url.split("#")[0]
        for url in requested
    )


def test_a_title_is_not_pushed_as_a_new_item_unasked(store, web, page):
    store.set_item("pot", title="Dutch oven")
    store.load("u1:A; u2:pot,lid")
    page.goto(f"{web.url}/#user=u1")
    enter(page, "Item", "dutch Oven")
    expect(outcome(page)).to_contain_text("no item has the id dutch Oven")
    page.get_by_role("button", name="Push Dutch oven pot").click()
    expect(outcome(page)).to_contain_text("Visible")
    expect(names(page, "Recommendations")).to_have_text(["lid"])

    page.get_by_label("Item", exact=True).fill("lid")
    page.get_by_role("button", name="Push", exact=True).dblclick(delay=150)
    expect(names(page, "History").first).to_have_text("lid")
    enter(page, "Item", "brand")
    expect(outcome(page)).to_contain_text("no item has the id brand")
    page.get_by_label("Item", exact=True).fill("brand new")
    expect(outcome(page)).to_be_empty()
    enter(page, "Item", "brand new")
    page.get_by_role("button", name="Push it as a new item").click()
    expect(names(page, "History").first).to_have_text("brand new")
    assert [record.count for record in store.history("u1")] == [1, 1, 1, 1]

    enter(page, "Item id or title", "oven")
    expect(page.locator("main")).to_contain_text("No item has the id oven")
    names(page, "Matches").click()
    page.get_by_role("button", name="Hide").dblclick(delay=150)
    expect(card(page, "Details")).to_contain_text("it is hidden")
    assert "pot" not in items(store.similar("lid"))
    page.get_by_role("button", name="Show").click()
    expect(card(page, "Details")).to_contain_text("It can be recommended")
    assert "pot" in items(store.similar("lid"))


def test_filters_apply_and_their_mistakes_are_named(store, web, page):
    for item, price, brand in [("A", 1, "x"), ("B", 5, "x"), ("C", 6, "x"), ("D", 90, "y")]:
        store.set_item(item, tags="coffee", attrs={"price": price, "brand": brand})
    store.load("u1:A; u2:A,B,C,D")
    page.goto(f"{web.url}/#user=u1")
    page.get_by_text("Filters").click()
    enter(page, "Any of these tags", "cofee")
    expect(page.locator(".notice")).to_have_text("No item has the tag cofee. Did you mean coffee?")
    enter(page, "Any of these tags", "coffee")
    enter(page, "Where", '{"prise": {"lt": 50}}')
    expect(page.locator(".notice")).to_contain_text("attribute prise. Did you mean price?")
    enter(page, "Where", "price < 50")
    expect(card(page, "Recommendations")).to_contain_text("where is not JSON")
    enter(page, "Where", '{"price": {"lt": 50}}')
    expect(names(page, "Recommendations")).to_have_text(["B", "C"])
    page.get_by_label("The user's own items").select_option("allow")
    enter(page, "At most, for each value", "brand=2")
    expected = store.recommend(
        "u1", where={"price": {"lt": 50}}, max_per={"brand": 2}, include_seen=True
    )
    assert "A" in items(expected)
    expect(names(page, "Recommendations")).to_have_text(items(expected))
    page.evaluate("history.back()")
    expect(names(page, "Recommendations")).to_have_text(["B", "C"])
    expect(page.get_by_label("At most, for each value")).to_have_value("")
    expect(page.get_by_label("The user's own items")).to_have_value("")


def test_long_things_are_shown_whole(store, web, page):
    store.push_many({"user": "u", "item": f"i{n}", "time": 1e9 + n} for n in range(250))
    store.xadd(user="long " * 50)
    store.wait()
    page.goto(f"{web.url}/#user=u")
    expect(card(page, "History")).to_contain_text("These are the newest 20")
    page.get_by_text("Show older records").click()
    expect(card(page, "History").locator("time")).to_have_count(250)

    page.get_by_role("link", name="Overview").click()
    reject = card(page, "Latest rejects").locator("li > code").first
    expect(reject).to_contain_text("long " * 49)
    reject.select_text()
    store.xadd(item="another")
    expect(card(page, "Latest rejects").locator("li")).to_have_count(2)
    assert "long long" in page.evaluate("getSelection().toString()")


def test_a_change_is_shown_before_it_is_made(store, other_store, web, page):
    other_store.push("u", "A", "ordered")
    other_store.push("u", "old", time=time.time() - 9 * 86_400)
    other_store.wait()
    page.goto(f"{web.url}/#view=types&namespace=gone")
    expect(page.locator("#outage")).to_contain_text("not started with that --namespace")
    page.get_by_label("Namespace").select_option("one")
    expect(page.locator("main")).to_contain_text("No events are stored")
    page.get_by_label("Namespace").select_option("two")
    expect(page.locator("main")).to_contain_text("ordered unknown")
    page.get_by_label("Meaning of ordered").select_option("purchase")
    page.get_by_label("Review types.ordered").click()
    proposal = card(page, "Proposed change")
    expect(proposal).to_contain_text("1 stored event of type ordered then counts as purchase")
    assert other_store.again("u") == []
    proposal.get_by_role("button", name="Apply").click()
    expect(page.locator("main")).not_to_contain_text("unknown")
    assert items(other_store.again("u")) == ["A"]

    page.get_by_role("link", name="Settings").click()
    expect(page.locator("main input")).to_have_count(len(Settings().flat()) + 1)
    enter(page, "neighbours", "many")
    expect(proposal).to_contain_text("neighbours must be a valid integer")
    enter(page, "retention_days", "7")
    expect(proposal).to_contain_text("1 record would be dropped for good")
    assert len(other_store.history("u")) == 2
    other_store.wait(other_store.push("u", "older", time=5))
    proposal.get_by_role("button", name="Drop 1 record, and apply").click()
    expect(outcome(page)).to_contain_text("what it would do has changed")
    proposal.get_by_role("button", name="Drop 2 records, and apply").press("Enter")
    expect(outcome(page)).to_contain_text("Applied")
    expect(page.get_by_label("retention_days", exact=True)).to_be_focused()
    assert (items(other_store.history("u")), store.settings()) == (["A"], Settings())

    other_store.configure({"retention_days": 8})
    expect(proposal).to_contain_text("goes from 8 to 7")
    expect(proposal).not_to_contain_text("Applied")
    page.get_by_label("focus", exact=True).fill("2.5")
    proposal.get_by_text("Cancel").click()
    expect(page.get_by_label("retention_days", exact=True)).to_have_value("8")
    expect(page.get_by_label("focus", exact=True)).to_have_value("2.5")
