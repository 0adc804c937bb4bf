"""This machine's Chromium, and the built site that COMPANION_SITE names."""

import os
import runpy
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from companion.charts.markup import chart_html, inline_assets

TOOLS = runpy.run_path(str(Path(__file__).with_name("screenshots.py")))


@pytest.fixture(scope="module")
def browser():
    found = TOOLS["chromium"]()
    with sync_playwright() as playwright:
        if not (found or Path(playwright.chromium.executable_path).exists()):
            pytest.skip("Install Chromium, or name a browser in COMPANION_CHROMIUM.")
        yield playwright.chromium.launch(executable_path=found)


@pytest.fixture
def page_of(browser, tmp_path):
    """Open a page that holds one chart, and wait until it is drawn."""
    pages = []

    def opened(chart, **options):
        file, body = tmp_path / "page.html", chart_html(chart.to_dict() | {"description": "A chart."}, "")
        file.write_text(f'<!doctype html><meta charset="utf-8">{inline_assets()}{body}', encoding="utf-8")
        pages.append(page := browser.new_page(**options))
        page.set_default_timeout(60_000)
        page.goto(file.as_uri())
        page.wait_for_selector(".vl-chart[data-drawn]")
        return page

    yield opened
    for page in pages:
        page.close()


@pytest.fixture(scope="session")
def site():
    if not os.environ.get("COMPANION_SITE"):
        pytest.skip("Set COMPANION_SITE to the folder of a built site.")
    return Path(os.environ["COMPANION_SITE"]).resolve()
