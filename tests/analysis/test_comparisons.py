"""Contrasts within a seed, cross-validation, and the words for an outcome."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.preprocessing import PolynomialFeatures

from companion.analysis.contrasts import cell_accuracy, versus_grouping
from companion.analysis.words import judged, tally, where, wide
from companion.papers.subgroups.prediction import held_out_r2
from companion.theory.cells import CELLS

ESTIMATES = pd.DataFrame(
    {
        "dataset": ["mnist", "ham10000", "celeba"],
        "method": "gdro",
        "estimate": [0.2, -0.2, 0.0],
        "low": [0.1, -0.3, -0.1],
        "high": [0.3, -0.1, 0.1],
    }
)


def test_groupings_are_compared_within_one_method_and_draw():
    runs = pd.DataFrame(
        [(draw, method, name) for draw in "ab" for method in ("gdro", "resampling") for name in ("S", "AY")],
        columns=["pairing", "method", "grouping"],
    ).assign(test_auc=[1, 2, 10, 30, 100, 400, 1000, 5000])
    assert versus_grouping(runs[::-1], {"AY": "S"})["difference"].tolist() == [4000, 300, 20, 1]


def test_cell_accuracy_counts_test_rows_only():
    rows = pd.concat([CELLS.assign(split="val"), CELLS[:7].assign(split="test")], ignore_index=True)
    lazy = np.where(rows["split"] == "test", rows["A"], rows["y"]) == 1
    assert cell_accuracy(rows, lazy) == pytest.approx([1, 0, 1, 0, 0, 1, 0, np.nan], nan_ok=True)


def test_held_out_r2_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    x, ties = rng.normal(size=(60, 2)), np.arange(60) // 3
    y = x[:, 0] * x[:, 1] + rng.normal(size=60)
    terms = PolynomialFeatures(2).fit_transform(x)
    guess = cross_val_predict(LinearRegression(), terms, y, cv=PredefinedSplit(ties % 5))
    assert held_out_r2(x, y, ties=ties) == pytest.approx(r2_score(y, guess))


def test_twins_do_not_let_noise_pass_for_signal():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(10, 3)).repeat(20, axis=0), rng.normal(size=10).repeat(20)
    assert held_out_r2(x, y, ties=np.arange(200)) > 0.99
    assert held_out_r2(x, y, ties=x[:, 0]) < 0


def test_the_words_follow_the_intervals():
    assert judged(ESTIMATES) == "That is a clear gain on Coloured MNIST, and a clear loss on HAM10000."
    assert judged(ESTIMATES[1:2], "widening", "narrowing") == "That is a clear narrowing."
    assert judged(ESTIMATES[2:]) == "That is within the reach of chance."
    assert tally(ESTIMATES) == "1 of 3 intervals lies above zero, and 1 below"
    assert where(ESTIMATES, ESTIMATES["low"] > -1) == "on every data set"
    assert where(ESTIMATES, ESTIMATES["low"] > 1) == "on no data set here"


def test_one_seed_is_never_called_clear_or_null():
    single = ESTIMATES.assign(low=np.nan, high=np.nan)
    assert "One seed" in judged(single) and "two seeds" in tally(single)


def test_a_wide_table_keeps_its_order_and_marks_what_failed():
    table = wide(ESTIMATES.assign(estimate=[0.2, -0.2, np.nan]), ["dataset"], "method", form=".1f")
    assert table.to_dict("list") == {
        "Data set": ["Coloured MNIST", "HAM10000", "CelebA"],
        "gDRO": ["0.2 (0.1\xa0to\xa00.3)", "-0.2 (-0.3\xa0to\xa0-0.1)", "–"],
    }
