"""The three stand-alone reports, with long names: printed on A4, and on a phone. No site is needed."""

import re
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pypdf import PdfReader

import companion
from companion.advice.advise.report import advice_page
from companion.advice.audit.report import audit_page
from companion.advice.trial.findings import findings
from companion.advice.trial.planning import plan_trial
from companion.advice.trial.report import trial_page
from companion.datasets.draws import draw
from companion.studies.spec import Run

#: Names of 40 characters that differ only at the end. Two have no space to break at.
LABEL, DRAIN, WARD = (f"Enlarged_cardiomediastinum_as_reported_{end}" for end in "YDW")
LEVELS = [f"Portable anteroposterior unit on floor {end}" for end in "12"]
DRAWN = "() => [...document.querySelectorAll('.vl-chart')].every(chart => 'drawn' in chart.dataset)"
#: The text of each cell, chart label and first finding that is not wholly within the window's width.
OFF_SCREEN = """() => [...document.querySelectorAll("td, svg text, .verdict")].filter((part) => {
    const range = document.createRange();
    range.selectNodeContents(part);
    const { left, right, width } = range.getBoundingClientRect();
    return part.textContent && (!width || left < 0 || right > innerWidth);
}).map((part) => part.textContent)"""


def squeezed(text):
    return re.sub(r"\s", "", text)


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    rng, size = np.random.default_rng(0), 2000
    ill = rng.random(size) < 0.5
    drain, sign = np.where(rng.random(size) < 0.8, ill, ~ill) * 1, ill + rng.normal(size=size)
    rows = pd.DataFrame({LABEL: ill * 1, DRAIN: np.take(LEVELS, drain), WARD: rng.choice(LEVELS, size)})
    rows = rows.assign(sign=sign, score=sign + 2 * drain)
    named = {"label": LABEL, "attributes": [DRAIN, WARD]}
    trial, runs = plan_trial(rows, **named, features="sign", methods="resampling", top=2, seeds=1), {}
    for spec in trial.specs:  # The scores are given, so nothing trains.
        held = draw(spec.data).rows.query("split != 'train'")
        runs[spec.key] = Run(
            spec, held, rows["score" if spec.method == "erm" else "sign"].to_numpy()[held["row"]]
        )
    pages = {
        "advice": advice_page(companion.advise(rows, **named), source="t.csv"),
        "audit": audit_page(companion.audit(rows, **named, score="score", threshold=1.5), source="t.csv"),
        "trial": trial_page(findings(trial, runs), source="t.csv"),
    }
    folder = tmp_path_factory.mktemp("reports")
    for name, page in pages.items():
        (folder / f"{name}.html").write_text(page, encoding="utf-8")
    return folder


def opened(browser, file, width):
    page = browser.new_page(viewport={"width": width, "height": 844})
    page.set_default_timeout(120_000)
    faults = []
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url != file.as_uri() and faults.append(request.url))
    page.goto(file.as_uri())
    page.wait_for_function(DRAWN)
    assert not faults
    return page


@pytest.mark.parametrize("name", ["advice", "audit", "trial"])
def test_a4_holds_every_row_and_column_even_of_a_folded_table(browser, reports, name):
    page = opened(browser, reports / f"{name}.html", 688)  # A4 less its margins
    rows = page.locator("tr").all_text_contents()
    sheets = PdfReader(BytesIO(page.pdf(format="A4"))).pages
    printed = squeezed("".join(sheet.extract_text() for sheet in sheets))
    assert len(rows) > 10 and not [row for row in rows if squeezed(row) not in printed]
    # Nor may the browser have to shrink the page.
    page.emulate_media(media="print")
    page.wait_for_function(f"() => !({OFF_SCREEN})().length", timeout=20_000)


@pytest.mark.parametrize("name", ["advice", "audit", "trial"])
def test_a_phone_shows_every_column_and_every_name_whole(browser, reports, name):
    page = opened(browser, reports / f"{name}.html", 390)
    assert page.evaluate("document.querySelector('.verdict p').getBoundingClientRect().bottom") < 844
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    assert page.evaluate(OFF_SCREEN) == [] and page.evaluate("document.documentElement.scrollWidth") == 390
    for table in page.locator("table").all():
        names = (
            table.locator("tbody tr")
            .first.locator("td")
            .evaluate_all(
                "cells => cells.map(cell => getComputedStyle(cell, '::before').content.slice(1, -1))"
            )
        )
        assert names == table.locator("th").all_text_contents()
    for chart in page.locator(".vl-chart svg.marks").all():
        assert chart.locator(".role-legend-label").count()
        assert not re.search("…|undefined", chart.text_content())
        assert chart.bounding_box()["width"] > 0.85 * float(chart.get_attribute("width"))
    labels = set(map(squeezed, page.locator(".role-axis-label text").all_text_contents()))
    assert all(any(label.endswith(squeezed(level)) for label in labels) for level in LEVELS)


def test_a_chart_is_saved_in_each_format_and_a_table_as_latex(browser, reports):
    page, saved = opened(browser, reports / "advice.html", 1280), {}
    for form in ("SVG", "PNG", "PDF", "LaTeX"):
        with page.expect_download() as download:
            page.locator(".save-as").get_by_text(form).first.click()
        saved[form] = download.value.path()
    assert LEVELS[1] in saved["SVG"].read_text(encoding="utf-8") and Image.open(saved["PNG"]).width > 1000
    assert LEVELS[1] in PdfReader(saved["PDF"]).pages[0].extract_text()
    assert saved["LaTeX"].read_text(encoding="utf-8").count(r"\\") == 5
