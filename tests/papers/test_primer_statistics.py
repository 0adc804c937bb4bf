"""The primer's statistics, against hand calculations."""

from math import comb

import numpy as np
import pandas as pd
import pytest

from companion.analysis.intervals import pooled
from companion.papers.primer import statistics as primer


def runs(accuracies, *, dial=None, attribute="sex", mechanism="none", method="erm"):
    seeds = range(len(accuracies))
    return pd.DataFrame(
        {
            "dataset": "mnist5k" if dial else "ham10000",
            "attribute": attribute,
            "dial": dial,
            "mechanism": mechanism,
            "method": method,
            "seed": seeds,
            "test_accuracy_A0": 0.9,
            "test_accuracy_A1": accuracies,
            "val_accuracy_A1": 0.5,
            "key": [f"{method}{attribute}{dial}{mechanism}{seed}" for seed in seeds],
            "pairing": [f"{attribute}{dial}{mechanism}{seed}" for seed in seeds],
        }
    )


CLEAN = np.array([0.90, 0.91, 0.92, 0.93])


def test_degradation_is_paired_one_sided_and_corrected_within_each_group():
    table = pd.concat(
        [
            runs(CLEAN),
            runs(CLEAN - [0.05, 0.07, 0.05, 0.07], mechanism="annotation").iloc[::-1],
            runs(CLEAN, attribute="age"),
            runs(CLEAN + 0.05, attribute="age", mechanism="annotation"),
        ]
    )
    found = primer.degradation(table).set_index(["group", "attribute"])
    hurt, helped = found.loc["Group 1", "sex"], found.loc["Group 1", "age"]
    assert hurt["estimate"] == pytest.approx(-6)
    assert hurt["high"] == pytest.approx(-6 + 3.1824 * (4 / 3) ** 0.5 / 2, abs=1e-3)
    assert (hurt["U"], helped["U"]) == (16, 0)
    assert hurt["p"] == pytest.approx(1 / comb(8, 4))
    assert hurt["p_holm"] == pytest.approx(2 / comb(8, 4))  # a family of two, not four
    assert helped["p"] == helped["p_holm"] == 1
    assert found["significant"].sum() == 1 and hurt["significant"]


def test_failed_runs_are_left_out_of_the_interval_and_the_test():
    table = pd.concat(
        [
            runs(CLEAN, dial=0.9),
            runs([0.8, 0.7, 0.6, np.nan], dial=0.9, mechanism="annotation"),
            runs(CLEAN),
            runs([np.nan] * 4, mechanism="annotation"),
        ]
    )
    partly, wholly = primer.degradation(table).query("group == 'Group 1'").itertuples()
    assert (partly.n, partly.U, partly.p) == (3, 12, pytest.approx(1 / comb(7, 3)))
    assert wholly.n == 0 and not wholly.significant


def test_gains_count_a_seed_once_and_tell_mechanisms_apart():
    lifts = {"prevalence": [0.01, 0.02, 0.03, 0.04], "annotation": [0.05, 0.04, 0.07, 0.06]}
    table = pd.concat(
        runs(CLEAN + np.array(lift) * (method != "erm"), mechanism=mechanism, method=method)
        for mechanism, lift in lifts.items()
        for method in ("erm", "adversarial")
    )
    gains = primer.gains(table)
    means = pooled(gains, by=["group"]).set_index("group")
    assert means["estimate"].tolist() == pytest.approx([0, 4])
    assert means.loc["Group 1", ["n", "sd"]].tolist() == pytest.approx([4, np.std([3, 3, 5, 5], ddof=1)])
    contrast = primer.mechanism_contrasts(gains, by=["group"]).iloc[1]
    assert contrast[["first", "second", "estimate"]].tolist() == [
        "prevalence",
        "annotation",
        pytest.approx(-3),
    ]
    assert primer.gains(table, split="val")["difference"].max() == 0


def test_separability_is_the_closed_form_on_the_dial_and_measured_elsewhere():
    table = pd.concat([runs(CLEAN, dial=0.9), runs(CLEAN)]).assign(test_auc=[0.7, 0.7, 0.8, 0.8] * 2)
    found = primer.with_separability(primer.separabilities(table), table)
    assert found["separability"].tolist() == pytest.approx([0.9, 0.75])


def test_kendall_counts_pairs_in_and_out_of_order():
    table = pd.DataFrame({"group": "Group 1", "separability": range(6), "estimate": [1, 0, 2, 3, 5, 4]})
    found = primer.trends(table).iloc[0]
    assert found["estimate"] == pytest.approx((13 - 2) / 15)
    assert found["p"] == pytest.approx(2 * (1 + 5 + 14) / 720)  # orders of six with at most two inversions
    assert -1 < found["low"] < found["estimate"] < found["high"] < 1
    assert np.isnan(primer.kendall([1, 2, 3], [0, 0, 0]).estimate)
    assert primer.kendall([1, 2, np.nan], [1, 0, 5])[::4] == (-1, 2)
