"""Tests that an interval alone does not give: equivalence, and correlation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtr

from companion.analysis.intervals import summarise

#: The largest difference in AUC that the book counts as no effect.
MARGIN = 0.01


def equivalence(
    table: pd.DataFrame,
    column: str = "difference",
    *,
    by: Sequence[str],
    margin: float = MARGIN,
    alpha: float = 0.05,
) -> pd.DataFrame:
    """Two one-sided t-tests (TOST) that the mean of the paired differences in `column` is within ±`margin`.

    There is a row for each group of `by` in `table`. `low` and `high` bound the interval at 1 - 2 `alpha`,
    which lies inside the margin exactly when `p` is below `alpha`. The `outcome` is "equivalent" if it
    does, "different" if it lies wholly outside the margin, and otherwise "undecided".

    >>> pairs = pd.DataFrame({"method": "gdro", "difference": [0.001, -0.002, 0.004]})
    >>> equivalence(pairs, by=["method"]).round(3)[["low", "high", "p", "outcome"]]
         low   high      p     outcome
    0 -0.004  0.006  0.018  equivalent
    """
    found = summarise(table, column, by=by, level=1 - 2 * alpha)
    p = stdtr(found["n"] - 1, (found["estimate"].abs() - margin) / (found["sd"] / np.sqrt(found["n"])))
    outside = (found["low"] > margin) | (found["high"] < -margin)
    return found.assign(
        p=p, outcome=np.select([p < alpha, outside], ["equivalent", "different"], "undecided")
    )


class Correlation(NamedTuple):
    """A coefficient with its interval, its p-value and its number of pairs."""

    estimate: float
    low: float
    high: float
    p: float
    n: int


def correlation(x: ArrayLike, y: ArrayLike, *, level: float = 0.95) -> Correlation:
    """Pearson's r over the finite pairs of `x` and `y`, with Fisher's interval at `level` and a two-sided p.

    All are NaN if either variable is constant, or with fewer than four pairs.

    >>> [round(value, 3) for value in correlation([1, 2, 3, 4, 5], [2, 1, 4, 3, 5])]
    [0.8, -0.28, 0.986, 0.104, 5]
    """
    from scipy.stats import pearsonr  # slow to import, and `advise` has no use for it

    pairs = np.array([x, y], dtype=float)
    pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
    n = pairs.shape[1]
    if n < 4 or np.ptp(pairs, axis=1).min() < 1e-9:
        return Correlation(np.nan, np.nan, np.nan, np.nan, n)
    found = pearsonr(*pairs)
    low, high = found.confidence_interval(level)
    return Correlation(float(found.statistic), float(low), float(high), float(found.pvalue), n)


def correlations(
    table: pd.DataFrame, x: str, y: str, *, by: Sequence[str], level: float = 0.95
) -> pd.DataFrame:
    """The `correlation` of the columns `x` and `y` in each group of `by`, at the confidence `level`."""
    parts = table.groupby(list(by), sort=False)
    rows = [(*key, *correlation(part[x], part[y], level=level)) for key, part in parts]
    return pd.DataFrame(rows, columns=[*by, *Correlation._fields])
