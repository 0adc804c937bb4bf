"""The small table of one grouping, and how much it would vary from sample to sample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from companion.advice.coding.columns import joined

if TYPE_CHECKING:
    from companion.advice.coding.table import CodedTable

#: Patients are dealt into this many bundles, so that clustering costs one count and not one per patient.
BUNDLES = 200
#: As evidence, a patient counts for at most this many times the rows that nine patients in ten stay within.
HEAVIEST = 2


@dataclass(frozen=True)
class Candidate:
    """A grouping by some attributes, with or without the label."""

    attributes: tuple[str, ...]
    with_label: bool = True

    def columns(self, cohort: "CodedTable") -> tuple[str, ...]:
        return (cohort.label.name,) * self.with_label + self.attributes

    def name(self, cohort: "CodedTable") -> str:
        return joined(self.columns(cohort))

    def shape(self, cohort: "CodedTable") -> tuple[int, ...]:
        """The first axis is always the label's. It has length 1 if the label takes no part."""
        classes = len(cohort.label.levels) if self.with_label else 1
        return classes, *(len(cohort.attributes[name].levels) for name in self.attributes)

    def groups(self, cohort: "CodedTable", codes: Mapping[str, np.ndarray] | None = None) -> np.ndarray:
        """Each row's place in the flattened table: the cohort's rows, or others with these `codes`."""
        columns = {cohort.label.name: cohort.label, **cohort.attributes}
        codes = codes or {name: column.codes for name, column in columns.items()}
        groups = np.zeros(len(codes[cohort.label.name]), dtype=np.int32)
        for name in self.columns(cohort):
            groups *= len(columns[name].levels)
            groups += codes[name]
        return groups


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

    def design_effect(self) -> float:
        """How many times more the shares vary than those of independent rows."""
        if self.bundles is None or self.table.size == 1:
            return 1.0
        variances = (self.deviations() ** 2).sum(axis=0).ravel()
        total = self.table.sum() ** 2 * ratio(variances, self.table.ravel()).sum()
        return max(1.0, total / max(np.count_nonzero(self.table) - 1, 1))


class Counter:
    """Counts a cohort under any grouping."""

    def __init__(self, cohort: "CodedTable", seed: int = 0) -> None:
        self.cohort = cohort
        sizes = np.ones(1) if cohort.patients is None else np.bincount(cohort.patients)
        capped = np.minimum(sizes, HEAVIEST * np.quantile(sizes, 0.9, method="lower"))
        #: The number of rows that the average row's patient counts for, as evidence.
        self.patient_size = float((capped**2).sum() / capped.sum())
        self.bundle = cohort.bundles(BUNDLES, seed).astype(np.int32) if self.patient_size > 1 else None
        excess = np.zeros(0) if cohort.patients is None else (1 - capped / sizes)[cohort.patients]
        self._heavy = np.flatnonzero(excess)
        self._excess = excess[self._heavy]

    def __call__(self, candidate: Candidate) -> Counts:
        return self.with_evidence(candidate)[0]

    def with_evidence(self, candidate: Candidate) -> tuple[Counts, Counts]:
        """The counts, and the counts to test: in those, no patient is heavy enough to drown the others."""
        shape, groups = candidate.shape(self.cohort), candidate.groups(self.cohort)
        size = prod(shape)
        if self.bundle is None:
            return (counts := Counts(np.bincount(groups, minlength=size).reshape(shape))), counts
        groups += self.bundle * size
        bundles = np.bincount(groups, minlength=(self.bundle.max() + 1) * size).reshape(-1, *shape)
        counts = Counts(bundles.sum(axis=0), bundles)
        if not len(self._heavy):
            return counts, counts
        bundles = bundles - np.bincount(groups[self._heavy], self._excess, bundles.size).reshape(
            bundles.shape
        )
        return counts, Counts(bundles.sum(axis=0), bundles)

    def design_effect(self, name: str | None = None) -> float:
        """That of one attribute as evidence, or else of the label."""
        return self.with_evidence(Candidate((name,), False) if name else Candidate(()))[1].design_effect()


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
