"""What the console says while Redis, the worker or the server is away."""

import signal

from playwright.sync_api import expect

from tests.conftest import events
from tests.console.conftest import card, enter, names, outcome


def load(store, spec):
    store.push_many(events(spec))
    store.stand_in()


def test_no_users_lists_show_under_anothers_id(fragile, page):
    load(fragile, "u1:A,B; u2:C")
    page.goto(f"{fragile.web.url}/#user=u1")
    expect(names(page, "History")).to_have_text(["B", "A"])
    enter(page, "User id", "x" * 300)
    expect(card(page, "History")).to_contain_text("user must be 1 to 256 bytes")
    expect(page.locator("main .name")).to_have_count(0)

    fragile.server.child.send_signal(signal.SIGSTOP)
    enter(page, "User id", "u1")
    expect(card(page, "History")).to_contain_text("Loading")
    enter(page, "User id", "u2")
    expect(page.locator("h1")).to_have_text("User u2")
    fragile.server.child.send_signal(signal.SIGCONT)
    expect(names(page, "History")).to_have_text(["C"])

    fragile.server.stop()
    enter(page, "User id", "u1")
    expect(card(page, "History")).to_contain_text("cannot reach Redis")
    expect(page.locator("main .name")).to_have_count(0)

    page.reload()
    expect(card(page, "History")).to_contain_text("cannot reach Redis")
    fragile.server.start()
    expect(names(page, "History")).to_have_text(["B", "A"])
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_push_says_only_what_is_known(fragile, page):
    load(fragile, "u1:A,B; u2:C,D")
    page.set_viewport_size({"width": 390, "height": 650})
    page.goto(f"{fragile.web.url}/#user=u1")
    enter(page, "Item", "C")
    expect(outcome(page)).to_contain_text("Queued, not visible yet: no worker is alive")
    expect(page.locator("#health")).to_have_text("no worker, 1 pending")
    fragile.stand_in()
    expect(outcome(page)).to_contain_text("Visible")
    expect(names(page, "History")).to_have_text(["C", "B", "A"])

    enter(page, "Item", "D")
    expect(outcome(page)).to_contain_text("Queued")
    fragile.redis.xtrim(fragile.keys.events, 0, approximate=False)
    expect(outcome(page)).to_contain_text("Lost")
    expect(page.locator("#health")).to_contain_text("1 entry lost")

    fragile.server.stop()
    enter(page, "Item", "D")
    expect(outcome(page)).to_contain_text("Not sent: cannot reach Redis")
    expect(outcome(page)).to_be_in_viewport()
    expect(page.get_by_label("Item", exact=True)).to_have_value("D")


def test_a_write_is_followed_after_its_view_is_left(fragile, page):
    page.goto(f"{fragile.web.url}/#view=settings&change=neighbours&to=7")
    page.get_by_role("button", name="Apply").click()
    expect(outcome(page)).to_contain_text("Queued")
    expect(page.get_by_text("Cancel")).to_have_count(0)
    page.get_by_role("link", name="Overview").click()
    expect(page.locator("#left-writes")).to_contain_text("neighbours to 7. Queued")
    fragile.stand_in()
    expect(page.locator("#left-writes")).to_contain_text("neighbours to 7. Applied")


def test_old_figures_are_not_shown_as_now(fragile, page):
    page.goto(fragile.web.url)
    expect(card(page, "First steps")).to_contain_text("recstore replay")
    load(fragile, "u1:A")
    lag, figure = card(page, "Lag"), card(page, "Lag").locator(".figure")
    expect(figure).to_have_text("0 ms")
    expect(card(page, "First steps")).to_have_count(0)

    fragile.web.child.send_signal(signal.SIGSTOP)
    expect(page.locator("#outage")).to_contain_text("timeout")
    expect(page.locator("#health")).to_have_text("unavailable")
    expect(figure).to_have_text("unknown")
    expect(card(page, "Stored")).to_contain_text("Stale, as of")
    lines = lag.locator("polyline").count()
    fragile.web.child.send_signal(signal.SIGCONT)
    expect(figure).to_have_text("0 ms")
    assert lag.locator("polyline").count() > lines > 0
    expect(page.locator(".notice")).to_have_count(0)
