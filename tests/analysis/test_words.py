"""The words for a table of estimates must follow its numbers."""

import re

import numpy as np
import pandas as pd
import pytest

from companion.analysis.words import across, interval, judged, readable, tally, where, wide

ESTIMATES = pd.DataFrame(
    {
        "dataset": ["mnist", "ham10000", "celeba"],
        "method": "gdro",
        "estimate": [0.2, -0.2, 0.0],
        "low": [0.1, -0.3, -0.1],
        "high": [0.3, -0.1, 0.1],
    }
)


@pytest.mark.parametrize(
    ("numbers", "form", "text"),
    [
        ((0.5, 0.25, 0.75), ".2f", "0.50 (0.25 to 0.75)"),
        ((0.5, 0.25, 0.75), None, "0.500 (0.250 to 0.750)"),
        ((2e-4, 1e-4, 3e-4), None, "0.00020 (0.00010 to 0.00030)"),
        ((-1e-12, -0.2, 0.2), None, "0.000 (-0.200 to 0.200)"),
        ((0.5, np.nan, np.nan), None, "0.500"),
        ((np.nan, np.nan, np.nan), None, "–"),
    ],
)
def test_an_interval_has_the_digits_that_it_needs(numbers, form, text):
    assert interval(*numbers, form) == text


def test_only_intervals_clear_of_zero_are_called_effects():
    said = [judged(ESTIMATES.iloc[[row]], "UP", "DOWN") for row in range(3)]
    assert [("UP" in text, "DOWN" in text) for text in said] == [(True, False), (False, True), (False, False)]
    assert re.findall("UP|DOWN|MNIST|HAM|CelebA", judged(ESTIMATES, "UP", "DOWN")) == [
        "UP",
        "MNIST",
        "DOWN",
        "HAM",
    ]
    assert re.findall(r"\d", tally(ESTIMATES.iloc[[0, 0, 1, 2]])) == ["2", "4", "1"]


def test_one_seed_is_never_called_clear_or_null():
    single, null = ESTIMATES.assign(low=np.nan, high=np.nan), ESTIMATES.assign(low=-1, high=1)
    assert len({judged(table) for table in (single, null, ESTIMATES)}) == 3
    assert not re.search(r"\d", tally(single))


def test_a_readers_data_set_and_method_go_by_their_names():
    own = ESTIMATES.assign(dataset=["mine", "ham10000", "celeba"], method="Mine")
    assert "mine" in across(own) and "mine" in judged(own)
    assert "mine" in where(own, own["low"] > 0) and "mine" not in where(own, own["low"] < 0)
    assert wide(own, ["method"]).columns[1] == "mine" and wide(own, ["method"]).iloc[0, 0] == "Mine"


def test_a_wide_table_keeps_its_order_and_marks_what_failed():
    table = wide(ESTIMATES.assign(estimate=[0.2, -0.2, np.nan]), ["dataset"], "method", form=".1f")
    assert table.to_dict("list") == {
        "Data set": ["Coloured MNIST", "HAM10000", "CelebA"],
        "gDRO": ["0.2 (0.1\xa0to\xa00.3)", "-0.2 (-0.3\xa0to\xa0-0.1)", "–"],
    }


@pytest.mark.parametrize("form", ["+.3f", ".2f", "+.1%", None])
def test_the_ends_of_an_interval_stay_on_their_side_of_every_bound(form):
    bounds = np.array([0, -0.01, 0.0125])
    for low in (bounds[:, None] + [-4e-4, -3e-6, 3e-6, 4e-4]).flat:
        text = interval(0.1, low, 0.2, form, bounds=bounds[1:]).split("(")[1].split()[0]
        shown = float(text.rstrip("%")) / (100 if "%" in text else 1)
        assert (np.sign(np.round(shown - bounds, 12)) == np.sign(low - bounds)).all()


def test_a_table_to_read_has_titles_and_no_signed_or_false_zero():
    table = pd.DataFrame(
        {
            "dataset": ["nih_sample", "mine"],
            "gdro": [-1e-5, np.nan],
            "p": [1e-9, 0.05004],
            "low": [-4e-4, 0.5],
        }
    )
    assert readable(table.assign(n=[1, 2]).set_index("dataset")).to_dict("split") == {
        "index": ["NIH ChestX-ray14 sample", "mine"],
        "columns": ["gDRO", "p", "low", "n"],
        "data": [["0.000", "< 0.001", "-0.0004", "1"], ["–", "0.05004", "0.500", "2"]],
    }
