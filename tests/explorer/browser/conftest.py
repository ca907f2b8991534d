import importlib.util
import os
import re
import shutil
from urllib.parse import urlencode

import pytest

# Chromium logs this itself whenever the interface answers with an error, as for an unknown word.
ERROR_STATUS = re.compile(r"Failed to load resource: .* 40[04] ")
BROWSER = os.environ.get("WORDVANE_TEST_BROWSER", "chromium")
PROGRAMS = {"chromium": ["chromium", "chromium-browser"], "firefox": ["firefox-esr", "firefox"]}
# Firefox has no one switch for its background networking. Without DNS it finds no other host.
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "toolkit.telemetry.enabled": False,
    "dom.push.connection.enabled": False,
}


@pytest.fixture(scope="session")
def browser(require):
    program = next(filter(None, map(shutil.which, PROGRAMS[BROWSER])), None)
    require(program, f"{BROWSER} on PATH")
    require(importlib.util.find_spec("playwright"), "Playwright, from the `browser` group")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        if BROWSER == "chromium":
            yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        else:  # this channel drives an unpatched Firefox, through WebDriver BiDi
            yield playwright.firefox.launch(
                channel="moz-firefox",
                executable_path=program,
                firefox_user_prefs=FIREFOX_PREFERENCES,
            )


@pytest.fixture
def require_chromium():
    def check(what):
        if BROWSER != "chromium":
            pytest.skip(f"{what} can be emulated only in Chromium")

    return check


@pytest.fixture
def expect(browser):
    from playwright.sync_api import expect

    return expect


@pytest.fixture(scope="session")
def tab(browser):
    """One for all tests, since a new one costs more than a test does."""
    tab = browser.new_page()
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
