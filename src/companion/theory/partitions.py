"""Every way to group the eight cells, and how far from the test distribution each leaves training."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from companion.errors import UserError
from companion.theory.cells import CELLS, PAPER_RATES, biased, unbiased
from companion.theory.divergence import (
    divergence,
    effective_share,
    partition_weights,
    reweight,
    shortcut_left,
    total_variation,
)
from companion.theory.groupings import partition_name


def set_partitions(items: int) -> np.ndarray:
    """One row for each partition of `items` things, giving each thing's group.

    >>> set_partitions(3).tolist()
    [[0, 0, 0], [0, 0, 1], [0, 1, 0], [0, 1, 1], [0, 1, 2]]
    """
    rows = [[0]]
    for _ in range(items - 1):
        rows = [[*row, group] for row in rows for group in range(max(row) + 2)]
    return np.array(rows)


def partitions(aligned: Sequence[float] = PAPER_RATES) -> pd.DataFrame:
    """All 4,140 partitions of the eight cells: each one's name as a `grouping`, and its count of `groups`.

    Under equal weights: `kl`, the reverse divergence `kl_written`, `total_variation`, `shortcut_left`, and
    `ess`, the effective sample size as a share of the rows. Under the best weights: `kl_optimal`.
    """
    training, target = biased(aligned), unbiased()
    cell_groups = set_partitions(len(CELLS))
    memberships = np.eye(len(CELLS))[cell_groups]
    resampled = reweight(training, memberships)
    best = reweight(training, memberships, partition_weights(training, memberships, target))
    return pd.DataFrame(
        {
            "grouping": [partition_name(groups) for groups in cell_groups.tolist()],
            "groups": cell_groups.max(axis=1) + 1,
            "kl": divergence(resampled, target),
            "kl_written": divergence(resampled, target, direction="written"),
            "total_variation": total_variation(resampled, target),
            "ess": effective_share(training, memberships),
            "kl_optimal": divergence(best, target),
            "shortcut_left": shortcut_left(resampled, target),
        }
    )


def spread(count: int, aligned: Sequence[float] = PAPER_RATES) -> list[str]:
    """The names of `count` different partitions whose `kl` covers its range evenly, in rising order.

    >>> len(set(spread(100)))
    100
    """
    table = partitions(aligned)
    if not 1 <= count <= len(table):
        raise UserError(f"There are {len(table)} partitions, so {count} is out of range. Ask for 1 to 4140.")
    # Symmetry makes many partitions tie. Rounding lets the name break ties, the same on any machine.
    kl = table["kl"].to_numpy().round(9)
    if np.isinf(kl).any():
        raise UserError("A rate of 0 or 1 empties a cell, so every KL is infinite. Use rates in between.")
    chosen: list[int] = []
    for wanted in np.linspace(kl.min(), kl.max(), count):
        distance = np.abs(kl - wanted)
        distance[chosen] = np.inf
        chosen.append(int(distance.argmin()))
    return table["grouping"].iloc[sorted(chosen, key=lambda row: (kl[row], row))].tolist()
