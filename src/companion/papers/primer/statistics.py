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
from companion.datasets import catalogue
from companion.papers.published import published

PAIR = ["dataset", "attribute", "dial"]
GROUPS = ("Group 0", "Group 1")
#: The `kind` of a pair. Tables sort in this order.
ON_DIAL, REAL, QUOTED = "digits on the dial", "real pairs", "paper (quoted)"

_PUBLISHED = ("papila", "ham10000", "fitzpatrick17k", "chexpert_demographics", "mimic_cxr")


def separabilities(runs: pd.DataFrame, *, level: float = 0.95) -> pd.DataFrame:
    """Table 1: for each pair, the mean test AUC of the runs that predict the attribute."""
    return summarise(runs.astype({"dial": float}), "test_auc", by=PAIR, level=level)


def with_separability(table: pd.DataFrame, runs: pd.DataFrame | None = None) -> pd.DataFrame:
    """`table` with a column `separability`: the dial's closed form, or else what `runs` measured."""
    if runs is None or runs.empty:
        return table.assign(separability=table["dial"])
    measured = separabilities(runs).rename(columns={"estimate": "separability"})
    joined = table.merge(measured[[*PAIR, "separability"]], on=PAIR, how="left")
    return joined.assign(separability=joined["dial"].fillna(joined["separability"]))


def with_pair(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with the columns `pair`, which names each row's pair, and `kind`: the dial or a real pair."""
    dial = table.reindex(columns=["dial"])["dial"].astype(float)
    titles = {name: catalogue.title(name).replace(" ChestX-ray14", "") for name in table["dataset"].unique()}
    real = table["dataset"].map(titles) + ", " + table["attribute"]
    pair = real.mask(dial.notna(), dial.map("Dial at {:g}".format))
    return table.assign(pair=pair, kind=np.where(dial.isna(), REAL, ON_DIAL))


def placed(table: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """`table` with each `pair` and the `separability` that `runs` measured, in its order, the dial first."""
    table = with_pair(with_separability(table, runs))
    return table.sort_values(["kind", "separability"], kind="stable", ignore_index=True)


def quoted(metric: str) -> pd.DataFrame:
    """The authors' figure of `metric` for each of their pairs, in order of their `separability`."""
    figures, separability = (
        with_pair(published(name, datasets=_PUBLISHED).rename(columns={"grouping": "attribute"}))
        for name in (metric, "separability_auc")
    )
    figures["separability"] = figures["pair"].map(separability.set_index("pair")["estimate"])
    return figures.assign(kind=QUOTED).sort_values("separability", ignore_index=True)


def _by_group(runs: pd.DataFrame, split: str = "test") -> pd.DataFrame:
    """Two rows for each run, one a `group`, with its `accuracy` on that split."""
    runs = runs.astype({"dial": float})
    parts = (
        runs.assign(group=group, accuracy=100 * runs.get(f"{split}_accuracy_A{index}", np.nan))
        for index, group in enumerate(GROUPS)
    )
    return pd.concat(parts, ignore_index=True)


def accuracy_changes(runs: pd.DataFrame) -> pd.DataFrame:
    """For each pair, group and seed of `runs`: the biased `accuracy`, clean `baseline` and `difference`."""
    rows, keys = _by_group(runs), [*PAIR, "group", "seed"]
    clean = rows["mechanism"] == "none"
    if rows[~clean].duplicated(keys).any():
        raise ValueError("These runs have more than one bias. Compare one at a time.")
    return differences(rows.loc[~clean, [*keys, "accuracy"]], "accuracy", baseline=rows[clean], on=keys)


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
        (part["baseline"].dropna(), part["accuracy"].dropna())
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
    return differences(_by_group(runs, split), "accuracy", on=["pairing", "group"])


def mechanism_contrasts(rows: pd.DataFrame, *, by: Sequence[str], level: float = 0.95) -> pd.DataFrame:
    """For each two mechanisms in a table of `gains`: the gain under the `first` less the `second`'s."""
    parts = dict(list(rows.rename(columns={"difference": "gain"}).groupby("mechanism", sort=False)))
    contrasts = [
        differences(parts[first], "gain", baseline=parts[second], on=[*PAIR, "group", "seed"]).assign(
            first=first, second=second
        )
        for first, second in combinations(parts, 2)
    ]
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
        reach = ndtri((1 + level) / 2) * (0.437 / (n - 4)) ** 0.5
        low, high = np.tanh(np.arctanh(tau) + np.array([-reach, reach]))
    return Correlation(float(tau), float(low), float(high), float(p), n)


def trends(table: pd.DataFrame, *, by: Sequence[str] = ("group",), level: float = 0.95) -> pd.DataFrame:
    """`kendall` between the columns `separability` and `estimate`, in each group of `by`."""
    rows = [
        (*key, *kendall(part["separability"], part["estimate"], level=level))
        for key, part in table.groupby(list(by), sort=False)
    ]
    return pd.DataFrame(rows, columns=[*by, *Correlation._fields])


def trend_in_words(table: pd.DataFrame) -> str:
    """How `estimate` moves with `separability`, by Kendall's test at 5%.

    >>> trend_in_words(pd.DataFrame({"separability": range(6), "estimate": [6, 5, 4, 3, 2, 1]}))
    'falls as separability rises (τ = -1.00, p = 0.003)'
    """
    found = kendall(table["separability"], table["estimate"])
    if found.n < 5 or np.isnan(found.estimate):  # no order of four points is significant
        return "has too few different values to test for a trend"
    way = "climbs" if found.estimate > 0 else "falls"
    words = f"{way} as separability rises" if found.p < 0.05 else "shows no significant trend"
    return f"{words} (τ = {found.estimate:.2f}, p {'< 0.001' if found.p < 0.001 else f'= {found.p:.3f}'})"
