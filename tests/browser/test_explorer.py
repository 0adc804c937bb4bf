"""The charts that compute in the browser must draw what the library computes."""

import re
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from companion.papers.subgroups.figures import _EXPLORER_TOP as EXPLORER_TOP
from companion.papers.subgroups.figures import _PARTITION_TOP as TOP
from companion.papers.subgroups.figures import CHOICES, explorer, partition_explorer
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


def test_the_controls_redraw_the_librarys_cells_and_divergence(page_of):
    chart = page_of(explorer()).locator(".vl-chart[data-drawn]")
    for name, aligned, noise in SETTINGS:
        chart.locator("select[name=grouping]").select_option(name)
        for slider, value in zip(("rate_0", "rate_1", "noise"), (*aligned, noise), strict=True):
            chart.locator(f"input[name={slider}]").fill(str(value))
        before = biased(aligned)
        after = reweight(before, replace(grouping(name), noise=noise).membership(before))
        labels = [f"KL = {divergence(p, unbiased()):.3f}".replace("inf", "∞") for p in (before, after)]
        expect(chart.locator("text", has_text="KL =")).to_have_text(labels, timeout=PATIENCE)
        assert chart.evaluate(SHARES, EXPLORER_TOP) == pytest.approx([*before, *after]), (name, aligned)


def test_the_controls_outlast_a_change_of_theme_and_of_width(page_of):
    page = page_of(explorer())
    page.select_option("select", "AY")
    before = page.locator("text", has_text="KL =").all_text_contents()
    drawing = page.locator("svg.marks").element_handle()
    page.evaluate("document.documentElement.dataset.theme = 'dark'")
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function("drawing => !drawing.isConnected", arg=drawing)
    expect(page.locator("[data-drawn] text", has_text="KL =")).to_have_text(before, timeout=PATIENCE)
    assert page.input_value("select") == "AY" and len(set(before)) == 2


@pytest.fixture(scope="module")
def dots():
    """A few partitions that differ in divergence, with made-up scores."""
    table = partitions().round(3).drop_duplicates("kl").sample(6, random_state=0).sort_values("kl")
    return table.assign(auc=np.linspace(0.6, 0.9, len(table)))


def point_at(action, page, index):
    box = page.locator(".mark-symbol.role-mark").first.locator("path").nth(index).bounding_box()
    action(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def expect_shown(page, row):
    caption = page.locator("[data-drawn] text", has_text="KL =").locator("tspan")
    expect(caption).to_have_text([row.grouping, f"KL = {row.kl:.3f}, AUC = {row.auc:.3f}"], timeout=PATIENCE)
    rule = grouping(row.grouping)
    marks = page.locator("text", has_text=re.compile(r"^g\d$"))
    expect(marks).to_have_text([f"g{group + 1}" for group in rule.cell_groups])
    shares = page.locator("svg.marks").evaluate(SHARES, TOP)
    assert shares == pytest.approx(reweight(biased(), rule.membership(biased())))


@pytest.mark.parametrize("gesture", ["hover", "tap"])
def test_pointing_at_a_partition_shows_its_groups_and_scores(page_of, dots, gesture):
    page = page_of(partition_explorer(dots), has_touch=gesture == "tap")
    for index in (4, 1, 5):
        point_at(page.mouse.move if gesture == "hover" else page.touchscreen.tap, page, index)
        expect_shown(page, dots.iloc[index])


def test_a_click_pins_a_partition_and_the_keyboard_moves_the_pin(page_of, dots):
    page = page_of(partition_explorer(dots))
    point_at(page.mouse.click, page, 2)
    point_at(page.mouse.move, page, 5)
    expect_shown(page, dots.iloc[2])
    page.reload()
    expect_shown(page, dots.iloc[2])
    for key, index in (
        ("Tab", 2),
        ("ArrowRight", 3),
        ("ArrowDown", 2),
        ("Shift+ArrowLeft", 0),
        ("Escape", 0),
    ):
        page.keyboard.press(key)
        expect_shown(page, dots.iloc[index])
    point_at(page.mouse.move, page, 5)
    expect_shown(page, dots.iloc[5])
