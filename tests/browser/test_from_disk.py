"""Downloads, Back and search in a built site that is opened from file://, in Chromium and in Firefox."""

import os
import re
import runpy
import shutil
from pathlib import Path

import pytest

import companion

WINDOWS = runpy.run_path(str(Path(__file__).with_name("windows.py")))
until = WINDOWS["until"]
EXPLORER = "#level-the-cells .vl-chart[data-drawn]"


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def window(request, site, tmp_path_factory):
    downloads = tmp_path_factory.mktemp("downloads")
    if request.param == "chromium":
        yield WINDOWS["Chromium"](request.getfixturevalue("browser").new_page(), downloads)
    elif program := shutil.which(os.environ.get("COMPANION_FIREFOX", "firefox")):
        with WINDOWS["firefox"](program, tmp_path_factory.mktemp("profile"), downloads) as opened:
            yield opened
    else:
        pytest.skip("Install Firefox, or name it in COMPANION_FIREFOX.")


def each(window, selector, reading):
    return window.evaluate(f"[...document.querySelectorAll({selector!r})].map(it => {reading})")


def saved(window, selector, name):
    """Click, and return the bytes of the file that this saves."""
    file = window.downloads / name
    window.click(selector)
    # Asking the browser something lets it report the download.
    content = until(lambda: window.evaluate("true") and file.exists() and file.read_bytes())
    file.unlink()
    return content


def test_notebooks_charts_and_tables_are_saved_as_files(window, site):
    address = (site / "book" / "explorer.html").as_uri()
    window.goto(address)
    until(lambda: each(window, EXPLORER, "1"))
    notebook = (site / "_sources" / "book" / "explorer.ipynb").read_bytes()
    window.click(".dropdown-download-buttons > button")
    assert saved(window, ".btn-download-source-button", "explorer.ipynb") == notebook
    for kind, start in {"SVG": b"<svg", "PNG": b"\x89PNG", "PDF": b"%PDF"}.items():
        button = f"{EXPLORER} button[aria-label$={kind}]"
        assert saved(window, button, f"explorer-1.{kind.lower()}").startswith(start)
    assert saved(window, "#what-the-controls-do .save-as a", "table.tex").startswith(rb"\begin{tabular}")
    assert saved(window, ".notebook-download a", "explorer.ipynb") == notebook
    assert (window.evaluate("location.href"), window.tabs()) == (address, 1)


def test_back_and_a_shared_address_restore_the_explorer(window, site):
    left = companion.kl(groupings=["noisy_AY_0.5"])["resampling"].item()

    def is_as_it_was_left():
        controls = each(window, f"{EXPLORER} :is(select, [name=noise])", "it.value")
        return controls == ["AY", "0.5"] and f"KL = {left:.3f}" in each(
            window, f"{EXPLORER} text", "it.textContent"
        )

    window.goto((site / "book" / "explorer.html").as_uri())
    until(lambda: each(window, EXPLORER, "1"))
    for name, value in {"grouping": "AY", "noise": "0.5"}.items():
        events = "['input', 'change'].map(type => it.dispatchEvent(new Event(type, {bubbles: true})))"
        each(window, f"{EXPLORER} [name={name}]", f"(it.value = {value!r}, {events})")
    until(is_as_it_was_left)
    shared = window.evaluate("location.href")
    window.click("article a[href*='testbeds.html']")
    until(lambda: "testbeds" in window.evaluate("location.href"))
    window.back()
    until(is_as_it_was_left)
    window.goto(f"{shared}&rate_0=7&unknown=1")
    until(is_as_it_was_left)


def test_search_puts_a_numbered_item_first(window, site):
    pages = ((file.name, file.read_text(encoding="utf-8")) for file in site.glob("book/*.html"))
    wanted = {f"book/{name}#{at}" for name, text in pages for at in re.findall(r'id="(\w+-figure-2)"', text)}
    window.goto((site / "search.html").as_uri() + "?q=Figure+2")
    until(lambda: any(each(window, ".search-summary", "it.textContent")))
    assert (
        len(wanted) == 2 and set(each(window, "ul.search > li > a", "it.getAttribute('href')")[:2]) == wanted
    )
