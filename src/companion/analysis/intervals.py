"""Intervals over seeds. Each seed draws its own rows, so they cover both training and sampling."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from companion.errors import UserError


def summarise(table: pd.DataFrame, metric: str, *, by: Sequence[str], level: float = 0.95) -> pd.DataFrame:
    """The mean of `metric` in each group of `by`, with Student's interval: estimate, low, high, sd, n.

    Failed runs have no value, and are left out of `n`. One value alone has no interval.

    >>> runs = pd.DataFrame({"method": "erm", "auc": [0.7, 0.8, 0.9]})
    >>> summarise(runs, "auc", by=["method"]).round(3).iloc[0].to_dict()
    {'method': 'erm', 'estimate': 0.8, 'low': 0.552, 'high': 1.048, 'sd': 0.1, 'n': 3}
    """
    found = table.groupby(list(by), sort=False, dropna=False)[metric].agg(["mean", "std", "count"])
    reach = stdtrit(found["count"] - 1, (1 + level) / 2) * found["std"] / np.sqrt(found["count"])
    columns = {"estimate": found["mean"], "low": found["mean"] - reach, "high": found["mean"] + reach}
    return pd.DataFrame(columns | {"sd": found["std"], "n": found["count"]}).reset_index()


def differences(table: pd.DataFrame, metric: str, *, baseline: pd.DataFrame | None = None) -> pd.DataFrame:
    """The runs of `table` with a column `difference`: their `metric` less that of their baseline run.

    By default that is the ERM run with the same rows and recipe, and so the same initial weights.
    With a `baseline` table, it is that table's run for the same data set and seed.
    """
    on = ["dataset", "seed"]
    if baseline is None:
        is_erm = table["method"] == "erm"
        table, baseline, on = table[~is_erm], table[is_erm].drop_duplicates("key"), ["pairing"]
    if baseline.duplicated(on).any():
        raise UserError("The baseline has several runs for one data set and seed. Narrow it to one.")
    joined = table.merge(baseline[[*on, metric]].rename(columns={metric: "baseline"}), on=on, how="left")
    return joined.assign(difference=joined[metric] - joined["baseline"])


def versus_erm(
    table: pd.DataFrame, metric: str = "test_auc", *, by: Sequence[str] = ("dataset", "method", "grouping")
) -> pd.DataFrame:
    """The mean paired difference from ERM, with its 95% interval."""
    return summarise(differences(table, metric), "difference", by=by)
