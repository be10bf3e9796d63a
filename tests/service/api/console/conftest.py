import pytest
from playwright.sync_api import expect

from tests.service.review.conftest import *  # noqa: F403
from tests.support.browser import LAPTOP, chromium, chromium_path

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not chromium_path():
        pytest.skip("Chromium is not installed")
    with chromium() as made:
        yield made


@pytest.fixture
def page(browser):
    """Fails its test on a script error, a breach of its own policy, or a call to another host."""
    page, faults, hosts = browser.new_page(viewport=LAPTOP), [], set()
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Failed to load" in line.text or faults.append(line.text))
    page.on("request", lambda request: hosts.add(request.url.split("/")[2]))
    yield page
    page.close()
    assert faults == []
    assert len(hosts) == 1
