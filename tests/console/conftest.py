"""The console's tests run in Chromium. A test of `console` runs on a desktop and on a phone."""

import os
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from support.command import peer
from support.network import HOST, password

WIDTHS = (1280, 800, 360)
# This names what sticks out of the window or its section, and each short word that is broken.
UNREADABLE = r"""() => {
    const found = [];
    for (const box of document.querySelectorAll("html, section"))
        if (box.scrollWidth > box.clientWidth + 1) found.push(box.innerText.slice(0, 40));
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    const range = new Range();
    while (texts.nextNode())
        for (const word of texts.currentNode.data.matchAll(/[\p{L}\d]{2,}/gu)) {
            if (word[0].length > 16 || texts.currentNode.parentElement.closest(".uid")) continue;
            range.setStart(texts.currentNode, word.index);
            range.setEnd(texts.currentNode, word.index + word[0].length);
            if (new Set([...range.getClientRects()].map(r => r.top)).size > 1) found.push(word[0]);
        }
    return found;
}"""


class Console:
    def __init__(self, page, data):
        self.page, self._data = page, data

    def open(self, node, path, role="clinician"):
        """Log in as a new user of that role, and go to the path."""
        self.address, name = f"http://{HOST}:{node.http_port}", {"admin": "root"}.get(role, "ann")
        self.password = password(self._data, name, role)
        self.page.goto(f"{self.address}/login")
        self.log_in(name, self.password)
        self.go(path)

    def log_in(self, name, secret):
        self.page.get_by_label("Name", exact=True).fill(name)
        self.page.get_by_label("Password").fill(secret)
        self.press("Log in")

    def go(self, path):
        return self.page.goto(self.address + path)

    def press(self, button, within=None):
        with self.page.expect_navigation(timeout=120_000):
            (within or self.page).get_by_role("button", name=button).click(timeout=120_000)

    def check_readable(self, name):
        """Check the page at each width. NACRAD_TEST_SCREENSHOTS names a folder for pictures."""
        before = self.page.viewport_size
        for width in WIDTHS:
            self.page.set_viewport_size({"width": width, "height": 800})
            if folder := os.environ.get("NACRAD_TEST_SCREENSHOTS"):
                self.page.screenshot(path=Path(folder, f"{name}-{width}.png"), full_page=True)
            assert self.page.evaluate(UNREADABLE) == [], f"{name} at {width} pixels"
        self.page.set_viewport_size(before)


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=peer("chromium"))
        yield browser.new_page()
        browser.close()


@pytest.fixture(params=[WIDTHS[0], WIDTHS[-1]], ids=["desktop", "phone"])
def console(page, tmp_path, request):
    page.set_viewport_size({"width": request.param, "height": 800})
    return Console(page, tmp_path / "data")
