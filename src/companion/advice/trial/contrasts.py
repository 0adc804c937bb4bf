"""Intervals for models that share one test set. They cover its patients as well as the seeds.

However many seeds there are, they all meet the same test rows, so their spread alone is far too narrow.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from companion.advice.audit.bootstrap import SMALL_STRATUM, placements
from companion.advice.coding.counts import combinations_seen, ratio

METRICS = ("auc", "balanced_accuracy")


@dataclass(frozen=True)
class Measured:
    """One model's metric, and how much each patient moves it. Their squares sum to its variance."""

    value: float
    influence: np.ndarray
    #: The least that the value could be. The most is 1.
    least: float = 0.0

    def __sub__(self, other: "Measured") -> "Measured":
        return Measured(self.value - other.value, self.influence - other.influence, least=-1.0)


class HeldOut:
    """Weighted test rows of both classes, on which models are measured.

    `strata` are groups in which the weights fix the mix of classes, so that this mix adds no variance.
    """

    def __init__(
        self, labels: np.ndarray, patients: np.ndarray, weights: np.ndarray, strata: np.ndarray | None = None
    ) -> None:
        self.labels, self.patients = labels.astype(np.int64), np.unique(patients, return_inverse=True)[1]
        self.shares = weights / np.bincount(self.labels, weights)[self.labels]
        self.strata = np.zeros_like(self.labels) if strata is None else strata
        cells = self.cells = 2 * self.strata + self.labels
        _, first, slots = np.unique(combinations_seen([self.patients, cells]), True, True)
        # A cell of very few patients would seem to have no spread, so its rows are set against their class.
        self.large = np.bincount(cells[first])[cells] >= SMALL_STRATUM
        # As in the jackknife: a heavy patient pulls the mean close, and would seem to differ little from it.
        whole = np.where(self.large, np.bincount(cells, self.shares)[cells], 1)
        self.leverage = self.shares / np.maximum(1 - np.bincount(slots, self.shares)[slots] / whole, 0.01)
        # Half a patient of each class who disagrees, so that a few rows that all agree do not look certain.
        self.floor = float((np.bincount(self.labels, self.shares**2) ** 2).sum() / 8)

    def measure(self, scores: np.ndarray, threshold: float) -> dict[str, Measured]:
        """AUC, by DeLong's placements, and balanced accuracy when scores over `threshold` are flagged."""
        order, placed = np.argsort(scores), np.empty(len(scores))
        placed[order] = placements(scores[order], self.labels[order], self.shares[order])
        right = (scores > threshold) == self.labels
        return {"auc": self._mean(placed, 1), "balanced_accuracy": self._mean(right, 0.5)}

    def _mean(self, values: np.ndarray, each_class: float) -> Measured:
        means = np.bincount(self.labels, self.shares * values)
        centred = values - means[self.labels]
        by_cell = ratio(np.bincount(self.cells, self.shares * centred), np.bincount(self.cells, self.shares))
        between = by_cell[self.cells] * self.large
        # The size of each stratum is still left to chance, and each of its rows counts alike towards it.
        of_sizes = ratio(np.bincount(self.strata, self.shares * between), np.bincount(self.strata))
        moved = self.leverage * (centred - between) + of_sizes[self.strata]
        return Measured(float(means.mean()), np.bincount(self.patients, moved * each_class))

    def interval(self, seeds: list[Measured], as_if: int = 0) -> tuple[float, float, float, float]:
        """The mean over seeds, its 95% limits within what is possible, and the p-value of its being 0."""
        values, influence = np.array([m.value for m in seeds]), np.mean([m.influence for m in seeds], 0)
        mean, low, high, p = map(float, welch(values, influence, self.floor, as_if=as_if))
        return mean, max(low, seeds[0].least), min(high, 1.0), p


def welch(
    values: np.ndarray,
    influence: np.ndarray,
    floor: np.ndarray | float,
    *,
    risk: float = 0.05,
    as_if: int = 0,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Means over seeds, their limits, and their p-values. Seeds, and patients, are on the last axis.

    The variance is that from the patients plus that from the seeds, with Welch's degrees of freedom.
    `as_if` is another number of seeds, which would have the same mean and spread.
    """
    seeds, squares, mean = values.shape[-1], influence**2, values.mean(axis=-1)
    count = as_if or seeds
    of_seeds = values.var(axis=-1) * seeds / max(seeds - 1, 1) / count
    variance = squares.sum(axis=-1) + floor + of_seeds
    freedom = variance**2 / (((squares**2).sum(axis=-1) + floor**2) / 2 + of_seeds**2 / max(count - 1, 1))
    reach = stdtrit(freedom, 1 - risk / 2) * np.sqrt(variance)
    return mean, mean - reach, mean + reach, 2 * stdtr(freedom, -abs(mean) / np.sqrt(variance))
