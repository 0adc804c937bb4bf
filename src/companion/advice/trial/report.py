"""A sweep on the user's table, laid out for a terminal or a page."""

import pandas as pd

from companion.advice.text import EVERYONE, METRIC_NAMES, as_report
from companion.advice.trial import summary
from companion.advice.trial.contrasts import METRICS
from companion.advice.trial.findings import COLLECTED, TARGET, beside_erm, overall, title
from companion.advice.trial.rates import GAPS, WORST
from companion.analysis.words import number, stated

_POPULATIONS = {TARGET: "Weighted to the target", COLLECTED: "As collected"}
_MEASURES = METRIC_NAMES | {gap: f"Gap in {gap.removesuffix('_gap').replace('_', ' ')}" for gap in GAPS}
_MEASURES[WORST] = "Worst cell's accuracy"


def _models(rows: pd.DataFrame) -> list[str]:
    return list(map(title, rows["method"], rows["grouping"]))


def _groups(rows: pd.DataFrame) -> pd.Series:
    """The group, the two groups of a gap, or the attribute alone."""
    against = (" minus " + rows["reference"].astype("str")).where(rows["reference"].notna(), "")
    return rows["attribute"] + (": " + rows["group"] + against).where(rows["group"] != EVERYONE, "")


def _in_groups(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[(rows["attribute"] != EVERYONE) & rows["metric"].isin(METRICS)]


def _separable(result: pd.DataFrame) -> pd.DataFrame:
    rows = result[result["metric"] == "separability"]
    return rows.assign(line=_groups(rows))


def less_erm(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that have a difference from ERM, with that as their estimate, to chart."""
    rows = rows.dropna(subset="difference")
    return rows.assign(estimate=rows["difference"], low=rows["difference_low"], high=rows["difference_high"])


def _erm(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows of `beside_erm`, with ERM's estimate in place of their own."""
    return rows.assign(**{name: rows[f"erm_{name}"] for name in ("estimate", "low", "high")})


def _view(rows: pd.DataFrame, name: str = "Estimate", **first: object) -> pd.DataFrame:
    """Estimates, headed `name`, and any differences as text, after the columns `first`."""
    table = pd.DataFrame(first, index=rows.index)
    table[name] = stated(rows, None)
    if (compared := rows["difference"].notna()).any():
        table["Difference from ERM"] = stated(less_erm(rows), None).reindex(rows.index, fill_value="")
        table["Finding"] = rows["finding"].where(compared, "")
    if rows["predicted"].notna().any():
        table["Predicted"] = rows["predicted"].map(number).where(compared, "")
    return table.reset_index(drop=True)


def _model_view(result: pd.DataFrame, metric: str, population: str = TARGET) -> pd.DataFrame:
    rows = overall(result, population, metric)
    return _view(rows, METRIC_NAMES[metric], Model=_models(rows))


def _group_view(rows: pd.DataFrame) -> pd.DataFrame:
    counts = rows["n"].map("{:,}".format)
    return _view(rows, Group=_groups(rows), Rows=counts, Metric=rows["metric"].map(_MEASURES))


def _main_gaps(leading: pd.DataFrame) -> pd.DataFrame:
    """For each attribute, the worst cell, ERM's clearest gap in each rate, and any gap that widens."""
    gaps = summary.gaps(leading)
    chosen = gaps[~gaps.duplicated(["attribute", "metric"]) | (gaps["finding"] == "loss")]
    return leading[leading.index.isin(chosen.index) | (leading["metric"] == WORST)]


def _gap_view(rows: pd.DataFrame) -> pd.DataFrame:
    first = {"Measure": rows["metric"].map(_MEASURES), "Of": _groups(rows)}
    if rows["difference"].isna().all():
        return _view(rows, "ERM", **first)
    return _view(rows, "After", **first, Before=stated(_erm(rows), None)).rename(
        columns={"Difference from ERM": "Change"}
    )


def trial_tables(result: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The main tables, by heading."""
    leading, separate = beside_erm(result), _separable(result)
    name, groups = leading["model"].iloc[0], _in_groups(leading).dropna(subset="estimate")
    tables = {
        "On the test rows, weighted to the target:": _model_view(result, "auc"),
        "At the threshold that did best on the validation rows:": _model_view(result, "balanced_accuracy"),
        f"{name}: worst cells and gaps, on the test rows as collected:": _gap_view(_main_gaps(leading)),
        f"{name}, in each group:": _group_view(
            groups[(groups["metric"] == "auc") | (groups["finding"] == "loss")]
        ),
        "Separability, the AUC with which the inputs tell a group from the rest:": _view(
            separate, Group=separate["line"]
        ),
    }
    return {heading: view for heading, view in tables.items() if len(view)}


def trial_text(result: pd.DataFrame) -> str:
    about = result.attrs
    words = [
        " ".join(about["points"][:2]),
        *about["points"][2:],
        f"The advice was: {about['advice']}",
        f"Assumption: {about['assumption']}",
    ]
    notes = [*about["notes"], "--format csv gives every model in every group."]
    return as_report(words, trial_tables(result), notes)


def trial_page(result: pd.DataFrame, *, source: str) -> str:
    """One self-contained page for the result of `sweep` on a table. `source` names the data."""
    from companion.advice.looks import keyed
    from companion.advice.pages import render

    def chart(rows: pd.DataFrame, title: str, key: str, reference: float | None = 0) -> object:
        panel = "panel" if "panel" in rows else None
        return keyed(rows, "line", key, title=title, panel=panel, reference=reference) if len(rows) else None

    leading, separate = beside_erm(result), _separable(result)
    models = pd.concat([overall(result, population) for population in _POPULATIONS])
    models = models.assign(line=_models(models), panel=models["population"].map(_POPULATIONS))
    groups, gaps = _in_groups(leading), _main_gaps(leading)
    groups = groups.assign(line=_groups(groups), panel=groups["metric"].map(METRIC_NAMES))
    drawn = gaps[gaps["metric"] != WORST]
    drawn = drawn.assign(line=drawn["metric"].map(_MEASURES) + ", " + _groups(drawn))
    drawn = pd.concat(
        [_erm(drawn).assign(stage="ERM"), drawn.dropna(subset="difference").assign(stage="mitigated")]
    )
    every = {
        title(row["method"], row["grouping"]): beside_erm(result, row)
        for _, row in overall(result).iterrows()
    }
    seen = (separate["low"] > 0.5).map({True: "clearly visible", False: "not clearly visible"})
    return render(
        "trial.html",
        **result.attrs | {"source": source},
        rows=result["n"].iloc[0],
        best=leading["model"].iloc[0],
        warns=bool(result.attrs["losers"]) or result.attrs["untested"] >= summary.MUCH_UNTESTED,
        models=chart(less_erm(models), "AUC less ERM's", "finding"),
        weighted=[_model_view(result, metric) for metric in METRICS],
        collected=[_model_view(result, metric, COLLECTED) for metric in METRICS],
        gaps=chart(drawn, "Gap", "stage"),
        main_gaps=_gap_view(gaps),
        every_gap={name: _gap_view(_main_gaps(rows)) for name, rows in [*every.items()][1:]},
        groups=chart(less_erm(groups), "Difference from ERM", "finding"),
        every_group={name: _group_view(_in_groups(rows)) for name, rows in every.items()},
        separability=chart(separate.assign(seen=seen), "AUC for telling the group apart", "seen", 0.5),
        separate=_view(separate, Group=separate["line"]),
    )
