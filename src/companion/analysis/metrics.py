"""Metrics for many models at once: each result has one entry a model.

`scores` and `predictions` are [models, rows]. `labels` has one entry a row.
"""

import numpy as np
import pandas as pd

from companion.theory.cells import CELLS, cell_of


def _sorted_counts(labels: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, ...]:
    """Scores in rising order, with the running count of negatives and of positives up to each."""
    scores = np.asarray(scores, dtype=np.float32)
    order = np.argsort(scores, axis=1)
    negatives, positives = ((labels == label)[order].cumsum(axis=1, dtype=float) for label in (0, 1))
    return np.take_along_axis(scores, order, axis=1), negatives, positives


def _ends_of_ties(ordered: np.ndarray) -> np.ndarray:
    return np.diff(ordered, axis=1, append=np.float32(np.inf)) != 0


def auc(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The area under the ROC curve, with ties counted as half. It is NaN unless both classes are there.

    >>> auc(np.array([0, 0, 1, 1]), np.array([[0.1, 0.4, 0.4, 0.8]])).tolist()
    [0.875]
    """
    if len(np.unique(labels)) < 2:
        return np.full(len(scores), np.nan)
    ordered, *counts = _sorted_counts(labels, scores)
    ends = _ends_of_ties(ordered)
    negatives, positives = (np.maximum.accumulate(count * ends, axis=1) for count in counts)
    new_negatives, new_positives = (np.diff(count, axis=1, prepend=0) for count in (negatives, positives))
    return (new_positives * (negatives - new_negatives / 2)).sum(axis=1) / (
        negatives[:, -1] * positives[:, -1]
    )


def best_threshold(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The score above which predicting 1 gives the best balanced accuracy; the middle one if several do.

    >>> best_threshold(np.array([0, 0, 1, 1]), np.array([[1.0, 2.0, 3.0, 4.0]])).tolist()
    [2.0]
    """
    ordered, negatives, positives = _sorted_counts(labels, scores)
    # Twice the balanced accuracy, less 1, times both class sizes: whole numbers, so that ties are exact.
    merit = np.where(
        _ends_of_ties(ordered), negatives * positives[:, -1:] - positives * negatives[:, -1:], -np.inf
    )
    tied = (merit == merit.max(axis=1, keepdims=True)).cumsum(axis=1)
    return ordered[np.arange(len(ordered)), (tied > tied[:, -1:] // 2).argmax(axis=1)]


def accuracy(labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """The share of rows that are right. With no rows it is NaN, never 0."""
    return (predictions == labels).mean(axis=1) if len(labels) else np.full(len(predictions), np.nan)


def cell_accuracy(rows: pd.DataFrame, predictions: np.ndarray) -> np.ndarray:
    """The accuracy of one model's `predictions` in each cell of the test `rows`, or NaN if it is empty."""
    test = (rows["split"] == "test").to_numpy()
    right = pd.Series(predictions[test] == rows["y"].to_numpy()[test])
    return right.groupby(cell_of(rows[test])).mean().reindex(CELLS.index).to_numpy()
