"""The system's Chromium, for tests and benchmarks."""

import shutil
from contextlib import closing, contextmanager

from playwright.sync_api import sync_playwright

LAPTOP = {"width": 1366, "height": 768}
PHONE = {"width": 375, "height": 740}


def chromium_path():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)


@contextmanager
def chromium():
    assert chromium_path(), "chromium is not on PATH"
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=chromium_path())) as browser,
    ):
        yield browser
