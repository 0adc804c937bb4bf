"""Weights that make the test rows stand for the target."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from companion.advice.advise.targets import Target
from companion.advice.coding.columns import joined
from companion.advice.coding.counts import combinations_seen, ratio
from companion.advice.coding.table import CodedTable
from companion.errors import UserError

#: The share of the target that the test rows should reach, and the share under which they are refused.
ENOUGH, LEAST = 0.9, 0.5
RAKING_ROUNDS, SETTLED = 100, 0.01


@dataclass(frozen=True)
class TargetWeights:
    """The `weights` match the target in the table of the label by each of `margins`."""

    weights: np.ndarray
    margins: Sequence[tuple[str, ...]]
    #: The share of the target that the rows can stand for.
    reach: float
    #: The largest total variation distance from the target that is left in a margin.
    misfit: float

    def fixes(self, attributes: set[str]) -> bool:
        """Whether the weights settle the table of the label by these attributes."""
        return self.misfit <= SETTLED and any(attributes <= set(margin) for margin in self.margins)

    def note(self) -> str:
        effective = self.weights.sum() ** 2 / (self.weights**2).sum()
        words = (
            f"The test rows were weighted to the target over {', '.join(map(joined, self.margins))}, "
            f"which leaves an effective sample of {effective:,.0f} from {len(self.weights):,}."
        )
        if len(self.margins) > 1:
            words += " They are too few to match all the attributes at once."
        if self.reach < 0.9995:
            words += f" {1 - self.reach:.1%} of the target is left out, where the test rows lack a class."
        if self.misfit > SETTLED:
            words += f" The weights still misplace {self.misfit:.0%} of it."
        return words


def rake(
    coded: CodedTable, rows: np.ndarray, target: Target | None, advised: tuple[str, ...]
) -> TargetWeights:
    """Weights for the marked `rows`, exact over all attributes at once if the rows reach `ENOUGH` that way.

    Otherwise they are raked to each attribute singly, and if possible to the `advised` ones together.
    """
    singly = [(name,) for name in coded.attributes]
    partly = [*(margin for margin in singly if margin[0] not in advised), *([advised] if advised else [])]
    for margins in ([tuple(coded.attributes)], partly, singly):
        if (raked := _raked(coded, rows, target, margins)).reach >= ENOUGH:
            break
    weighed = np.unique(coded.label.codes[rows][raked.weights > 0])
    if raked.reach < LEAST or len(weighed) < 2:
        raise UserError(
            f"The test rows can stand for {raked.reach:.0%} of the target, and {LEAST:.0%} is needed, in "
            "both classes. Collect rows of the class that a level lacks, or merge levels."
        )
    return raked


def _raked(
    coded: CodedTable, rows: np.ndarray, target: Target | None, margins: Sequence[tuple[str, ...]]
) -> TargetWeights:
    def stacked(name: str) -> np.ndarray:
        """The codes of the rows, followed by those of any target table."""
        own = coded.attributes.get(name, coded.label).codes[rows].astype(np.int64)
        return np.r_[own, target.codes[name]] if target else own

    count, label = int(rows.sum()), stacked(coded.label.name)
    every = [2 * combinations_seen(list(map(stacked, margin))) + label for margin in margins]
    cells, sizes = [each[:count] for each in every], [each.max() // 2 * 2 + 2 for each in every]

    def tables(weights: np.ndarray) -> list[np.ndarray]:
        return [np.bincount(own, weights, size) for own, size in zip(cells, sizes, strict=True)]

    weights = np.ones(count)
    if target:
        wanted = [np.bincount(e[count:], target.shares, size) for e, size in zip(every, sizes, strict=True)]
        wanted = [shares * (table > 0) for shares, table in zip(wanted, tables(weights), strict=True)]
        reach = min(shares.sum() for shares in wanted)
    else:
        # Where only one class occurs, no weights make the label independent. Leave those rows out.
        before = 0.0
        while weights.sum() != before:
            before = weights.sum()
            for own, table in zip(cells, tables(weights), strict=True):
                weights *= table[own ^ 1] > 0
        by_class = [table.reshape(-1, 2) for table in tables(weights)]
        wanted, reach = [np.outer(t.sum(axis=1), t.sum(axis=0)).ravel() for t in by_class], weights.mean()
    wanted = [ratio(shares, shares.sum()) for shares in wanted]
    for _ in range(RAKING_ROUNDS if len(margins) > 1 else 1):
        for own, shares in zip(cells, wanted, strict=True):
            weights *= ratio(shares, np.bincount(own, weights, len(shares)))[own]
    misfit = max(abs(table - shares).sum() / 2 for table, shares in zip(tables(weights), wanted, strict=True))
    return TargetWeights(weights * count, margins, float(reach), float(misfit))
