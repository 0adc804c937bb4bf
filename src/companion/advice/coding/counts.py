"""The small table of one grouping, how much it would vary between samples, and χ² tests on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import chdtrc, xlogy

from companion.advice.coding.columns import Column, joined

if TYPE_CHECKING:
    from companion.advice.coding.table import CodedTable

#: Patients are dealt into this many bundles, so that clustering costs one count and not one per patient.
BUNDLES = 200
#: As evidence, a patient counts for at most this many times the rows that nine patients in ten stay within.
HEAVIEST = 2
#: A cell with fewer rows than this is too small to trust.
FEW_ROWS = 10
Codes = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Candidate:
    """A grouping by some attributes, with or without the label."""

    attributes: tuple[str, ...]
    with_label: bool = True

    def parts(self, coded: "CodedTable") -> list[Column]:
        return [coded.label] * self.with_label + [coded.attributes[name] for name in self.attributes]

    def columns(self, coded: "CodedTable") -> tuple[str, ...]:
        return tuple(column.name for column in self.parts(coded))

    def name(self, coded: "CodedTable") -> str:
        return joined(self.columns(coded))

    def shape(self, coded: "CodedTable") -> tuple[int, ...]:
        """The first axis is always the label's. It has length 1 if the label takes no part."""
        return (1,) * (not self.with_label) + tuple(len(column.levels) for column in self.parts(coded))

    def groups(self, coded: "CodedTable", codes: Codes | None = None) -> np.ndarray:
        """Each row's place in the flattened table: the coded table's rows, or others with these `codes`."""
        groups = np.zeros(len(codes[coded.label.name] if codes else coded), dtype=np.int32)
        for column in self.parts(coded):
            groups *= len(column.levels)
            groups += codes[column.name] if codes else column.codes
        return groups

    def table(
        self, coded: "CodedTable", codes: Codes | None = None, weights: np.ndarray | None = None
    ) -> np.ndarray:
        """The number of those rows in each group, or the sum of their `weights`."""
        shape = self.shape(coded)
        return np.bincount(self.groups(coded, codes), weights, prod(shape)).reshape(shape)


@dataclass(frozen=True)
class Counts:
    """Rows in each group; with repeated patients, also the same table for each bundle of them."""

    table: np.ndarray
    bundles: np.ndarray | None = None

    def deviations(self) -> np.ndarray:
        """Bundles × classes × levels. Their outer products sum to the covariance of the groups' shares."""
        assert self.bundles is not None
        count, rows = len(self.bundles), self.table.sum()
        flat = self.bundles.reshape(count, -1)
        centred = flat - flat.sum(axis=1, keepdims=True) * (self.table.ravel() / rows)
        return centred.reshape(count, len(self.table), -1) * (np.sqrt(count / (count - 1)) / rows)


class Counter:
    """Counts a coded table under any grouping."""

    def __init__(self, coded: "CodedTable") -> None:
        self.coded = coded
        sizes = np.ones(1) if coded.patients is None else np.bincount(coded.patients)
        capped = np.minimum(sizes, HEAVIEST * np.quantile(sizes, 0.9, method="lower"))
        #: The number of rows that the average row's patient counts for, as evidence.
        self.patient_size = float((capped**2).sum() / capped.sum())
        self.bundle = coded.bundles(BUNDLES, seed=0).astype(np.int32) if self.patient_size > 1 else None
        excess = np.zeros(0) if coded.patients is None else (1 - capped / sizes)[coded.patients]
        self._heavy = np.flatnonzero(excess)
        self._excess = excess[self._heavy]

    def __call__(self, candidate: Candidate) -> tuple[Counts, Counts]:
        """The counts, and the counts to test: in those, no patient is heavy enough to drown the others."""
        if self.bundle is None:
            return (counts := Counts(candidate.table(self.coded))), counts
        size = prod(shape := candidate.shape(self.coded))
        groups = candidate.groups(self.coded)
        groups += self.bundle * size
        bundles = np.bincount(groups, minlength=(self.bundle.max() + 1) * size).reshape(-1, *shape)
        counts = Counts(bundles.sum(axis=0), bundles)
        if not len(self._heavy):
            return counts, counts
        capped = bundles - np.bincount(groups[self._heavy], self._excess, bundles.size).reshape(-1, *shape)
        return counts, Counts(capped.sum(axis=0), capped)

    def design_effect(self, name: str | None = None) -> float:
        """How many times more an attribute's shares (or the label's) vary than those of independent rows."""
        _, evidence = self(Candidate((name,), False) if name else Candidate(()))
        if evidence.bundles is None or (table := evidence.table).size == 1:
            return 1.0
        variances = (evidence.deviations() ** 2).sum(axis=0).ravel()
        total = table.sum() ** 2 * ratio(variances, table.ravel()).sum()
        return max(1.0, total / max(np.count_nonzero(table) - 1, 1))


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """`top / bottom`, and 0 where `bottom` is 0."""
    return top / np.where(bottom > 0, bottom, np.inf)


def combinations_seen(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Number the combinations of codes that occur, however many could."""
    few = prod(int(codes.max()) + 1 for codes in columns) < 2**31
    key: np.ndarray = np.zeros(len(columns[0]), dtype=np.int32 if few else np.int64)
    for codes in columns:
        if int(key.max()) > 2**54:
            key = np.unique(key, return_inverse=True)[1]
        key *= int(codes.max()) + 1
        key += codes
    return np.searchsorted(np.unique(key), key)


def moulton_factor(label_effect: float, attribute_effect: float, patient_size: float) -> float:
    """How much repeated patients inflate a χ² test of two columns, from each one's design effect.

    >>> moulton_factor(5, 5, patient_size=5), moulton_factor(5, 1, patient_size=5)
    (5.0, 1.0)
    """
    if patient_size <= 1:
        return 1.0
    shared = (label_effect - 1) * (attribute_effect - 1) / (patient_size - 1)
    return min(1 + shared, float(max(label_effect, attribute_effect)))


def earns_place(
    counts: Counts, axis: int, wanted: np.ndarray | None, *, inflation: float, risk: float
) -> bool:
    """Test one axis of the table within every combination of the others.

    Under the default target (`wanted` is None) the axis adds nothing if it is independent of the label
    there. Under a target table, it adds nothing if it already has the target's shares there.
    """
    table = counts.table
    axis, label = axis - table.ndim, -table.ndim  # Counted from the end, to fit the bundles' tables too.

    def total(array: np.ndarray, *axes: int) -> np.ndarray:
        return array.sum(axis=axes, keepdims=True)

    if wanted is None:
        stratum = total(table, label, axis)
        of_class, of_level = ratio(total(table, axis), stratum), ratio(total(table, label), stratum)
        expected = stratum * of_class * of_level
        freedom = ((total(of_class > 0, label) - 1) * (total(of_level > 0, axis) - 1))[stratum > 0].sum()
        small_strata = ratio(np.maximum(stratum - 1, 0), stratum)
    else:
        matters = total(wanted, axis) > 0
        of_level = np.where(matters, ratio(wanted, total(wanted, axis)), ratio(table, total(table, axis)))
        expected = total(table, axis) * of_level
        expected = np.where((expected == 0) & (table > 0), 0.5, expected)
        freedom = (total(expected > 0, axis) - 1)[matters & (total(table, axis) > 0)].sum()
        small_strata = np.ones(1)

    # In sparse tables Pearson's statistic has too long a tail and the likelihood ratio too high a mean.
    pearson = (small_strata * ratio((table - expected) ** 2, expected)).sum()
    statistic = min(pearson, 2 * xlogy(table, ratio(table, expected)).sum())
    if freedom < 1 or not chdtrc(freedom, statistic / inflation) < risk:
        return False
    if (bundles := counts.bundles) is None:
        return True

    # `inflation` assumes that all patients are alike. Rao and Scott's second-order correction does not.
    residuals = bundles - total(bundles, axis) * of_level
    if wanted is None:
        residuals -= total(residuals, label) * of_class
    # Each cell is scaled by its own variance, or a rare one that a single patient fills would set the scale.
    variances = np.maximum(expected, (residuals**2).sum(axis=0))
    scaled = ratio(residuals, np.sqrt(variances)).reshape(len(bundles), -1)
    gram = scaled @ scaled.T
    scale = (gram**2).sum() / gram.trace()
    pearson = (small_strata * ratio((table - expected) ** 2, variances)).sum()
    return bool(chdtrc(gram.trace() / scale, pearson / scale) < risk)
