"""An audit, laid out for a terminal or a page. Every metric and gap is in `--format csv` and `json`."""

import pandas as pd

from companion.advice.text import EVERYONE, METRIC_NAMES, as_list, as_table, whole_numbers
from companion.analysis.words import stated

HEADLINE_METRICS = ("auc", "true_positive_rate", "false_positive_rate")
NO_GAPS = "No gap in AUC, true positive rate or false positive rate has an interval that leaves out 0."
ACCURACY_NAMES = {
    "worst_cell_accuracy": "In the worst cell",
    "cell_balanced_accuracy": "Cells weighted equally",
    "train_weighted_accuracy": "Cells weighted as in training",
}
CHARTED_GAPS = 2


def _estimates(rows: pd.DataFrame) -> list[str]:
    return stated(rows, None).mask(rows["estimate"].isna(), "undefined").tolist()


def _group_view(result: pd.DataFrame, metrics: tuple[str, ...] = HEADLINE_METRICS) -> pd.DataFrame:
    """One line a group, with a column for each metric."""
    groups = result[result["metric"] == metrics[0]]
    columns = {METRIC_NAMES[metric]: _estimates(result[result["metric"] == metric]) for metric in metrics}
    view = pd.DataFrame(
        {"Attribute": groups["attribute"], "Group": groups["group"], "Rows": whole_numbers(groups["n"])}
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


def _gap_view(gaps: pd.DataFrame) -> pd.DataFrame:
    plain = gaps["balanced_on"].isna()
    return pd.DataFrame(
        {
            "Gap": [comparison(row) if plain[at] else "" for at, row in gaps.iterrows()],
            "Metric": gaps["measure"].where(plain, ""),
            "Balanced on": gaps["balanced_on"].astype("str").fillna("nothing"),
            "Difference": _estimates(gaps),
            "Finding": gaps["note"].astype("str").fillna(""),
        }
    )


def comparison(row: pd.Series) -> str:
    """The two groups that a row of `clear_gaps` compares."""
    return f"{row['attribute']}: {row['group']}, against {row['reference']}"


def _accuracy_view(result: pd.DataFrame) -> pd.DataFrame:
    """The kinds of average accuracy, each beside the cells that it is taken over."""
    plain = result[(result["attribute"] == EVERYONE) & (result["metric"] == "accuracy")].head(1)
    rows = pd.concat([plain, result[result["metric"].isin(ACCURACY_NAMES)]])
    kinds = rows["metric"].map(ACCURACY_NAMES).fillna("Rows weighted equally")
    return pd.DataFrame(
        {"Cells": rows["reporting_grouping"], "Accuracy": kinds, "Estimate": _estimates(rows)}
    )


def audit_text(result: pd.DataFrame) -> str:
    """The result of `audit`, for a terminal."""
    gaps = clear_gaps(result)
    return "\n\n".join(
        [
            as_table(_group_view(result)),
            "Gaps whose interval leaves out 0:" if len(gaps) else NO_GAPS,
            *([as_table(_gap_view(gaps))] if len(gaps) else []),
            as_table(_accuracy_view(result)),
            as_list([*result.attrs["notes"], "--format csv gives every metric and gap."]),
        ]
    )


def audit_page(result: pd.DataFrame, *, source: str) -> str:
    """The page for the result of `audit`."""
    from companion.advice.pages import render
    from companion.charts import PANEL
    from companion.charts.estimates import by_category

    def gap_chart(rows: pd.DataFrame) -> tuple[str, str, object]:
        """One gap as measured, and after balancing on each other attribute, with its heading."""
        balanced = "balanced on " + rows["balanced_on"].astype("str") + ": " + rows["note"].astype("str")
        steps, measure = rows.assign(step=balanced.fillna("as measured")), rows["measure"].iloc[0]
        title = f"{measure}: difference"
        chart = by_category(steps, "step", title=title, series=None, panel=None, reference=0)
        return comparison(rows.iloc[0]), measure, chart.properties(width=PANEL)

    def group_chart(rows: pd.DataFrame) -> object:
        """A panel for each metric of one attribute's groups."""
        # Undefined estimates are not drawn, and must not decide the order of the panels.
        panels = pd.concat(each for _, each in rows.groupby("metric", sort=False))
        order = rows["group"].unique().tolist()
        return by_category(
            panels, "group", order=order, title=None, series=None, panel="metric", limits=(0, 1)
        )

    gaps = clear_gaps(result)
    # Chart the gaps that stand furthest outside their own uncertainty, a few for each attribute.
    clarity = gaps["estimate"].abs() / (gaps["high"] - gaps["low"])
    ordered = gaps.loc[clarity.sort_values(ascending=False).index].drop_duplicates("gap")
    clearest = ordered.groupby("attribute").head(CHARTED_GAPS)["gap"]
    metrics = result[result["metric"].isin(HEADLINE_METRICS) & (result["attribute"] != EVERYONE)]
    metrics = metrics.assign(metric=metrics["metric"].map(METRIC_NAMES))
    return render(
        "audit.html",
        source=source,
        notes=result.attrs["notes"],
        rows=result["n"].iloc[0],
        no_gaps=NO_GAPS,
        gap_count=gaps["gap"].nunique(),
        gap_charts=[gap_chart(gaps[gaps["gap"] == gap]) for gap in clearest],
        gaps=_gap_view(gaps),
        group_charts=[(name, group_chart(rows)) for name, rows in metrics.groupby("attribute", sort=False)],
        groups=_group_view(result),
        more=_group_view(result, tuple(m for m in METRIC_NAMES if m not in HEADLINE_METRICS)),
        accuracies=_accuracy_view(result),
    )
