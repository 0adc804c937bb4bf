import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from companion.analysis.metrics import accuracy, auc, best_threshold, cell_accuracy
from companion.theory.cells import CELLS


def tied_scores(seed):
    rng = np.random.default_rng(seed)
    labels = np.r_[0, 1, rng.integers(2, size=38)]
    return labels, (rng.normal(labels, size=(3, 40)) * 2).round()


@pytest.mark.parametrize("seed", range(10))
def test_auc_matches_scikit_learn(seed):
    labels, scores = tied_scores(seed)
    assert auc(labels, scores) == pytest.approx([roc_auc_score(labels, row) for row in scores])


@pytest.mark.parametrize("seed", range(5))
def test_the_threshold_is_the_middle_best_one(seed):
    labels, scores = tied_scores(seed)
    for row, threshold in zip(scores, best_threshold(labels, scores), strict=True):
        candidates = np.unique(row)
        merit = np.array([balanced_accuracy_score(labels, row > candidate) for candidate in candidates])
        best = candidates[np.isclose(merit, merit.max())]
        assert threshold == best[len(best) // 2]


def test_undefined_metrics_are_nan_and_never_zero():
    assert np.isnan(auc(np.ones(3), np.array([[0.1, 0.2, 0.3]]))).all()
    assert np.isnan(accuracy(np.empty(0), np.empty((2, 0)))).all()


def test_cell_accuracy_counts_test_rows_only():
    rows = pd.concat([CELLS.assign(split="val"), CELLS[:7].assign(split="test")], ignore_index=True)
    lazy = np.where(rows["split"] == "test", rows["A"], rows["y"]) == 1
    assert cell_accuracy(rows, lazy) == pytest.approx([1, 0, 1, 0, 0, 1, 0, np.nan], nan_ok=True)
