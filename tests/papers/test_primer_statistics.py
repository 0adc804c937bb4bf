"""The primer's statistics, against hand calculations."""

from math import comb

import numpy as np
import pandas as pd
import pytest
from scipy.stats import linregress, ttest_1samp

import companion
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
        for method in ("erm", "erasure")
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


def on_a_dial(values, dials=(0.5, 0.75, 0.9, 1), **columns):
    """`values` has a row for each seed and a column for each setting."""
    rows = pd.DataFrame(values, columns=dials).rename_axis("seed")
    return (
        rows.melt(var_name="dial", value_name="difference", ignore_index=False)
        .reset_index()
        .assign(**{"kind": primer.ON_RULER, "group": "Group 1"} | columns)
        .astype({"dial": float})
    )


def test_a_dials_trend_is_the_mean_of_each_seeds_own_line():
    values = np.random.default_rng(0).normal(size=(6, 4)) + np.array([0, 1, 2, 4])
    values[0, 3] = values[1, 1:] = np.nan  # failed runs: the second seed has no line
    dials = np.array([0.5, 0.75, 0.9, 1])
    lines = [linregress(dials[~np.isnan(row)], row[~np.isnan(row)]) for row in np.delete(values, 1, axis=0)]
    truth = ttest_1samp([0.5 * line.slope for line in lines], 0)
    [found] = primer.dial_trend(on_a_dial(values)).itertuples()
    assert (found.low, found.high) == pytest.approx(tuple(truth.confidence_interval()))
    assert (found.p, found.n) == (pytest.approx(truth.pvalue), 5)


def test_a_trend_needs_two_settings_and_its_interval_two_seeds():
    assert primer.dial_trend(on_a_dial([[1.0], [2.0]], dials=[0.9])).empty
    [found] = primer.dial_trend(on_a_dial([[1.0, 3.0]], dials=[0.6, 0.8])).itertuples()
    assert found.estimate == pytest.approx(2) and np.isnan([found.low, found.p]).all()


@pytest.mark.parametrize("seeds", [3, 10])
def test_with_no_trend_one_dial_in_twenty_shows_one(seeds):
    """Neighbouring settings of a seed share most of their noise, which fools a test on their means."""
    trials, dials = 1000, (0.5, 0.65, 0.8, 0.9, 0.97, 0.999)
    values = np.random.default_rng(0).normal(size=(trials * seeds, len(dials))).cumsum(axis=1)
    rows = on_a_dial(values, dials)
    found = primer.dial_trend(rows.assign(trial=rows["seed"] // seeds), by=["trial"])
    assert 0.03 < (found["p"] < 0.05).mean() < 0.07
    means = values.reshape(trials, seeds, -1).mean(axis=1)[:200]
    assert np.mean([primer.kendall(dials, row).p < 0.05 for row in means]) > 0.12


def test_pairs_tell_the_dials_apart_and_name_a_tables_own_columns():
    rows = pd.DataFrame({"ill": [0, 1] * 40, "site": list("nnss") * 20, "x": range(80)})
    own = companion.table_dataset(rows, label="ill", attributes="site", features="x", name="mine")
    table = pd.DataFrame(
        [("mine", "a0", None), ("mnist5k", "tint", 0.9), ("ham10000_ruler", "ruler", 0.9)],
        columns=primer.PAIR,
    )
    measured = table[:1].assign(test_auc=0.7)
    found = primer.placed(table, measured, {"mine": own})
    assert found["kind"].tolist() == [primer.ON_RULER, primer.ON_DIAL, primer.REAL]
    assert found["pair"].nunique() == 3 and found["separability"].tolist() == [0.9, 0.9, 0.7]
    assert found.loc[2, ["pair", "group_1"]].tolist() == ["mine, site", "site = s"]
