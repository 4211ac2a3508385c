"""The console, in real Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.web import Web

MARKUP = '<img src=x onerror="document.title=1"><b>'


@pytest.fixture(scope="module")
def browser():
    binary = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if not binary:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=binary)


def test_look_up_explain_and_push(store, browser, tmp_path):
    store.set_item("B", title=MARKUP)
    store.push(MARKUP, "A")
    store.xadd(user=MARKUP)
    store.load(f"u1:A,B; u2:C,{MARKUP}")
    with Web(store.server.url, tmp_path, "one") as web:
        page, requested = browser.new_page(), []
        page.on("request", lambda request: requested.append(request.url))
        page.goto(web.url)
        expect(page.locator("#workers")).to_contain_text("active")
        expect(page.locator("#rejects")).to_contain_text("item is missing")
        page.get_by_label("User id").fill(MARKUP)
        page.keyboard.press("Enter")
        expect(page.locator("#recommendations .name").first).to_have_text(MARKUP)
        page.get_by_text("why?").click()
        expect(page.locator(".why .name")).to_have_text("A")

        page.get_by_label("Event's item").fill("C")
        page.keyboard.press("Enter")
        expect(page.locator("#pushed")).to_contain_text("visible in")
        expect(page.get_by_text("why?")).to_have_count(2)
        expect(page.locator("#neighbours .name").first).to_have_text(MARKUP)
        assert (page.title(), page.locator("img").count()) == ("recstore", 0)
        assert all(url.startswith(web.url) for url in requested)


def test_the_console_asks_for_the_key(store, browser, tmp_path):
    store.load("u1:A")
    with Web(store.server.url, tmp_path, "one", key="s3cret") as web:
        page = browser.new_page()
        page.goto(web.url)
        page.get_by_label("API key").fill("s3cret")
        page.keyboard.press("Enter")
        expect(page.locator("#neighbours .name")).to_have_text("A")
