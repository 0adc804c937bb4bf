"""Charts of the advice and the audit. The user's words reach them as data only, never as field names."""

import altair as alt
import pandas as pd

from companion.charts import PANEL, palette

STEP = 24
LABEL_WIDTH = 480
_STANDING = palette.Key(
    {
        "recommended": palette.Look(palette.OURS, "diamond"),
        "helps": palette.Look(palette.NEUTRAL),
        "not advised": palette.Look(palette.NEUTRAL, "cross"),
    }
)
_SIZES = palette.Key(
    {"training": palette.Look(palette.OURS), "target": palette.Look(palette.NEUTRAL, "diamond")}
)


def _lines(table: pd.DataFrame, names: str) -> alt.Chart:
    """One line of the chart for each name, in the table's order."""
    ordered = table.assign(place=pd.factorize(table[names])[0])
    axis = alt.Axis(labelLimit=LABEL_WIDTH, ticks=False, domain=False, grid=True, labelPadding=8)
    return alt.Chart(ordered).encode(
        y=alt.Y(f"{names}:N", sort=alt.EncodingSortField("place", "min"), title=None, axis=axis)
    )


def _keyed(field: str, key: palette.Key, present: pd.Series) -> tuple[alt.Color, alt.Shape]:
    return (
        alt.Color(f"{field}:N", scale=key.colours(present), title=None),
        alt.Shape(f"{field}:N", scale=key.shapes(present), title=None),
    )


def _intervals(lines: alt.Chart, title: str | None, **x: object) -> alt.Chart:
    return lines.mark_rule(strokeWidth=2).encode(x=alt.X("low:Q", title=title, **x), x2="high:Q")  # type: ignore[arg-type]


def gains(groupings: pd.DataFrame) -> alt.typing.ChartType:
    """The divergence that each grouping removes, beside its noise floor. Takes the result of `advise`."""
    table = groupings[["grouping", "status", "removed", "low", "high", "noise_floor"]]
    table = table.assign(status=table["status"].where(table["status"].isin(_STANDING), "not advised"))
    lines = _lines(table, "grouping")
    return alt.layer(
        _intervals(lines, "Divergence removed (nats)", axis=alt.Axis(tickCount=6)),
        lines.mark_tick(color=palette.NEUTRAL, thickness=2, size=16, opacity=1).encode(x="noise_floor:Q"),
        lines.mark_point(size=120).encode(*_keyed("status", _STANDING, table["status"]), x="removed:Q"),
    ).properties(width=380, height=alt.Step(STEP))


def cell_sizes(cells: pd.DataFrame) -> alt.typing.ChartType:
    """Each group's rows in training and in the target. Takes `group`, `rows` and `target_rows`."""
    lines = _lines(cells.rename(columns={"rows": "training", "target_rows": "target"}), "group")
    both = lines.transform_fold(list(_SIZES), as_=["kind", "rows"])
    return alt.layer(
        lines.mark_rule().encode(
            x=alt.X("training:Q", title="Rows", axis=alt.Axis(tickCount=6)), x2="target:Q"
        ),
        both.mark_point(size=80).encode(*_keyed("kind", _SIZES, pd.Series(list(_SIZES))), x="rows:Q"),
    ).properties(width=380, height=alt.Step(STEP))


def group_metrics(rows: pd.DataFrame) -> alt.FacetChart:
    """A panel for each metric of one attribute's groups. Takes rows of the result of `audit`."""
    lines = _lines(rows[["group", "metric", "estimate", "low", "high"]], "group")
    panel = alt.layer(
        _intervals(lines, None, scale=alt.Scale(domain=[0, 1]), axis=alt.Axis(tickCount=3)),
        lines.mark_point().encode(x="estimate:Q"),
    ).properties(width=PANEL, height=alt.Step(STEP))
    return panel.facet(alt.Facet("metric:N", title=None, sort=list(rows["metric"].unique())), columns=3)


def balanced_gap(rows: pd.DataFrame) -> alt.typing.ChartType:
    """One gap as measured, and after balancing on each other attribute. `measure` names its metric."""
    balanced = "balanced on " + rows["balanced_on"].astype("str") + ": " + rows["note"].astype("str")
    lines = _lines(rows[["estimate", "low", "high"]].assign(step=balanced.fillna("as measured")), "step")
    return alt.layer(
        _intervals(lines, f"{rows['measure'].iloc[0]}: difference", axis=alt.Axis(tickCount=4)),
        lines.mark_point().encode(x="estimate:Q"),
        alt.Chart(pd.DataFrame({"none": [0]})).mark_rule(strokeDash=palette.DASHED).encode(x="none:Q"),
    ).properties(width=PANEL, height=alt.Step(STEP))
