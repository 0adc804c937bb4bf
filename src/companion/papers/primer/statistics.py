"""The statistics behind the primer's Table 1 and Figures 2 and 3, from tables of runs.

Accuracies here are in percentage points. A *pair* is a data set and an attribute, or one setting of the dial.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri

from companion.analysis.inference import Correlation
from companion.analysis.intervals import differences, pooled, summarise

PAIR = ["dataset", "attribute", "dial"]
GROUPS = ("Group 0", "Group 1")


def separabilities(runs: pd.DataFrame, *, level: float = 0.95) -> pd.DataFrame:
    """Table 1: for each pair, the mean test AUC of the runs that predict the attribute."""
    return summarise(runs.astype({"dial": float}), "test_auc", by=PAIR, level=level)


def with_separability(table: pd.DataFrame, runs: pd.DataFrame | None = None) -> pd.DataFrame:
    """`table` with a column `separability`: the dial's closed form, or else what `runs` measured."""
    if runs is None:
        return table.assign(separability=table["dial"])
    measured = separabilities(runs).rename(columns={"estimate": "separability"})
    joined = table.merge(measured[[*PAIR, "separability"]], on=PAIR, how="left")
    return joined.assign(separability=joined["dial"].fillna(joined["separability"]))


def by_group(runs: pd.DataFrame, *, split: str = "test") -> pd.DataFrame:
    """Two rows for each run, one a `group`, with its `accuracy` on that split."""
    runs = runs.astype({"dial": float})
    parts = (
        runs.assign(group=group, accuracy=100 * runs.get(f"{split}_accuracy_A{index}", np.nan))
        for index, group in enumerate(GROUPS)
    )
    return pd.concat(parts, ignore_index=True)


def accuracy_changes(runs: pd.DataFrame) -> pd.DataFrame:
    """For each pair, group and seed: accuracy after `clean` and `biased` training, and the `difference`."""
    rows, keys = by_group(runs), [*PAIR, "group", "seed"]
    clean, biased = (
        rows.loc[(rows["mechanism"] == "none") == is_clean, [*keys, "accuracy"]].rename(
            columns={"accuracy": name}
        )
        for name, is_clean in (("clean", True), ("biased", False))
    )
    both = clean.merge(biased, on=keys, validate="one_to_one")
    return both.assign(difference=both["biased"] - both["clean"])


def degradation(runs: pd.DataFrame, *, level: float = 0.95) -> pd.DataFrame:
    """Figure 2: for each pair and group, the mean change in accuracy with its paired interval, and a test.

    The test is the authors': Mann-Whitney's `U`, unpaired and one-sided (clean is better). `p_holm` corrects
    `p` over all the pairs in `runs`, with one family for each group.
    """
    from scipy.stats import mannwhitneyu
    from statsmodels.stats.multitest import multipletests

    changes, by = accuracy_changes(runs), [*PAIR, "group"]
    found = summarise(changes, "difference", by=by, level=level)
    samples = (
        (part["clean"].dropna(), part["biased"].dropna())
        for _, part in changes.groupby(by, sort=False, dropna=False)
    )
    found[["U", "p"]] = [
        tuple(mannwhitneyu(clean, biased, alternative="greater"))
        if len(clean) and len(biased)
        else (np.nan, 1)
        for clean, biased in samples
    ]
    found["p_holm"] = found.groupby("group")["p"].transform(lambda p: multipletests(p, method="holm")[1])
    return found.assign(significant=found["p_holm"] < 1 - level)


def gains(runs: pd.DataFrame, *, split: str = "test") -> pd.DataFrame:
    """Each run that is not ERM's, once a group, with the `difference` of its accuracy from its ERM run's."""
    parts = by_group(runs, split=split).groupby("group")
    return pd.concat([differences(part, "accuracy") for _, part in parts], ignore_index=True)


def mechanism_contrasts(rows: pd.DataFrame, *, by: Sequence[str], level: float = 0.95) -> pd.DataFrame:
    """For each two mechanisms in a table of `gains`: the gain under the `first` less the `second`'s."""
    keys = [*PAIR, "group", "seed"]
    parts = dict(list(rows.groupby("mechanism", sort=False)))
    contrasts = []
    for first, second in combinations(parts, 2):
        both = parts[first].merge(parts[second][[*keys, "difference"]], on=keys, suffixes=("", "_second"))
        contrast = both["difference"] - both["difference_second"]
        contrasts.append(both.assign(first=first, second=second, difference=contrast))
    return pooled(pd.concat(contrasts), by=[*by, "first", "second"], level=level)


def kendall(x: ArrayLike, y: ArrayLike, *, level: float = 0.95) -> Correlation:
    """Kendall's τ-b and its two-sided p-value, over the pairs that are finite. NaN if either is constant.

    The interval is the approximation of Fieller, Hartley and Pearson (1957). It needs five pairs, and there
    is none for a perfect order. With few pairs, go by the p-value, which is exact when nothing ties.

    >>> found = kendall([1, 2, 3, 4, 5], [2, 1, 3, 4, 5])
    >>> round(found.estimate, 3), round(found.p, 3)
    (0.8, 0.083)
    """
    from scipy.stats import kendalltau

    pairs = np.array([x, y], dtype=float)
    pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
    n = pairs.shape[1]
    if n < 2 or np.ptp(pairs, axis=1).min() < 1e-9:
        return Correlation(np.nan, np.nan, np.nan, np.nan, n)
    tau, p = kendalltau(*pairs)
    low = high = np.nan
    if n > 4 and abs(tau) < 1 - 1e-9:
        low, high = np.tanh(
            np.arctanh(tau) + np.array([-1, 1]) * ndtri((1 + level) / 2) * (0.437 / (n - 4)) ** 0.5
        )
    return Correlation(float(tau), float(low), float(high), float(p), n)


def trends(table: pd.DataFrame, *, by: Sequence[str] = ("group",), level: float = 0.95) -> pd.DataFrame:
    """`kendall` between the columns `separability` and `estimate`, in each group of `by`."""
    rows = [
        (*key, *kendall(part["separability"], part["estimate"], level=level))
        for key, part in table.groupby(list(by), sort=False)
    ]
    return pd.DataFrame(rows, columns=[*by, *Correlation._fields])
