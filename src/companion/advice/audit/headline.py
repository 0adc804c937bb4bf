"""What an audit found, at a glance: who is worse off, and the worst cell."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from companion.advice.coding.counts import FEW_ROWS
from companion.advice.text import EVERYONE, HEADLINE_METRICS, cell_names, in_a_sentence
from companion.analysis.words import listed

NAMED_GAPS = 4
_GAP = ["attribute", "group", "measure"]


def examined(result: pd.DataFrame) -> pd.DataFrame:
    """The rows of the gaps that were tested. Each `gap` has a number, and its metric as `measure`."""
    gaps = result[result["clear"].notna()]
    gaps = gaps.assign(measure=gaps["metric"].str.extract(r"(.*)_gap", expand=False))
    return gaps.assign(gap=gaps.groupby(_GAP, sort=False).ngroup()).sort_values("gap", kind="stable")


def worse_off(result: pd.DataFrame) -> pd.DataFrame:
    """Each gap that is clear as measured, clearest first: the `group` that it is against, and both rates."""
    gaps = examined(result)
    balanced, found = gaps.dropna(subset="balanced_on"), []
    gaps = gaps[gaps["balanced_on"].isna() & gaps["clear"]]
    values = result[result["metric"].isin(HEADLINE_METRICS)]
    value = values.set_index(["attribute", "group", "metric"])["estimate"].to_dict()
    explained = balanced[balanced["note"] == "explained"].groupby("gap")["balanced_on"].agg(list)
    clarity = gaps["estimate"].abs() / (gaps["high"] - gaps["low"])
    for gap in gaps.loc[clarity.sort_values(ascending=False, kind="stable").index].to_dict("records"):
        attribute, metric, groups = gap["attribute"], gap["measure"], [gap["group"], gap["reference"]]
        worse, better = groups if (gap["estimate"] > 0) == (metric == "false_positive_rate") else groups[::-1]
        rates = [value[attribute, group, metric] for group in (worse, better)]
        found.append(
            [attribute, worse, metric, rates[0], better, rates[1], explained.get(gap["gap"], []), gap["gap"]]
        )
    columns = [
        "attribute",
        "group",
        "metric",
        "estimate",
        "against",
        "against_estimate",
        "explained_by",
        "gap",
    ]
    return pd.DataFrame(found, columns=columns)


def leading(worse: pd.DataFrame, most: int = NAMED_GAPS) -> pd.DataFrame:
    """Of `worse_off`, who fares worst in each attribute's clearest metric, and then in its others."""
    harm = worse["estimate"].where(worse["metric"] == "false_positive_rate", -worse["estimate"])
    each = worse.loc[harm.astype(float).groupby([worse["attribute"], worse["metric"]], sort=False).idxmax()]
    return each.loc[each.groupby("attribute").cumcount().sort_values(kind="stable").index].head(most)


def headline(result: pd.DataFrame, label: str, classes: Sequence[str]) -> dict[str, Any]:
    """The `attrs` that sum up an audit. `points` are the parts of the `summary`, the main one first."""
    gaps, worse, cell = examined(result), worse_off(result), _worst_cell(result, label, classes)
    count, points = gaps["gap"].nunique(), [_sentence(gap) for _, gap in leading(worse).iterrows()]
    if points:
        tally = [f"Gaps that stand after allowing for the {count:,} examined: {len(worse):,}."]
    else:
        points = [f"No group is clearly worse off, after allowing for the {count:,} gaps examined."]
        tally = ["Where intervals are wide, a gap may still exist."]
        if not count:
            points, tally = ["No two groups have the rows to be compared."], []
    if hidden := gaps.loc[gaps["clear"], "gap"].nunique() - len(worse):
        tally.append(f"Gaps that stand only once another attribute is balanced: {hidden:,}.")
    if cell:
        among = f" of {FEW_ROWS} rows or more" * cell.pop("beside_smaller")
        points.append(
            f"The worst cell{among} is ({cell['cell']}), "
            f"where the model is right on {cell['accuracy']:.0%} of {cell['rows']:,} rows."
        )
    points += [" ".join(tally)] * bool(tally)
    return {
        "summary": " ".join(points),
        "points": points,
        "examined": int(count),
        "worse_off": leading(worse).drop(columns="gap").to_dict("records"),
        "worst_cell": cell,
    }


def _sentence(gap: pd.Series) -> str:
    closes = f" Balancing on {listed(gap['explained_by'])} explains it." if gap["explained_by"] else ""
    return (
        f"{gap['attribute']} = {gap['group']} is worse off in {in_a_sentence(gap['metric'])}: "
        f"{gap['estimate']:.3f}, against {gap['against_estimate']:.3f} for {gap['against']}.{closes}"
    )


def _worst_cell(result: pd.DataFrame, label: str, classes: Sequence[str]) -> dict[str, Any] | None:
    """Among the cells with enough rows to trust, over all the attributes."""
    groups = result[result["attribute"] != EVERYONE]
    negatives, positives, shares = (
        groups[groups["metric"] == metric].itertuples()
        for metric in ("false_positive_rate", "true_positive_rate", "prevalence")
    )
    cells = []
    for negative, positive, share in zip(negatives, positives, shares, strict=True):
        names = cell_names(label, classes, share.attribute, [share.group])
        ones = round(share.n * share.estimate) if share.n else 0
        cells += [(1 - negative.estimate, share.n - ones, names[0]), (positive.estimate, ones, names[1])]
    if not (trusted := [cell for cell in cells if cell[1] >= FEW_ROWS]):
        return None
    accuracy, rows, name = min(trusted, key=lambda cell: (cell[0], -cell[1]))
    beside = any(cell[0] < accuracy for cell in cells)
    return {"cell": name, "accuracy": float(accuracy), "rows": int(rows), "beside_smaller": beside}
