"""A browser for the page's tests. Each of their modules has its own `server`."""

import pytest


# Not for the whole session: while Playwright runs, no other test could start an event loop.
@pytest.fixture(scope="module")
def browser():
    from tests.browser import chromium

    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, server):
    from tests.browser import tab

    with tab(browser, server.url) as page:
        yield page
