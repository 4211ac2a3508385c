"""The demo's shop, in every view: on a phone, and in both colour schemes."""

import time

from playwright.sync_api import expect

from recstore.cli import demo_shop
from tests.console.conftest import card, names

VIEWS = {
    "": "Popular now",
    "user=shopper-0&why=coffee-3&tag=coffee,tea": "Recommendations",
    "item=camping-1": "Next",
    "view=widgets": "Best sellers",
    "view=types&change=types.price_alert&to=like": "Proposed change",
    "view=settings&change=retention_days&to=30": "Proposed change",
}
# Paints each text's backgrounds on a canvas, outermost first, and applies WCAG's formula.
FAINT_TEXT = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colours) => {
    for (canvas.fillStyle of colours) canvas.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((value) =>
      value / 255 <= 0.04045 ? value / 255 / 12.92 : ((value / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (node) =>
    node ? [...behind(node.parentElement), getComputedStyle(node).backgroundColor] : [];
  const hasText = (node) => node.value || [...node.childNodes].some((child) => child.data?.trim());
  return [...document.querySelectorAll("body :not(option)")].filter(hasText).filter((node) => {
    const ratio = luminance(behind(node)) / luminance([getComputedStyle(node).color]);
    return Math.max(ratio, 1 / ratio) < 4.5;
  }).map((node) => node.outerHTML);
}"""
CRAMPED_TEXT = """() => [...document.querySelectorAll("main *, header *")].filter((node) => {
  const { right, width } = node.getBoundingClientRect();
  const isCut = node.matches(".name") && (width < 140 || node.scrollWidth > width + 1);
  return right > innerWidth || isCut;
}).map((node) => node.outerHTML)"""


def test_every_view_is_readable(store, web, page):
    store.push_many(demo_shop.events(int(time.time())))
    store.set_item("camping-3", title="Averylongwordwithnospaces" * 6)
    store.xadd(user="x" * 250)
    store.wait()
    page.set_viewport_size({"width": 390, "height": 650})
    for address, title in VIEWS.items():
        page.goto(f"{web.url}/#{address}")
        expect(card(page, title).locator("li").first).to_be_visible()
        expect(page.get_by_text("Loading")).to_have_count(0)
        assert page.evaluate(CRAMPED_TEXT) == []
        for scheme in ("light", "dark"):
            page.evaluate("(scheme) => document.documentElement.style.colorScheme = scheme", scheme)
            assert page.evaluate(FAINT_TEXT) == []

    page.goto(f"{web.url}/#view=widgets")
    expect(names(page, "Latest").first).to_have_text("Cold brew jar")
    rate = store.status()["via_rates"]["home"]["rate"]
    page.get_by_role("link", name="30 days").click()
    expect(card(page, "home").locator(".figure")).to_contain_text(f"{rate:.1%} (")
    assert card(page, "home").locator("tbody tr").count() >= 14
