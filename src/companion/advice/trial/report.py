"""A sweep on the user's table, laid out for a terminal, a page or a chapter."""

from textwrap import fill
from typing import Any

import pandas as pd

from companion.advice import text
from companion.advice.text import EVERYONE, METRIC_NAMES
from companion.advice.trial.findings import COLLECTED, TARGET, leader, overall, title
from companion.analysis.words import stated

_POPULATIONS = {TARGET: "Weighted to the target", COLLECTED: "As collected"}


def _models(rows: pd.DataFrame) -> list[str]:
    return list(map(title, rows["method"], rows["grouping"]))


def _groups(rows: pd.DataFrame) -> pd.Series:
    return rows["attribute"] + ": " + rows["group"]


def by_model(result: pd.DataFrame) -> pd.DataFrame:
    """Each model's AUC on all the test rows, with a `line` and `panel` to chart it by."""
    rows = pd.concat([overall(result, population) for population in _POPULATIONS])
    return rows.assign(line=_models(rows), panel=rows["population"].map(_POPULATIONS))


def by_group(result: pd.DataFrame) -> pd.DataFrame:
    """The leading model's results in each group that could be measured, or ERM's if it stands alone."""
    best = overall(result).iloc[0] if (found := leader(result)) is None else found
    rows = result[(result["method"] == best["method"]) & (result["grouping"] == best["grouping"])]
    rows = rows[(rows["attribute"] != EVERYONE) & (rows["metric"] != "separability")].dropna(
        subset="estimate"
    )
    return rows.assign(line=_groups(rows), panel=rows["metric"].map(METRIC_NAMES), model=_models(rows))


def separable(result: pd.DataFrame) -> pd.DataFrame:
    rows = result[result["metric"] == "separability"]
    return rows.assign(line=_groups(rows))


def less_erm(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that have a difference from ERM, with that as their estimate, to chart."""
    rows = rows.dropna(subset="difference")
    return rows.assign(estimate=rows["difference"], low=rows["difference_low"], high=rows["difference_high"])


def _view(rows: pd.DataFrame, **first: object) -> pd.DataFrame:
    """Estimates and any differences as text, after the columns `first`."""
    table = pd.DataFrame(first, index=rows.index)
    table["Estimate"] = stated(rows, None)
    if (compared := rows["difference"].notna()).any():
        table["Difference from ERM"] = stated(less_erm(rows), None).reindex(rows.index, fill_value="")
        table["Finding"] = rows["finding"].where(compared, "")
    return table.reset_index(drop=True)


def _model_view(result: pd.DataFrame, metric: str, population: str = TARGET) -> pd.DataFrame:
    rows = overall(result, population, metric)
    return _view(rows, Model=_models(rows)).rename(columns={"Estimate": METRIC_NAMES[metric]})


def _group_view(rows: pd.DataFrame) -> pd.DataFrame:
    counts = rows["n"].map("{:,}".format)
    return _view(rows, Group=_groups(rows), Rows=counts, Metric=rows["metric"].map(METRIC_NAMES))


def trial_text(result: pd.DataFrame) -> str:
    about, groups, separate = result.attrs, by_group(result), separable(result)
    tables = {
        "On the test rows, weighted to the target:": _model_view(result, "auc"),
        "At the threshold that did best on the validation rows:": _model_view(result, "balanced_accuracy"),
        f"{''.join(groups['model'][:1])}, in each group:": _group_view(groups[groups["metric"] == "auc"]),
        "Separability, the AUC with which the inputs tell a group from the rest:": _view(
            separate, Group=separate["line"]
        ),
    }
    words = [about["summary"], f"The advice was: {about['advice']}", f"Assumption: {about['assumption']}"]
    return "\n\n".join(
        [
            *(fill(paragraph, text.WIDTH) for paragraph in words),
            *(f"{heading}\n{text.as_table(table)}" for heading, table in tables.items() if len(table)),
            text.as_list([*about["notes"], "--format csv gives every model in every group."]),
        ]
    )


def trial_page(result: pd.DataFrame, *, source: str) -> str:
    """One self-contained page for the result of `sweep` on a table. `source` names the data."""
    from companion.advice.pages import render
    from companion.charts.estimates import by_category

    def chart(rows: pd.DataFrame, title: str, reference: float, **layout: Any) -> object:
        return by_category(rows, "line", title=title, reference=reference, **layout) if len(rows) else None

    groups, separate = by_group(result), separable(result)
    everywhere = result[(result["attribute"] != EVERYONE) & (result["metric"] != "separability")]
    every_group = _group_view(everywhere)
    every_group.insert(0, "Model", _models(everywhere))
    return render(
        "trial.html",
        **result.attrs | {"source": source},
        rows=result["n"].iloc[0],
        models=chart(less_erm(by_model(result)), "AUC less ERM's", 0, panel="panel"),
        auc=_model_view(result, "auc"),
        accuracy=_model_view(result, "balanced_accuracy"),
        collected=[_model_view(result, metric, COLLECTED) for metric in ("auc", "balanced_accuracy")],
        best="".join(groups["model"][:1]),
        groups=chart(less_erm(groups), "Difference from ERM", 0, panel="panel"),
        every_group=every_group,
        separability=chart(separate, "AUC for telling the group from the rest", 0.5, series=None, panel=None),
        separate=_view(separate, Group=separate["line"]),
    )
