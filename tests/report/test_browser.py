"""The report in a real browser: wide, narrow and printed."""

import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

from rulecast.report.page import write_report
from tests.report.cases import MARKUP, awkward, model_with, rows

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no Chromium on PATH")

VIEWS = {"wide": (1280, "screen"), "narrow": (360, "screen"), "A4": (703, "print")}
OVERFLOWING = """side => [...document.querySelectorAll("html, .frame, td, .tile")]
    .filter(one => one[`scroll${side}`] > one[`client${side}`] + 1)
    .map(one => one.className || one.tagName)"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.mark.parametrize(
    ("count", "sheets"), [(3, range(3, 7)), (300, range(10, 30)), (None, None)]
)
def test_the_page_is_whole_in_every_view(browser, tmp_path, count, sheets):
    model, X, y = (model_with(count), *rows(seed=1, risk=0.4)) if count else awkward()
    write_report(model, path := tmp_path / "report.html", X, y, by=y)
    page, requests, complaints = browser.new_page(offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(path.as_uri())

    for view, (width, media) in VIEWS.items():
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(media=media)
        assert page.evaluate(OVERFLOWING, "Width") == [], view
        assert page.locator("#rules tbody tr:visible").count() == len(model.rules), view
        images = page.evaluate("[...document.images].map(one => [one.naturalWidth, one.width])")
        assert len(images) == (6 if count else 5)
        assert all(natural > 0 and shown > 300 for natural, shown in images), view
    assert page.evaluate(OVERFLOWING, "Height") == ["HTML"]  # On paper, no table scrolls.
    if sheets:
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) in sheets
    else:
        assert MARKUP in page.title()
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert complaints == []
    page.close()
