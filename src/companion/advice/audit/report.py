"""An audit, laid out for a terminal or a page. Every metric and gap is in `--format csv` and `json`."""

import numpy as np
import pandas as pd

from companion.advice.audit.headline import examined, leading, worse_off
from companion.advice.text import (
    EVERYONE,
    HEADLINE_METRICS,
    METRIC_NAMES,
    as_report,
    in_a_sentence,
    whole_numbers,
)
from companion.analysis.words import stated

ACCURACY_NAMES = {
    "worst_cell_accuracy": "In the worst cell",
    "cell_balanced_accuracy": "Cells weighted equally",
    "train_weighted_accuracy": "Cells weighted as in training",
}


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


def _gaps(result: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows of the gaps that are clear, as measured or balanced, and of those that only leave out 0."""
    gaps = examined(result)
    clear, alone = (
        marked.groupby(gaps["gap"]).transform("any").astype(bool)
        for marked in (gaps["clear"], gaps["low"] * gaps["high"] > 0)
    )
    return gaps[clear], gaps[alone & ~clear]


def _gap_view(gaps: pd.DataFrame, worse: pd.DataFrame) -> pd.DataFrame:
    plain, who = gaps["balanced_on"].isna(), worse.set_index("gap")["group"].to_dict()
    who = gaps["gap"].map(lambda gap: f"worse for {who[gap]!r}" if gap in who else "")
    return pd.DataFrame(
        {
            "Gap": [_comparison(row) if plain[at] else "" for at, row in gaps.iterrows()],
            "Metric": gaps["measure"].map(METRIC_NAMES).where(plain, ""),
            "Balanced on": gaps["balanced_on"].astype("str").fillna("nothing"),
            "Difference": _estimates(gaps),
            "Finding": gaps["note"].astype("str").mask(plain, who),
        }
    )


def _comparison(row: pd.Series) -> str:
    return f"{row['attribute']}: {row['group']} minus {row['reference']}"


def _accuracy_view(result: pd.DataFrame) -> pd.DataFrame:
    """The kinds of average accuracy, each beside the cells that it is taken over."""
    plain = result[(result["attribute"] == EVERYONE) & (result["metric"] == "accuracy")].head(1)
    rows = pd.concat([plain, result[result["metric"].isin(ACCURACY_NAMES)]])
    kinds = rows["metric"].map(ACCURACY_NAMES).fillna("Rows weighted equally")
    kinds += (" (" + rows["cell"].astype("str") + ")").fillna("")
    return pd.DataFrame(
        {"Cells": rows["reporting_grouping"], "Accuracy": kinds, "Estimate": _estimates(rows)}
    )


def audit_tables(result: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The main tables, by heading."""
    (clear, doubtful), worse = _gaps(result), worse_off(result)
    tables = {
        "Each group:": _group_view(result),
        "Gaps that stand after allowing for the number examined:": _gap_view(clear, worse),
        "Gaps that leave out 0, but that chance could give among so many:": _gap_view(doubtful, worse),
        "Average and worst accuracy:": _accuracy_view(result),
    }
    return {heading: view for heading, view in tables.items() if len(view)}


def audit_text(result: pd.DataFrame) -> str:
    """The result of `audit`, for a terminal."""
    notes = [*result.attrs["notes"], "--format csv gives every metric and gap."]
    return as_report(result.attrs["points"], audit_tables(result), notes)


def audit_page(result: pd.DataFrame, *, source: str) -> str:
    """The page for the result of `audit`."""
    from companion.advice.looks import keyed
    from companion.advice.pages import render

    (clear, doubtful), worse = _gaps(result), worse_off(result)

    def gap_chart(rows: pd.DataFrame) -> tuple[str, object]:
        """One gap as measured, and after balancing on each other attribute, with its caption."""
        balanced = "on " + rows["balanced_on"].astype("str") + ": " + rows["note"].astype("str")
        stage = balanced.isna().map({True: "as measured", False: "balanced"})
        steps = rows.assign(step=balanced.fillna("as measured"), stage=stage)
        title = f"Gap in {in_a_sentence(rows['measure'].iloc[0])}"
        return f"{title}, for {_comparison(rows.iloc[0])}.", keyed(
            steps, "step", "stage", title=title, reference=0
        )

    def group_chart(rows: pd.DataFrame) -> object:
        """A panel for each metric of one attribute's groups."""
        # Undefined estimates are not drawn, and must not decide the order of the panels.
        panels = pd.concat(each for _, each in rows.groupby("metric", sort=False))
        order = rows["group"].unique().tolist()
        return keyed(panels, "group", "fares", order=order, title=None, panel="metric", limits=(0, 1))

    metrics = result[result["metric"].isin(HEADLINE_METRICS) & (result["attribute"] != EVERYONE)]
    keys = ["attribute", "group", "metric"]
    behind = metrics.set_index(keys).index.isin(list(worse[keys].itertuples(index=False)))
    fares = np.where(behind, "clearly worse than another", "not clearly worse")
    metrics = metrics.assign(metric=metrics["metric"].map(METRIC_NAMES), fares=fares)
    return render(
        "audit.html",
        **result.attrs | {"source": source},
        rows=result["n"].iloc[0],
        gap_charts=[gap_chart(clear[clear["gap"] == gap]) for gap in leading(worse)["gap"]],
        gaps=_gap_view(clear, worse),
        doubtful=_gap_view(doubtful, worse),
        group_charts=[(name, group_chart(rows)) for name, rows in metrics.groupby("attribute", sort=False)],
        groups=_group_view(result),
        more=_group_view(result, tuple(m for m in METRIC_NAMES if m not in HEADLINE_METRICS)),
        accuracies=_accuracy_view(result),
    )
