import importlib.util
import re
import shutil
from urllib.parse import urlencode

import pytest

# Chromium logs this itself whenever the interface answers with an error, as for an unknown word.
ERROR_STATUS = re.compile(r"Failed to load resource: .* 40[04] ")


@pytest.fixture(scope="session")
def chromium(require):
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    require(program, "chromium on PATH")
    require(importlib.util.find_spec("playwright"), "Playwright, from the `browser` group")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture
def expect(chromium):
    from playwright.sync_api import expect

    return expect


@pytest.fixture(scope="session")
def tab(chromium):
    """One for all tests, since a new one costs more than a test does."""
    tab = chromium.new_page()
    tab.set_default_timeout(60_000)
    return tab


@pytest.fixture
def visit(tab, explorer, expect):
    """Opens a view. Any console error, dialogue or request to another host fails the test."""
    faults = []

    def note_message(message):
        if not ("/api/" in message.location["url"] and ERROR_STATUS.match(message.text)):
            faults.append(message.text)

    listeners = {
        "console": note_message,
        "pageerror": lambda error: faults.append(error),
        "dialog": lambda dialog: (faults.append(dialog.message), dialog.dismiss()),
        "request": lambda sent: sent.url.startswith(explorer.address) or faults.append(sent.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def open_view(width=1200, height=800, scheme="light", **state):
        tab.set_viewport_size({"width": width, "height": height})
        tab.emulate_media(color_scheme=scheme)
        tab.goto(f"{explorer.address}?{urlencode(state)}")
        expect(tab.locator("main > div")).to_be_visible()
        expect(tab.locator("[aria-busy]")).to_have_count(0)
        return tab

    yield open_view
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not faults
