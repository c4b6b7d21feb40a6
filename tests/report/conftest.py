import pytest

from tests.support.browser import chromium


# Playwright's event loop must be gone before another module's asyncio tests run.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser
