"""The statistics behind the primer's Table 1 and Figures 2 and 3, from tables of runs.

Accuracies here are in percentage points. A *pair* is a data set and an attribute, or one setting of a dial.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtr

from companion.analysis.inference import Correlation
from companion.analysis.intervals import differences, pooled, summarise
from companion.analysis.words import heading
from companion.datasets.catalogue import DATASETS
from companion.datasets.dataset import Dataset
from companion.papers.primer.studies import attribute_names
from companion.papers.published import published

PAIR = ["dataset", "attribute", "dial"]
GROUPS = ("Group 0", "Group 1")
#: The `kind` of a pair: on the ruler's dial, on the digits' dial, real, or the paper's. Tables sort so.
KINDS = ON_RULER, ON_DIAL, REAL, QUOTED = "Planted ruler", "Tinted digits", "Real pairs", "paper (quoted)"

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


def with_pair(table: pd.DataFrame, sources: Mapping[str, Dataset] = DATASETS) -> pd.DataFrame:
    """`table` with the name of each row's `pair`, its `kind`, and who is in `group_1`.

    `sources` are the data sets by name, as in `Scope.sources`.
    """

    def described(dataset: str, attribute: str, dial: float) -> tuple[str, str, str]:
        if attribute == "tint" and dial > 0:
            return f"Digits at {dial:g}", ON_DIAL, "a coin's choice, tinted yellower"
        if dial > 0:
            return f"Ruler at {dial:g}", ON_RULER, f"a coin's choice, {dial:.0%} with a ruler"
        title = heading(dataset).replace(" ChestX-ray14", "")
        if not (source := sources.get(dataset)):
            return f"{title}, {attribute}", REAL, ""
        return f"{title}, {attribute_names(source)[attribute]}", REAL, source.attributes[attribute][1]

    pairs = table.reindex(columns=PAIR).astype({"dial": float}).itertuples(index=False)
    found = pd.DataFrame([described(*pair) for pair in pairs], columns=["pair", "kind", "group_1"])
    return table.assign(**{name: column.to_numpy() for name, column in found.items()})


def placed(
    table: pd.DataFrame, runs: pd.DataFrame, sources: Mapping[str, Dataset] = DATASETS
) -> pd.DataFrame:
    """`with_pair`, and the `separability` that `runs` measured. Each kind of pair is in order of that."""
    table = with_pair(with_separability(table.astype({"dial": float}), runs), sources)
    return table.iloc[np.lexsort([table["separability"], table["kind"].map(KINDS.index)])].reset_index(
        drop=True
    )


def quoted(metric: str) -> pd.DataFrame:
    """The authors' figure of `metric` for each of their pairs, in order of their `separability`."""
    figures, separability = (
        with_pair(published(name, datasets=_PUBLISHED).rename(columns={"grouping": "attribute"}))
        for name in (metric, "separability_auc")
    )
    figures["separability"] = figures["pair"].map(separability.set_index("pair")["estimate"])
    return figures.assign(kind=QUOTED).sort_values("separability", ignore_index=True)


def by_group(runs: pd.DataFrame, split: str = "test") -> pd.DataFrame:
    """Two rows for each of `runs`, one a `group`, with its `accuracy` and `sensitivity` on that `split`."""
    runs = runs.astype({"dial": float})
    parts = (
        runs.assign(
            group=group,
            **{name: 100 * runs.get(f"{split}_{name}_A{a}", np.nan) for name in ("accuracy", "sensitivity")},
        )
        for a, group in enumerate(GROUPS)
    )
    return pd.concat(parts, ignore_index=True)


def accuracy_changes(runs: pd.DataFrame) -> pd.DataFrame:
    """Each biased ERM run of `runs`, once a group, with its accuracy's `difference` from the clean run's."""
    rows = by_group(runs[runs["method"] == "erm"])
    clean = rows["mechanism"] == "none"
    return differences(rows[~clean], "accuracy", baseline=rows[clean], on=[*PAIR, "group", "seed"])


def degradation(runs: pd.DataFrame, *, level: float = 0.95) -> pd.DataFrame:
    """Figure 2: for each pair and group, the mean change in accuracy with its paired interval, and a test.

    The test is the authors': Mann-Whitney's `U`, unpaired and one-sided (clean is better). `p_holm` corrects
    `p` over all the pairs in `runs`, with one family for each group.
    """
    from scipy.stats import mannwhitneyu
    from statsmodels.stats.multitest import multipletests

    changes, by = accuracy_changes(runs), [*PAIR, "group"]
    if changes.duplicated([*by, "seed"]).any():
        raise ValueError("These runs have more than one bias. Compare one at a time.")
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
    return differences(by_group(runs, split), "accuracy", on=["pairing", "group"])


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


def dial_trend(
    rows: pd.DataFrame, *, by: Sequence[str] = ("kind", "group"), level: float = 0.95
) -> pd.DataFrame:
    """How far `difference` rises from the lowest `dial` of `rows` to the highest, in each group of `by`.

    The settings of one seed share their rows, so they are not independent. So each seed gets its own
    least-squares line, and the interval at `level` and the two-sided `p` are Student's, over seeds.

    >>> rows = pd.DataFrame({"seed": [0, 0, 1, 1], "dial": [0.5, 1, 0.5, 1], "difference": [0, 3, 10, 15]})
    >>> dial_trend(rows.assign(kind="ruler"), by=["kind"])[["estimate", "n"]].to_dict("records")
    [{'estimate': 4.0, 'n': 2}]
    """
    rows, each = rows.dropna(subset=["dial", "difference"]), [*by, "seed"]
    dials = rows.groupby(list(by))["dial"]
    x = (rows["dial"] - rows.groupby(each)["dial"].transform("mean")) / dials.transform(np.ptp)
    sums = rows.assign(xy=x * rows["difference"], xx=x**2).groupby(each, sort=False)[["xy", "xx"]].sum()
    rises = (sums["xy"] / sums["xx"])[sums["xx"].between(1e-9, np.inf, "neither")].reset_index(name="rise")
    found = summarise(rises, "rise", by=by, level=level)
    t = found["estimate"].abs() / found["sd"] * np.sqrt(found["n"])
    return found.assign(p=2 * stdtr(found["n"] - 1, -t))
