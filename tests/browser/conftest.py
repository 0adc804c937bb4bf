import runpy
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    found = runpy.run_path(str(Path(__file__).with_name("screenshots.py")))["chromium"]()
    with sync_playwright() as playwright:
        if not (found or Path(playwright.chromium.executable_path).exists()):
            pytest.skip("Install Chromium, or name a browser in COMPANION_CHROMIUM.")
        yield playwright.chromium.launch(executable_path=found)
