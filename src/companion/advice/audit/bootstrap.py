"""The audit's bootstrap. Every metric follows from six sums, so all resamples are one matrix product."""

import numpy as np

from companion.advice.coding.counts import ratio
from companion.advice.coding.table import CodedTable
from companion.streams import stream

#: More patients (or rows) than this are dealt at random into this many bundles, which are resampled.
BUNDLES = 2000
SMALL_STRATUM = 5
#: The risk at each end of an interval.
TAIL = 0.025

#: Each metric's value on the data, followed by its value in each resample; NaN where it is undefined.
Metrics = dict[str, np.ndarray]


class Bootstrap:
    """Metrics of any subset of a coded table, under the same resamples, so that differences are paired.

    Rows are held in order of score: `order` puts a column of the coded table in that order.
    """

    def __init__(self, coded: CodedTable, *, threshold: float, resamples: int, seed: int) -> None:
        assert coded.scores is not None
        self.order = np.argsort(coded.scores, kind="stable")
        self.scores, self.labels = coded.scores[self.order], coded.label.codes[self.order].astype(np.int64)
        self.flagged = self.scores >= threshold
        self.bundle = coded.bundles(BUNDLES, seed)[self.order]
        patients = np.arange(len(coded)) if coded.patients is None else coded.patients
        self.patient_rows = np.bincount(patients)[patients[self.order]]
        count = self.bundle.max() + 1
        self.chance = stream(seed, "resamples")
        self.copies = np.ones((resamples + 1, count))
        for copies in self.copies[1:]:
            copies[:] = np.bincount(self.chance.integers(count, size=count), minlength=count)

    def metrics(
        self, rows: np.ndarray, weights: np.ndarray | None = None, strata: np.ndarray | None = None
    ) -> Metrics:
        """The metrics of `rows`, an increasing index. `strata` are those within which `weights` were set."""
        labels, weights = self.labels[rows], np.ones(len(rows)) if weights is None else weights
        values = [self.flagged[rows].astype(float), placements(self.scores[rows], labels, weights)]
        if strata is not None:
            values = [_without_strata(value, labels, weights, strata) for value in values]
        slots, size = self.bundle[rows] * 2 + labels, 2 * self.copies.shape[1]
        per_bundle = [np.bincount(slots, weights * value, size).reshape(-1, 2) for value in (1, *values)]
        count, flagged, placed = (self.copies @ np.hstack(per_bundle)).T.reshape(3, 2, -1)

        # Resamples of a few rows that all agree would all agree too. Jeffreys's half a patient each
        # way, in a random amount, keeps such an interval honest and vanishes in a large group.
        patient = ratio(np.bincount(labels, self.patient_rows[rows], 2), np.bincount(labels, minlength=2))
        yes, no = self.chance.gamma(0.5, size=(2, *count.shape)) * (count > 0) * patient[:, None]
        yes[:, 0] = no[:, 0] = 0
        with np.errstate(invalid="ignore", divide="ignore"):
            auc = ((placed + yes / 2) / (count + (yes + no) / 2)).sum(axis=0)
            count, flagged = count + yes + no, np.clip(flagged, 0, count) + yes
            fpr, tpr = flagged / count
            return {
                "auc": np.clip(auc - auc[0] / 2, 0, 1),
                "accuracy": (flagged[1] + count[0] - flagged[0]) / count.sum(axis=0),
                "balanced_accuracy": (tpr + 1 - fpr) / 2,
                "true_positive_rate": tpr,
                "false_positive_rate": fpr,
                "precision": np.where(flagged[:, 0].any(), flagged[1] / flagged.sum(axis=0), np.nan),
                "selection_rate": flagged.sum(axis=0) / count.sum(axis=0),
                "prevalence": count[1] / count.sum(axis=0),
            }

    def balanced(self, first: np.ndarray, second: np.ndarray, other: np.ndarray) -> tuple[Metrics, Metrics]:
        """The metrics of two groups, reweighted so that in each class they have the same mix of `other`.

        A stratum with m and n rows in the two groups weighs mn / (m + n) in both, as Mantel and Haenszel's
        do. One that either group lacks drops out, since it allows no comparison.
        """
        strata = [other[rows] * 2 + self.labels[rows] for rows in (first, second)]
        m, n = (np.bincount(codes, minlength=2 * other.max() + 2) for codes in strata)
        return (
            self.metrics(first, ratio(n, m + n)[strata[0]], strata[0]),
            self.metrics(second, ratio(m, m + n)[strata[1]], strata[1]),
        )


def placements(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """DeLong's placements: the share of the other class that each row is ranked rightly against.

    Their mean in either class is the AUC, and resampling both means resamples the AUC to first order.
    """
    tie = np.cumsum(np.diff(scores, prepend=scores[:1]) > 0)
    mass = np.bincount(tie * 2 + labels, weights, 2 * tie.max(initial=0) + 2).reshape(-1, 2)
    below = ratio(mass.cumsum(axis=0) - mass / 2, mass.sum(axis=0))
    return np.where(labels == 1, below[tie, 0], 1 - below[tie, 1])


def _without_strata(
    values: np.ndarray, labels: np.ndarray, weights: np.ndarray, strata: np.ndarray
) -> np.ndarray:
    """Take out the differences between strata, which balancing holds fixed, and keep each class's mean."""
    strata = np.where(np.bincount(strata)[strata] < SMALL_STRATUM, labels, strata + 2)

    def mean_within(codes: np.ndarray) -> np.ndarray:
        return ratio(np.bincount(codes, weights * values), np.bincount(codes, weights))[codes]

    return values - mean_within(strata) + mean_within(labels)


def interval(draws: np.ndarray) -> tuple[float, float]:
    """The central 95% of the valid resamples, widened if need be to hold the estimate `draws[0]`."""
    valid = draws[1:][~np.isnan(draws[1:])]
    if np.isnan(draws[0]) or len(valid) < 2:
        return np.nan, np.nan
    low, high = np.quantile(valid, [TAIL, 1 - TAIL])
    return min(low, draws[0]), max(high, draws[0])
