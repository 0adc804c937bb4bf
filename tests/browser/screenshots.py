"""Save full-page screenshots, light and dark, at desktop and phone width.

python tests/browser/screenshots.py out.html              # a file from `companion run`
python tests/browser/screenshots.py groupings noise       # pages of the built site
python tests/browser/screenshots.py noise --views phone-dark --unfold
"""

import argparse
import os
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

WIDTHS = {"desktop": 1280, "phone": 390}
VIEWS = [f"{device}-{scheme}" for device in WIDTHS for scheme in ("light", "dark")]
SETTLED = """() => [...document.querySelectorAll(".vl-chart")].every(
    chart => "drawn" in chart.dataset || chart.querySelector("div > img"))
    && [...document.querySelectorAll("svg.marks image")].every(image => image.href.baseVal)"""


def chromium():
    """The browser named by COMPANION_CHROMIUM, else the one on PATH, else None for Playwright's own."""
    names = (os.environ.get("COMPANION_CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


def settle(page):
    page.evaluate(
        "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done))))"
    )
    page.wait_for_function(SETTLED)


def visit(browser, file, view, *, unfold):
    """Open a file and wait for its charts and maths. Returns the page, its complaints and its requests."""
    device, scheme = view.split("-")
    page = browser.new_page(viewport={"width": WIDTHS[device], "height": 900}, color_scheme=scheme)
    page.set_default_timeout(120_000)
    complaints, requests = [], []
    page.on("console", lambda line: line.type in ("error", "warning") and complaints.append(line.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))
    page.route(lambda url: not url.startswith("file:"), lambda route: route.abort())
    page.goto(file.resolve().as_uri())
    if unfold:
        page.evaluate("document.querySelectorAll('article details').forEach(fold => fold.open = true)")
    page.evaluate("window.MathJax?.startup?.promise")
    settle(page)
    return page, complaints, requests


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pages", nargs="+", help="HTML files, or names of pages in the site")
    parser.add_argument("--site", type=Path, default=os.environ.get("COMPANION_SITE", "_build/html"))
    parser.add_argument("--out", type=Path, default="_build/screenshots")
    parser.add_argument("--views", nargs="+", choices=VIEWS, default=VIEWS)
    parser.add_argument("--unfold", action="store_true", help="open the folded code and solutions")
    options = parser.parse_args()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium())
        for name in options.pages:
            file = Path(name) if name.endswith(".html") else options.site / "book" / f"{name}.html"
            for view in options.views:
                page, complaints, _ = visit(browser, file, view, unfold=options.unfold)
                picture = options.out / f"{file.stem}-{view}.png"
                # Playwright's `full_page` can capture a chart before its pictures are painted.
                height = page.evaluate("document.documentElement.scrollHeight")
                page.set_viewport_size(page.viewport_size | {"height": height})
                settle(page)
                page.screenshot(path=picture)
                print(picture, *complaints, sep="\n  console: ")
                page.close()


if __name__ == "__main__":
    main()
