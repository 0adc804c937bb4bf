"""The audit's bootstrap. Every metric follows from six sums, so all resamples are one matrix product."""

from math import prod

import numpy as np

from companion.advice.coding.counts import ratio
from companion.advice.coding.table import CodedTable
from companion.streams import stream

#: More patients (or rows) than this are dealt at random into this many bundles, which are resampled.
BUNDLES = 2000
SMALL_STRATUM = 5
#: Sums are taken over this many rows at a time, so that no step copies a whole column.
BLOCK = 1 << 16

#: Each metric's value on the data, followed by its value in each resample; NaN where it is undefined.
Metrics = dict[str, np.ndarray]


class Bootstrap:
    """Metrics of any subset of a coded table, under the same resamples, so that differences are paired.

    Rows are held in order of score: `codes` has the label and each attribute in that order.
    """

    def __init__(self, coded: CodedTable, *, threshold: float, resamples: int, seed: int) -> None:
        assert coded.scores is not None
        order = np.argsort(coded.scores, kind="stable").astype(np.int32)
        self.codes = {column.name: column.codes[order] for column in coded.columns}
        self.labels = self.codes[coded.label.name]
        self.ranks = _ranks(coded.scores[order])
        self.flagged = (coded.scores >= threshold)[order]
        self.bundle = coded.bundles(BUNDLES, seed)[order]
        self.patient_rows = np.broadcast_to(np.int8(1), len(coded))
        if coded.patients is not None:
            self.patient_rows = np.bincount(coded.patients).astype(np.int32)[coded.patients][order]
        count = int(self.bundle.max()) + 1
        self.chance = stream(seed, "resamples")
        self.copies = np.ones((resamples + 1, count))
        for copies in self.copies[1:]:
            copies[:] = np.bincount(self.chance.integers(count, size=count), minlength=count)

    def metrics(
        self, rows: np.ndarray | slice, weights: np.ndarray | None = None, strata: np.ndarray | None = None
    ) -> Metrics:
        """The metrics of `rows`, an increasing index. `strata` are those within which `weights` were set."""
        labels = self.labels[rows]
        weights = np.broadcast_to(1.0, len(labels)) if weights is None else weights
        slots, size = self.bundle[rows] * 2 + labels, 2 * self.copies.shape[1]

        def summed(values: np.ndarray) -> np.ndarray:
            if strata is not None:
                _take_out_strata(values, labels, weights, strata)
            return _sums(slots, weights, values, size=size).reshape(-1, 2)

        per_bundle = [
            _sums(slots, weights, size=size).reshape(-1, 2),
            summed(self.flagged[rows].astype(float)),
            summed(placements(self.ranks[rows], labels, weights)),
        ]
        count, flagged, placed = (self.copies @ np.hstack(per_bundle)).T.reshape(3, 2, -1)

        # Resamples of a few rows that all agree would all agree too. Jeffreys's half a patient each
        # way, in a random amount, keeps such an interval honest and vanishes in a large group.
        patient = ratio(_sums(labels, self.patient_rows[rows], size=2), _sums(labels, size=2))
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
        strata = [other[rows].astype(np.int16) * 2 + self.labels[rows] for rows in (first, second)]
        m, n = (_sums(codes, size=2 * int(other.max()) + 2) for codes in strata)
        return (
            self.metrics(first, ratio(n, m + n)[strata[0]], strata[0]),
            self.metrics(second, ratio(m, m + n)[strata[1]], strata[1]),
        )


def placements(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """DeLong's placements: the share of the other class that each row is ranked rightly against.

    `scores` are in rising order. The placements' mean in either class is the AUC, and resampling both means
    resamples the AUC to first order.
    """
    slots = _ranks(scores)
    size = 2 * int(slots.max(initial=0)) + 2
    slots *= 2
    slots += labels
    mass = _sums(slots, weights, size=size).reshape(-1, 2)
    for of_class in mass.T:  # Each becomes the share of its class that lies below, with half of a tie.
        below = of_class.cumsum()
        total = below[-1] or np.inf
        of_class /= -2
        of_class += below
        of_class /= total
        del below
    np.subtract(1, mass[:, 1], out=mass[:, 1])
    slots ^= 1  # the other class, at the same score
    return mass.ravel()[slots]


def _ranks(scores: np.ndarray) -> np.ndarray:
    """How many different scores lie under each of `scores`, which are in rising order."""
    ranks = np.zeros(len(scores), dtype=np.int32)
    ranks[1:] = scores[1:] > scores[:-1]
    return ranks.cumsum(out=ranks)


def _sums(codes: np.ndarray, *factors: np.ndarray, size: int = 0) -> np.ndarray:
    """For each code, the sum over its rows of the product of `factors`: with none, the number of rows."""
    sums = np.zeros(size or int(codes.max()) + 1)
    for start in range(0, len(codes), BLOCK):
        block = slice(start, start + BLOCK)
        np.add.at(sums, codes[block], prod((factor[block] for factor in factors), start=1.0))
    return sums


def _take_out_strata(values: np.ndarray, labels: np.ndarray, weights: np.ndarray, strata: np.ndarray) -> None:
    """Take out the differences between strata, which balancing holds fixed, and keep each class's mean."""
    strata = np.where((_sums(strata) < SMALL_STRATUM)[strata], labels, strata + 2)
    of_strata, of_classes = (ratio(_sums(by, weights, values), _sums(by, weights)) for by in (strata, labels))
    for start in range(0, len(values), BLOCK):
        block = slice(start, start + BLOCK)
        values[block] = values[block] - of_strata[strata[block]] + of_classes[labels[block]]
