"""The charts that compute in the browser must draw what the library computes."""

import re
from dataclasses import replace

import numpy as np
import pytest
import vl_convert
from playwright.sync_api import expect

import companion
from companion.papers.subgroups.figures import _EXPLORER_TOP as EXPLORER_TOP
from companion.papers.subgroups.figures import _PARTITION_TOP as TOP
from companion.papers.subgroups.figures import CHOICES, partition_explorer
from companion.site.page import vega_lite_version
from companion.theory.cells import PAPER_RATES, biased, unbiased
from companion.theory.divergence import divergence, reweight
from companion.theory.groupings import grouping
from companion.theory.partitions import partitions

PATIENCE = 60_000
#: The drawn height of each bar, from left to right, as a share on an axis that ends at `top`.
SHARES = """(chart, top) => [...chart.querySelectorAll(".mark-rect.role-mark")].flatMap(panel =>
    [...panel.children].map(bar => bar.__data__).sort((a, b) => a.x - b.x)
        .map(bar => bar.height / bar.mark.group.height * top))"""
SETTINGS = [(name, PAPER_RATES, 0) for name in CHOICES]
SETTINGS += [("AY", PAPER_RATES, 0.5), ("SC/no-SC", (0.7, 0.2), 0.13), ("YSA", (0.99, 0.6), 1)]
SETTINGS += [("YSA", (1, 0.8), 0.2), ("AY", (1, 1), 0), ("SC/no-SC", (0, 0), 0), ("AY", (0.9, 0.9), 0)]


def opened(browser, file, **options):
    page = browser.new_page(**options)
    page.set_default_timeout(PATIENCE)
    page.goto(file.as_uri())
    return page


def test_the_controls_redraw_the_librarys_cells_and_divergence(browser, tmp_path):
    page = opened(browser, companion.run("explorer", out=tmp_path / "explorer.html"))
    chart = page.locator("#level-the-cells .vl-chart[data-drawn]")
    for name, aligned, noise in SETTINGS:
        chart.locator("select[name=grouping]").select_option(name)
        for slider, value in zip(("rate_0", "rate_1", "noise"), (*aligned, noise), strict=True):
            chart.locator(f"input[name={slider}]").fill(str(value))
        before = biased(aligned)
        after = reweight(before, replace(grouping(name), noise=noise).membership(before))
        labels = [f"KL = {divergence(p, unbiased()):.3f}".replace("inf", "∞") for p in (before, after)]
        expect(chart.locator("text", has_text="KL =")).to_have_text(labels, timeout=PATIENCE)
        assert chart.evaluate(SHARES, EXPLORER_TOP) == pytest.approx([*before, *after]), (name, aligned)
    page.close()


@pytest.mark.parametrize("gesture", ["hover", "tap"])
def test_pointing_at_a_partition_shows_its_groups_and_scores(browser, tmp_path, gesture):
    table = partitions()
    picks = table.sample(4, random_state=0).index
    table["auc"] = np.random.default_rng(0).uniform(0.6, 0.7, len(table))  # stand-ins
    table.loc[picks, "auc"] = [0.75, 0.8, 0.85, 0.9]
    spec, file = partition_explorer(table).to_dict(), tmp_path / "partitions.html"
    html = vl_convert.vegalite_to_html(spec, vl_version=vega_lite_version(), bundle=True, renderer="svg")
    file.write_text(html, encoding="utf-8")
    page = opened(browser, file, has_touch=gesture == "tap")
    chart, points = page.locator("svg.marks"), page.locator(".mark-symbol.role-mark").first.locator("path")
    expect(points).to_have_count(len(table), timeout=PATIENCE)
    for row in table.loc[picks].itertuples():
        box = points.nth(row.Index).bounding_box()
        point_at = page.mouse.move if gesture == "hover" else page.touchscreen.tap
        point_at(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        caption = chart.locator("text", has_text="KL =").locator("tspan")
        scores = f"KL = {row.kl:.3f}, AUC = {row.auc:.3f}"
        expect(caption).to_have_text([row.grouping, scores], timeout=PATIENCE)
        rule = grouping(row.grouping)
        marks = chart.locator("text", has_text=re.compile(r"^g\d$"))
        expect(marks).to_have_text([f"g{group + 1}" for group in rule.cell_groups])
        assert chart.evaluate(SHARES, TOP) == pytest.approx(reweight(biased(), rule.membership(biased())))
    page.close()
