"""Intervals over seeds. Each seed draws its own rows, so they cover both training and sampling."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit


def summarise(table: pd.DataFrame, metric: str, *, by: Sequence[str], level: float = 0.95) -> pd.DataFrame:
    """The mean of the column `metric` of `table` in each group of `by`, with Student's interval at `level`.

    Its columns are `estimate`, `low`, `high`, `sd` and `n`. Failed runs have no value, and are left out of
    `n`. One value alone has no interval.

    >>> runs = pd.DataFrame({"method": "erm", "auc": [0.7, 0.8, 0.9]})
    >>> summarise(runs, "auc", by=["method"]).round(3).iloc[0].to_dict()
    {'method': 'erm', 'estimate': 0.8, 'low': 0.552, 'high': 1.048, 'sd': 0.1, 'n': 3}
    """
    found = table.groupby(list(by), sort=False, dropna=False)[metric].agg(["mean", "std", "count"])
    reach = stdtrit(found["count"] - 1, (1 + level) / 2) * found["std"] / np.sqrt(found["count"])
    columns = {"estimate": found["mean"], "low": found["mean"] - reach, "high": found["mean"] + reach}
    return pd.DataFrame(columns | {"sd": found["std"], "n": found["count"]}).reset_index()


def pooled(
    table: pd.DataFrame, column: str = "difference", *, by: Sequence[str] = ("dataset",), level: float = 0.95
) -> pd.DataFrame:
    """`summarise` for a `column` of `table`, with the same `by` and `level`, after averaging within seeds.

    Runs that share their rows are not independent, so a seed counts once.

    >>> runs = pd.DataFrame({"dataset": "mnist", "seed": [0, 0, 1, 1], "difference": [1, 3, 3, 5]})
    >>> pooled(runs)[["estimate", "n"]].to_dict("records")
    [{'estimate': 3.0, 'n': 2}]
    """
    means = table.groupby([*by, "seed"], sort=False, dropna=False)[column].mean().reset_index()
    return summarise(means, column, by=by, level=level)


def differences(
    table: pd.DataFrame, metric: str, *, baseline: pd.DataFrame | None = None, on: Sequence[str] | None = None
) -> pd.DataFrame:
    """The one paired comparison: `table` with each run's `baseline`, and its `difference` from that.

    Args:
        table: Runs, as `sweep` gives them.
        metric: The column to compare.
        baseline: The runs to compare with. By default they are the ERM runs of `table`, which are then left
            out of the result. Where several match one run, their mean is taken.
        on: The columns that a run shares with its baseline. With ERM that is `pairing`: the same rows, recipe
            and initial weights. With another `baseline` it is `dataset` and `seed`.

    >>> runs = pd.DataFrame({"dataset": "mnist", "seed": 0, "grouping": ["S", "AY"], "auc": [0.5, 0.75]})
    >>> differences(runs[1:], "auc", baseline=runs[:1])["difference"].tolist()
    [0.25]
    """
    if baseline is None:
        is_erm = table["method"] == "erm"
        table, baseline, on = table[~is_erm], table[is_erm], on or ["pairing"]
    keys = list(on or ("dataset", "seed"))
    means = baseline.groupby(keys, dropna=False)[metric].mean().rename("baseline").reset_index()
    joined = table.drop(columns="baseline", errors="ignore").merge(means, on=keys, how="left")
    return joined.assign(difference=joined[metric] - joined["baseline"])


def versus_erm(
    table: pd.DataFrame, metric: str = "test_auc", *, by: Sequence[str] = ("dataset", "method", "grouping")
) -> pd.DataFrame:
    """The mean paired difference from ERM in `metric`, with its 95% interval, for `table` grouped `by`."""
    return summarise(differences(table, metric), "difference", by=by)
