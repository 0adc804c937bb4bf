"""Every page of a built site, in Chromium, from file://. COMPANION_SITE names the site's folder."""

import os
import runpy
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlparse
from urllib.request import url2pathname

import pytest
from bs4 import BeautifulSoup

from companion.site import sources

if not os.environ.get("COMPANION_SITE"):
    pytest.skip("Set COMPANION_SITE to the folder of a built site.", allow_module_level=True)

SITE = Path(os.environ["COMPANION_SITE"]).resolve()
TOOLS = runpy.run_path(str(Path(__file__).with_name("screenshots.py")))
HEAVIEST_PAGE = 1_500_000
SMALLEST_SCALE = 0.6  # below this, a chart's labels cannot be read
CHARTS = """charts => charts.map(chart => {
    const svg = chart.querySelector("svg.marks");
    const marks = [...chart.querySelectorAll(".role-mark > *")].map(mark => mark.getBBox());
    return {
        alt: chart.getAttribute("aria-label"),
        marks: marks.filter(box => box.width || box.height).length,
        scale: svg ? svg.getBoundingClientRect().width / svg.getAttribute("width") : 0,
    };
})"""
HIDDEN_WIDTHS = "boxes => boxes.map(box => box.scrollWidth - box.clientWidth)"

#: What scrolls sideways with no sign of it. Code has a scroll bar, and its lines are visibly cut.
UNMARKED = """all => all.filter(box => box.scrollWidth - box.clientWidth > 1 && box.tagName != "PRE"
    && getComputedStyle(box).overflowX == "auto" && !box.matches(".more-to-the-right")
    ).map(box => box.outerHTML.slice(0, 200))"""


@pytest.fixture
def visit(browser):
    yield lambda file, view: TOOLS["visit"](browser, file, view, unfold=True)
    for context in browser.contexts:
        context.close()


def local(url):
    return Path(url2pathname(urlparse(url).path))


@cache
def anchors(file):
    return {
        tag["id"] for tag in BeautifulSoup(file.read_text(encoding="utf-8"), "html.parser").select("[id]")
    }


def resolves(url):
    file, anchor = local(url), unquote(urlparse(url).fragment)
    return file.is_relative_to(SITE) and file.is_file() and (not anchor or anchor in anchors(file))


def check_charts_and_maths(page):
    for chart in page.eval_on_selector_all(".vl-chart", CHARTS):
        assert chart["marks"] and chart["alt"].strip() and chart["scale"] >= SMALLEST_SCALE, chart
    assert page.locator("article .math:not(:has(mjx-container svg))").all_text_contents() == []
    assert page.locator("[data-mjx-error], mjx-container [data-mml-node=mtext][fill=red]").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    # The theme clips what overflows, so the width of the page alone would not show it.
    assert page.eval_on_selector("article", "article => article.scrollWidth - article.clientWidth") <= 1


@pytest.mark.parametrize("view", ["desktop-light", "phone-dark"])
@pytest.mark.parametrize("name", sources.listed_pages())
def test_page(visit, name, view):
    page, complaints, requests = visit(SITE / "book" / f"{name}.html", view)
    assert page.evaluate("document.documentElement.dataset.theme") == view.split("-")[1]
    check_charts_and_maths(page)
    if view.startswith("desktop"):  # a column that needs scrolling to is easily missed
        assert max(page.eval_on_selector_all(".book-table, .cell_output pre", HIDDEN_WIDTHS), default=0) <= 1
    assert page.eval_on_selector_all("article *", UNMARKED) == []
    assert complaints == []
    assert [
        url for url in requests if not (url.startswith("file:") and resolves(url.partition("#")[0]))
    ] == []
    own = {local(url) for url in requests if "/_static/" not in url}
    assert sum(file.stat().st_size for file in own) <= HEAVIEST_PAGE
    assert page.locator("article img:not([alt]), article img[alt='']").count() == 0
    links = page.eval_on_selector_all("a[href]", "links => links.map(link => link.href)")
    assert [url for url in links if str(url).startswith("file:") and not resolves(url)] == []


def test_a_chapter_in_one_file_needs_no_other(visit, tmp_path):
    import companion

    file = companion.run("no_fair_lunch", out=tmp_path / "alone.html")
    page, complaints, requests = visit(file, "phone-dark")
    check_charts_and_maths(page)
    assert page.locator(".vl-chart").count() and page.locator("mjx-container").count()
    assert (complaints, requests) == ([], [file.resolve().as_uri()])


def test_a_dark_page_prints_dark_on_white(visit):
    page, *_ = visit(SITE / "book" / "no_fair_lunch.html", "desktop-dark")
    inks = """() => ["article p", "p.said", "td", "svg.marks text"].map(selector => {
        const style = getComputedStyle(document.querySelector(selector));
        return Math.max(...(selector.includes("svg") ? style.fill : style.color).match(/\\d+/g).slice(0, 3));
    })"""
    page.emulate_media(media="print")
    page.wait_for_function(f"({inks})().every(level => level < 100)")
    page.emulate_media(media="screen")
    page.wait_for_function(f"({inks})().every(level => level > 150)")
