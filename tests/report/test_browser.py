"""The report in Chromium and in Firefox: at many widths, and printed."""

import base64
import re
import shutil
import time
import zlib

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from rulecast.report.page import write_report
from tests.report.cases import MARKUP, awkward, model_with, rows
from tests.upkeep.cases import fitted, newer

WIDTHS = sorted({*range(320, 1400, 60), 641, 700, 961, 1280})
FEW_WIDTHS = (360, 961, 1280)
A4 = 703
# Whatever is wider than its box or the page, scrolls on its own, or has a short word on two lines.
FAULTS = r"""(() => {
    const faults = [], name = one => `${one.tagName}.${one.className}`;
    for (const one of document.querySelectorAll("html, .frame, td, .tile, p, dd"))
        if (one.scrollWidth > one.clientWidth + 1) faults.push("too wide: " + name(one));
    for (const one of document.querySelectorAll("body *"))
        if (/auto|scroll|hidden/.test(getComputedStyle(one).overflow)) faults.push(name(one));
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    const range = new Range();
    while (texts.nextNode())
        for (const word of texts.currentNode.data.matchAll(/(?<!\S)[\w.%]{2,24}(?!\S)/g)) {
            range.setStart(texts.currentNode, word.index);
            range.setEnd(texts.currentNode, word.index + word[0].length);
            const boxes = [...range.getClientRects()].filter(box => box.width > 0);
            if (new Set(boxes.map(box => box.top)).size > 1) faults.push("broken: " + word[0]);
        }
    return faults.slice(0, 5);
})()"""
IMAGES = "[...document.images].map(one => [one.naturalWidth, one.width])"
RULES_SHOWN = """[...document.querySelectorAll("#rules tbody tr")]
    .filter(one => one.offsetHeight).length"""


class Chromium:
    def __init__(self, page):
        self.page, self.requests, self.complaints = page, [], []
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("console", lambda message: self.complaints.append(message.text))

    def open(self, path):
        self.page.emulate_media(media="screen")
        self.requests.clear()
        self.page.goto(path.as_uri())

    def resize(self, width):
        self.page.set_viewport_size({"width": width, "height": 900})

    def ask(self, script):
        return self.page.evaluate(script)

    def printed(self):
        self.page.emulate_media(media="print")
        self.resize(A4)
        assert self.ask(FAULTS) == []
        assert len([url for url in self.requests if not url.startswith("data:")]) == 1
        assert self.complaints == []
        return self.page.pdf(format="A4")


class Firefox:
    """Its window cannot be as narrow as a phone, so the page is in a frame."""

    def __init__(self, driver):
        self.driver = driver

    def open(self, path):
        self.path, around = path, path.with_name("frame.html")
        around.write_text(f'<!doctype html><iframe src="{path.name}" height="900"></iframe>')
        self.driver.navigate(around.as_uri())

    def resize(self, width):
        self.driver.switch_to_frame()
        self.ask(f"document.querySelector('iframe').width = {width}")
        self.driver.switch_to_frame(0)
        for _ in range(100):  # The frame is laid out again a moment later.
            if self.ask("innerWidth") == width:
                break
            time.sleep(0.05)

    def ask(self, script):
        return self.driver.execute_script(f"return {script}")

    def printed(self):
        self.driver.navigate(self.path.as_uri())
        sheet = {"page": {"width": 21.0, "height": 29.7}}
        return base64.b64decode(self.driver._send_message("WebDriver:Print", sheet, key="value"))


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    names = [request.param + ending for ending in ("", "-esr", "-browser")]
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip(f"there is no {request.param} on PATH")
    if request.param == "chromium":
        with sync_playwright() as playwright:
            yield Chromium(
                playwright.chromium.launch(executable_path=program).new_page(offline=True)
            )
        return
    marionette = pytest.importorskip("marionette_driver.marionette")
    folder = tmp_path_factory.mktemp("firefox")
    options = {"workspace": str(folder), "gecko_log": str(folder / "log"), "startup_timeout": 120}
    driver = marionette.Marionette(bin=program, app="fxdesktop", headless=True, port=0, **options)
    driver.start_session()
    yield Firefox(driver)
    driver.quit(in_app=False)
    driver.cleanup()


def sheets_in(pdf):
    """Firefox packs a PDF's objects into compressed streams."""
    packed = re.findall(rb"/ObjStm.*?stream\r?\n(.*?)endstream", pdf, re.DOTALL)
    return len(re.findall(rb"/Type\s*/Page\b", b"".join([pdf, *map(zlib.decompress, packed)])))


def many(count):
    classes = ("delinquent", "performing")
    X, y = rows(seed=1, risk=0.4, classes=classes)
    return (
        model_with(count, classes),
        X,
        y,
        {"by": np.datetime64("2024-01-01") + np.arange(600) // 2},
    )


def markup():
    model, X, y = awkward()
    return model, X, y, {"by": y}


def policy():
    return fitted("policy"), *newer("policy", senior=6), {"against": "debt > 10"}


CASES = {
    "3 rules": (lambda: many(3), WIDTHS, range(3, 8)),
    "300 rules": (lambda: many(300), FEW_WIDTHS, range(10, 30)),
    "markup": (markup, FEW_WIDTHS, range(3, 20)),
    "a policy and its rival": (policy, WIDTHS, range(3, 9)),
}


@pytest.mark.parametrize("case", CASES)
def test_the_page_is_whole_in_every_view(browser, tmp_path, case):
    make, widths, sheets = CASES[case]
    model, X, y, options = make()
    write_report(model, path := tmp_path / "report.html", X, y, **options)
    browser.open(path)
    for width in widths:
        browser.resize(width)
        assert browser.ask("innerWidth") == width
        assert browser.ask(FAULTS) == [], width
        assert browser.ask(RULES_SHOWN) == len(getattr(model, "model_", model).rules), width
        images = browser.ask(IMAGES)
        assert len(images) >= 5
        assert all(natural > 0 and shown > 260 for natural, shown in images), width
    browser.resize(1280)
    if case == "markup":
        assert MARKUP in browser.ask("document.title")
    else:  # The answer and the leading rules fit one screen, and the tables are tables.
        assert (
            browser.ask("document.querySelector('.leaders').getBoundingClientRect().bottom") < 800
        )
        displays = (
            "[...document.querySelectorAll('table')].map(one => getComputedStyle(one).display)"
        )
        assert set(browser.ask(displays)) == {"table"}
    assert sheets_in(browser.printed()) in sheets
