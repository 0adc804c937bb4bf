"""Paired differences and their intervals, against SciPy and by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from companion.analysis.intervals import differences, versus_erm


@pytest.fixture
def runs():
    rng = np.random.default_rng(0)
    erm = pd.DataFrame({"dataset": "d", "method": "erm", "grouping": "none", "seed": range(6)})
    erm = erm.assign(test_auc=rng.normal(0.7, 0.1, 6), pairing=erm["seed"], key=erm["seed"])
    gdro = erm.assign(method="gdro", grouping="AY", test_auc=erm["test_auc"] + rng.normal(0.05, 0.01, 6))
    return erm, gdro


def test_paired_intervals_match_scipy(runs):
    erm, gdro = runs
    found = versus_erm(pd.concat([gdro[::-1], erm])).iloc[0]
    expected = stats.ttest_rel(gdro["test_auc"], erm["test_auc"]).confidence_interval()
    assert (found["low"], found["high"]) == pytest.approx(expected)


def test_a_failed_run_is_not_averaged_in(runs):
    erm, gdro = runs
    gain = (gdro["test_auc"] - erm["test_auc"])[1:].mean()
    erm.loc[0, "test_auc"] = np.nan
    found = versus_erm(pd.concat([gdro, erm])).iloc[0]
    assert (found["n"], found["estimate"]) == (5, pytest.approx(gain))


def test_groupings_are_compared_within_one_method_and_draw():
    runs = pd.DataFrame(
        [(draw, method, name) for draw in "ab" for method in ("gdro", "resampling") for name in ("S", "AY")],
        columns=["pairing", "method", "grouping"],
    ).assign(test_auc=[1, 2, 10, 30, 100, 400, 1000, 5000])
    on_s, on_ay = (runs[runs["grouping"] == name] for name in ("S", "AY"))
    found = differences(on_ay[::-1], "test_auc", baseline=on_s, on=["pairing", "method"])
    assert found["difference"].tolist() == [4000, 300, 20, 1]


def test_several_baselines_of_a_seed_are_averaged(runs):
    erm, gdro = runs
    found = differences(gdro, "test_auc", baseline=pd.concat(runs))
    assert found["difference"].tolist() == pytest.approx(((gdro["test_auc"] - erm["test_auc"]) / 2).tolist())
