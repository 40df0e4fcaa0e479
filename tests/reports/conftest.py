import browser
import pytest


@pytest.fixture(scope="session")
def chromium():
    """One browser for all tests, as it is slow to start."""
    if not (browser.CHROMIUM and browser.DRIVER):
        pytest.skip("needs chromium and chromedriver on PATH")
    with browser.chromium() as driver:
        yield driver
