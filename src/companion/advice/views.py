"""Tidy results as small tables of text, shared by the terminal and the page."""

import numpy as np
import pandas as pd

from companion.advice.advise.wording import decimals
from companion.advice.audit.gaps import EVERYONE

METRIC_NAMES = {
    "auc": "AUC",
    "true_positive_rate": "True positive rate",
    "false_positive_rate": "False positive rate",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "precision": "Precision",
    "selection_rate": "Share flagged",
    "prevalence": "Prevalence",
}
HEADLINE_METRICS = ("auc", "true_positive_rate", "false_positive_rate")
NO_GAPS = "No gap in AUC, true positive rate or false positive rate has an interval that leaves out 0."
ACCURACY_NAMES = {
    "worst_cell_accuracy": "In the worst cell",
    "cell_balanced_accuracy": "Cells weighted equally",
    "train_weighted_accuracy": "Cells weighted as in training",
}


def with_interval(estimates: pd.Series, lows: pd.Series, highs: pd.Series, places: int = 0) -> list[str]:
    """Each estimate with its interval: to so many decimal `places`, or else to as many as it needs."""
    return [
        "undefined"
        if np.isnan(estimate)
        else "{0:z.{3}f} ({1:z.{3}f} to {2:z.{3}f})".format(
            estimate, low, high, places or decimals(low, high)
        )
        for estimate, low, high in zip(estimates, lows, highs, strict=True)
    ]


def _estimates(rows: pd.DataFrame) -> list[str]:
    return with_interval(rows["estimate"], rows["low"], rows["high"])


def _counts(numbers: pd.Series) -> list[str]:
    return [f"{number:,.0f}" for number in numbers]


def ranking_view(groupings: pd.DataFrame) -> pd.DataFrame:
    rows = groupings
    places = decimals(*rows[["low", "high"]].iloc[0]) if len(rows) else 3
    number = f"{{:.{places}f}}".format
    view = pd.DataFrame(
        {
            "Grouping": rows["grouping"],
            "Status": rows["status"],
            "Removed by optimal weights": with_interval(rows["removed"], rows["low"], rows["high"], places),
            "By equal weights": with_interval(
                rows["equal_removed"], rows["equal_low"], rows["equal_high"], places
            ),
            "Noise floor": rows["noise_floor"].map(number),
            "Left": rows["remaining"].map(number),
            "Effective rows": _counts(rows["effective_rows"]),
            "Smallest cell": _counts(rows["smallest_cell"]),
        }
    )
    return view if np.isfinite(rows["remaining"]).all() else view.drop(columns="Left")


def group_view(result: pd.DataFrame, metrics: tuple[str, ...] = HEADLINE_METRICS) -> pd.DataFrame:
    """One line a group, with a column for each metric."""
    groups = result[result["metric"] == metrics[0]]
    columns = {METRIC_NAMES[metric]: _estimates(result[result["metric"] == metric]) for metric in metrics}
    view = pd.DataFrame(
        {"Attribute": groups["attribute"], "Group": groups["group"], "Rows": _counts(groups["n"])}
    )
    return view.assign(**columns)


def clear_gaps(result: pd.DataFrame) -> pd.DataFrame:
    """All the rows of each headline gap whose interval leaves out 0, as measured or once balanced."""
    gaps = result.assign(measure=result["metric"].str.extract(r"(.*)_gap", expand=False))
    gaps = gaps[gaps["measure"].isin(HEADLINE_METRICS)]
    clear = (gaps["low"] > 0) | (gaps["high"] < 0)
    one_gap = gaps.groupby(["attribute", "group", "measure"], sort=False).ngroup()
    gaps = gaps.assign(gap=one_gap, measure=gaps["measure"].map(METRIC_NAMES))
    return gaps[clear.groupby(one_gap).transform("any")].sort_values("gap", kind="stable")


def gap_view(gaps: pd.DataFrame) -> pd.DataFrame:
    plain = gaps["balanced_on"].isna()
    return pd.DataFrame(
        {
            "Gap": [
                comparison(row) if is_plain else ""
                for (_, row), is_plain in zip(gaps.iterrows(), plain, strict=True)
            ],
            "Metric": gaps["measure"].where(plain, ""),
            "Balanced on": gaps["balanced_on"].astype("str").fillna("nothing"),
            "Difference": _estimates(gaps),
            "Finding": gaps["note"].astype("str").fillna(""),
        }
    )


def comparison(row: pd.Series) -> str:
    return f"{row['attribute']}: {row['group']}, against {row['reference']}"


def accuracy_view(result: pd.DataFrame) -> pd.DataFrame:
    """The kinds of average accuracy, each beside the cells that it is taken over."""
    plain = result[(result["attribute"] == EVERYONE) & (result["metric"] == "accuracy")].head(1)
    rows = pd.concat([plain, result[result["metric"].isin(ACCURACY_NAMES)]])
    kinds = rows["metric"].map(ACCURACY_NAMES).fillna("Rows weighted equally")
    return pd.DataFrame(
        {"Cells": rows["reporting_grouping"], "Accuracy": kinds, "Estimate": _estimates(rows)}
    )
