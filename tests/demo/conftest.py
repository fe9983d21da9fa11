import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.serving import CHROMIUM, running_app


@pytest.fixture(scope="session")
def address():
    with running_app() as (address, _):
        yield address


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-quic"])


@pytest.fixture
def page(browser, address):
    page = browser.new_page(viewport={"width": 1280, "height": 1000})
    outside, errors = [], []

    def keep_local(route):
        outside.append(route.request.url)
        route.abort()

    page.route(lambda url: not url.startswith(address), keep_local)
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(address)
    expect(page.locator("#results .stored")).to_be_visible()
    yield page
    page.close()
    assert (outside, errors) == ([], [])
