"""Opens a report in headless Chromium."""

import os
import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def opened(path):
    """Yields the page, and a list that gathers console errors, dialogs and network requests."""
    from playwright.sync_api import sync_playwright

    names = (os.environ.get("BIDSDECODE_BROWSER", "chromium"), "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed.")
    with sync_playwright() as driver:
        browser, faults = driver.chromium.launch(executable_path=program), []
        page = browser.new_page(viewport={"width": 1100, "height": 900})
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
        page.on(
            "request",
            lambda r: r.url == path.as_uri() or r.url.startswith("data:") or faults.append(r.url),
        )
        page.goto(path.as_uri())
        yield page, faults
        browser.close()
