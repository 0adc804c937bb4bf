import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from companion.analysis.intervals import differences, versus_erm
from companion.analysis.metrics import accuracy, auc, best_threshold
from companion.errors import UserError


def tied_scores(seed):
    rng = np.random.default_rng(seed)
    labels = np.r_[0, 1, rng.integers(2, size=38)]
    return labels, (rng.normal(labels, size=(3, 40)) * 2).round(), rng.random(40)


@pytest.mark.parametrize("seed", range(10))
def test_auc_matches_scikit_learn(seed):
    labels, scores, weights = tied_scores(seed)
    assert auc(labels, scores) == pytest.approx([roc_auc_score(labels, row) for row in scores])
    weighted = [roc_auc_score(labels, row, sample_weight=weights) for row in scores]
    assert auc(labels, scores, weights) == pytest.approx(weighted)


@pytest.mark.parametrize("seed", range(5))
def test_the_threshold_is_the_middle_best_one(seed):
    labels, scores, _ = tied_scores(seed)
    for row, threshold in zip(scores, best_threshold(labels, scores), strict=True):
        candidates = np.unique(row)
        merit = np.array([balanced_accuracy_score(labels, row > candidate) for candidate in candidates])
        best = candidates[np.isclose(merit, merit.max())]
        assert threshold == best[len(best) // 2]


def test_undefined_metrics_are_nan_and_never_zero():
    assert np.isnan(auc(np.ones(3), np.array([[0.1, 0.2, 0.3]]))).all()
    assert np.isnan(accuracy(np.empty(0), np.empty((2, 0)))).all()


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


def test_an_ambiguous_baseline_is_refused(runs):
    with pytest.raises(UserError, match="several runs"):
        differences(runs[1], "test_auc", baseline=pd.concat(runs))
