"""Every test here runs in real Chromium and, with `-m long`, in real Firefox."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import Store
from tests.web import Web

BINARIES = {"chromium": ("chromium", "google-chrome"), "firefox": ("firefox-esr", "firefox")}
expect.set_options(timeout=20_000)


@pytest.fixture(scope="package")  # its event loop would be in the way of other tests
def playwright():
    with sync_playwright() as started:
        yield started


@pytest.fixture(
    scope="package", params=["chromium", pytest.param("firefox", marks=pytest.mark.long)]
)
def browser(request, playwright):
    binary = next(filter(None, map(shutil.which, BINARIES[request.param])), None)
    if not binary:
        pytest.skip(f"{request.param} is not on PATH")
    # That channel drives an ordinary Firefox, where the default needs Playwright's own build.
    options = {"channel": "moz-firefox"} if request.param == "firefox" else {}
    with getattr(playwright, request.param).launch(executable_path=binary, **options) as launched:
        yield launched


@pytest.fixture
def page(browser):
    with browser.new_context(ignore_https_errors=True) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert errors == []


@pytest.fixture
def fragile(start):
    """A namespace with no worker, whose Redis and HTTP server a test may stop."""
    server = start.server("--appendonly", "yes")
    store = Store(server, "default")
    store.web = start.enter_context(Web(server.url, server.folder))
    return store


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def names(page, title):
    return card(page, title).locator(":scope > ol > li > .row > .name a, :scope > ol > .row a")


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.get_by_label(label, exact=True).press("Enter")


def outcome(page):
    return page.locator(".outcome")
