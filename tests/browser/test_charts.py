"""What a page adds to any chart: tooltips, fitting, and files to save."""

import re
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from companion.charts.estimates import along, by_category

PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True}
NAMES = [f"Enlarged Cardiomediastinum, <b>age</b> {age}" for age in (40, 60)] + ["x" * 40, "年齢"]


def saved(page, kind):
    with page.expect_download() as download:
        page.get_by_role("button", name=kind).click()
    return Path(download.value.path())


def rows_of_names(**options):
    table = pd.DataFrame({"name": NAMES, "estimate": [0.25, 0.5, 0.75, 0.9]})
    return by_category(table, "name", title="AUC (test)", series=None, panel=None, limits=(0, 1), **options)


def test_a_tap_opens_a_tooltip_with_titles_and_the_x_value(page_of):
    table = pd.DataFrame({"method": "gdro", "noise": [0.05, 0.25], "estimate": [0.7, 0.6], "low": np.nan})
    page = page_of(along(table, "noise", x_title="Noise", title="AUC", panel=None, x_format="%"), **PHONE)
    box = page.locator(".mark-symbol.role-mark path").last.bounding_box()
    page.touchscreen.tap(box["x"] - 8, box["y"])  # fingers miss
    cells = page.locator("#vg-tooltip-element.visible td")
    expect(cells).to_have_text(["Noise", "25%", "Method", "gDRO", "AUC", "0.600"], timeout=60_000)
    page.touchscreen.tap(200, 700)
    expect(cells).to_have_count(0)


def test_long_names_are_whole_and_legible_on_a_phone(page_of):
    page = page_of(rows_of_names(), **PHONE)
    labels = page.locator(".role-axis-label text").all_text_contents()
    assert {name.replace(" ", "") for name in NAMES} <= {label.replace(" ", "") for label in labels}
    assert "undefined" not in labels
    assert int(page.get_attribute("svg.marks", "width")) <= 390 * 1.08


def test_saved_files_are_at_full_width_whatever_the_screen(page_of):
    page = page_of(rows_of_names(), **PHONE, color_scheme="dark")
    svg = saved(page, "SVG").read_text(encoding="utf-8")
    width = int(re.search(r'width="(\d+)"', svg)[1])
    assert width > 600 and "&lt;b&gt;age" in svg and "currentColor" not in svg
    with Image.open(saved(page, "PNG")) as png:
        assert png.width == pytest.approx(3 * width, abs=3) and png.getpixel((0, 0)) == (255,) * 4

    pdf = saved(page, "PDF").read_bytes()
    places = [int(place) for place in re.findall(rb"(\d{10}) 00000 n", pdf)]
    assert [pdf[place:].split()[0] for place in places] == [b"%d" % number for number in range(1, 7)]
    drawing = zlib.decompressobj().decompress(pdf.partition(b"stream\n")[2]).decode()
    texts = {bytes.fromhex(codes).decode("cp1252") for codes in re.findall(r"<(\w+)> Tj", drawing)}
    assert {*NAMES[:3], "AUC (test)"} <= texts  # the last name is in the picture, objects 5 and 6
    dots = [line for line in drawing.splitlines() if " c " in line]
    across = [float(dot.split()[5]) for dot in dots]
    assert np.diff(across) / (across[1] - across[0]) == pytest.approx([1, 1, 0.6], abs=0.01)
    ends = np.array(re.findall(r"(\S+) (\S+) c\b", dots[0]), dtype=float)
    assert np.hypot(*ends.T) == pytest.approx(45**0.5 / 2, abs=0.01)  # a circle, of Vega's size 45
