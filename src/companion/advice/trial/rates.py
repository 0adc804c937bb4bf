"""Error rates in each group, their gaps and the worst cell: for each model, and against ERM.

They are taken on the test rows as collected, as an audit takes them. Each follows from the accuracies of the
cells of label × attribute, which go by level and then by class.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from companion.advice.audit.bootstrap import BUNDLES
from companion.advice.coding.counts import combinations_seen, ratio
from companion.advice.text import EVERYONE
from companion.advice.trial.contrasts import welch
from companion.advice.trial.planning import FEWEST

#: By class.
RATES = ("false_positive_rate", "true_positive_rate")
GAPS = tuple(f"{rate}_gap" for rate in RATES)
WORST = "worst_cell_accuracy"


@dataclass(frozen=True)
class Shares:
    """Each row is one share: its value for each seed, and how far each bundle of patients moves the mean."""

    values: np.ndarray
    influence: np.ndarray
    floor: np.ndarray

    def __getitem__(self, at: Any) -> "Shares":
        return Shares(self.values[at], self.influence[at], self.floor[at])

    def __neg__(self) -> "Shares":
        return Shares(-self.values, -self.influence, self.floor)

    def __sub__(self, other: "Shares") -> "Shares":
        floor = np.maximum(self.floor, other.floor)
        return Shares(self.values - other.values, self.influence - other.influence, floor)

    def limits(self, risk: float = 0.05, least: float = -1) -> tuple[np.ndarray, ...]:
        mean, low, high, p = welch(self.values, self.influence, self.floor, risk=risk)
        return mean, np.minimum(low.clip(least), mean), np.maximum(high.clip(max=1), mean), p


class Cells:
    """The test rows in the cells of one attribute. A cell of too few patients is not measured."""

    def __init__(
        self,
        labels: np.ndarray,
        patients: np.ndarray,
        codes: np.ndarray,
        levels: Sequence[str],
        names: list[str],
    ) -> None:
        self.levels, self.names, self.cells = levels, names, 2 * codes.astype(np.int64) + labels
        self.slots = self.cells * BUNDLES + np.unique(patients, return_inverse=True)[1] % BUNDLES
        self.rows = np.bincount(self.cells, minlength=len(names))
        first = np.unique(combinations_seen([patients, self.cells]), return_index=True)[1]
        self.patients = np.bincount(self.cells[first], minlength=len(names))
        self.measured = np.flatnonzero(self.patients >= FEWEST["test"])
        self.sizes = self.rows.reshape(-1, 2).sum(axis=1)

    def accuracies(self, right: np.ndarray) -> Shares:
        """`right` says which rows each seed got right. The leverage and the floor are those of `HeldOut`."""

        def by_bundle(values: np.ndarray | None) -> np.ndarray:
            return np.bincount(self.slots, values, len(self.rows) * BUNDLES).reshape(-1, BUNDLES)

        values = np.array(
            [ratio(np.bincount(self.cells, seed, len(self.rows)), self.rows) for seed in right]
        ).T
        moved = by_bundle(right.mean(axis=0) - values.mean(axis=1)[self.cells])
        return Shares(
            values, ratio(moved, self.rows[:, None] - by_bundle(None)), 0.5 / self.patients.clip(1) ** 2
        )

    def compared(self, right: np.ndarray, erm_right: np.ndarray | None) -> Iterator[dict[str, Any]]:
        """The rows of one model. Where higher is not simply better, `benefit` is the gain over ERM."""
        own, erm = self.accuracies(right), None if erm_right is None else self.accuracies(erm_right)
        if len(self.measured):
            yield self._worst(own[self.measured], None if erm is None else erm[self.measured])
        largest = int(self.sizes.argmax())
        for cell in self.measured.tolist():
            level, positive = divmod(cell, 2)
            about, reference = {"group": self.levels[level], "n": self.sizes[level]}, 2 * largest + positive
            rate, before = _rate(own, cell), None if erm is None else _rate(erm, cell)
            row = about | {"metric": RATES[positive]} | _level(rate, least=0)
            if before is not None:
                row |= (change := _change(rate, before)) | {
                    "benefit": change["difference"] * (2 * positive - 1)
                }
            yield row
            if level != largest and reference in self.measured:
                gap = rate - _rate(own, reference)
                row = about | {"metric": GAPS[positive], "reference": self.levels[largest]} | _level(gap)
                if before is not None and erm is not None:
                    row |= _narrowing(gap, before - _rate(erm, reference))
                yield row

    def _worst(self, own: Shares, erm: Shares | None) -> dict[str, Any]:
        """These rows chose the cell that looks worst, so a limit that rests on it allows for its rivals."""
        (means, lows, _, _), (worst, rivals) = own.limits(least=0), _least(own)
        row = {"group": EVERYONE, "n": self.rows.sum(), "metric": WORST, "estimate": means[worst]}
        row |= {"low": lows.min(), "high": own.limits(0.05 / rivals)[2].min()}
        row["cell"] = self.names[self.measured[worst]]
        if erm is None:
            return row
        # The worst cell rises by at least the least rise of a cell, and by at least the least lead of a cell
        # over ERM's worst. Likewise for a fall.
        erm_worst, erm_rivals = _least(erm)
        changes, lows, highs, each = (own - erm).limits()
        above, below = (
            (own - erm[erm_worst]).limits(0.05 / erm_rivals),
            (own[worst] - erm).limits(0.05 / rivals),
        )
        difference = above[0].min()
        p = erm_rivals * above[3].max() if difference > 0 else rivals * below[3].max()
        row |= {"difference": difference, "p": min(p, each.max() if (changes * difference > 0).all() else 1)}
        limits = max(above[1].min(), lows.min()), min(below[2].max(), highs.max())
        return row | dict(zip(["difference_low", "difference_high"], limits, strict=True))


def _least(shares: Shares) -> tuple[int, int]:
    """Which share is the least, and how many could be."""
    means, lows, highs, _ = shares.limits()
    return int(means.argmin()), int((lows <= highs.min()).sum())


def _rate(accuracies: Shares, cell: int) -> Shares:
    """The share of a cell that is flagged."""
    right = accuracies[cell]
    return right if cell % 2 else Shares(1 - right.values, -right.influence, right.floor)


def _level(share: Shares, least: float = -1) -> dict[str, float]:
    return dict(
        zip(["estimate", "low", "high", "p_level"], map(float, share.limits(least=least)), strict=True)
    )


def _change(after: Shares, before: Shares) -> dict[str, float]:
    found = map(float, (after - before).limits())
    return dict(zip(["difference", "difference_low", "difference_high", "p"], found, strict=True))


def _narrowing(after: Shares, before: Shares) -> dict[str, float]:
    """A gap may close, or overshoot. Its size differs only if both the difference and the sum are not 0."""
    change, benefit = _change(after, before), abs(before.values.mean()) - abs(after.values.mean())
    return change | {"benefit": benefit, "p": max(change["p"], float((after - -before).limits()[3]))}
