"""Charts of an audit. The user's words reach them as data only, never as field names."""

import altair as alt
import pandas as pd

from companion.charts import PANEL, palette
from companion.charts.lines import STEP, intervals, one_a_line


def group_metrics(rows: pd.DataFrame) -> alt.FacetChart:
    """A panel for each metric of one attribute's groups. Takes rows of the result of `audit`."""
    lines = one_a_line(rows[["group", "metric", "estimate", "low", "high"]], "group")
    panel = alt.layer(
        intervals(lines, None, scale=alt.Scale(domain=[0, 1]), axis=alt.Axis(tickCount=3)),
        lines.mark_point().encode(x="estimate:Q"),
    ).properties(width=PANEL, height=alt.Step(STEP))
    return panel.facet(alt.Facet("metric:N", title=None, sort=list(rows["metric"].unique())), columns=3)


def balanced_gap(rows: pd.DataFrame) -> alt.typing.ChartType:
    """One gap as measured, and after balancing on each other attribute. `measure` names its metric."""
    balanced = "balanced on " + rows["balanced_on"].astype("str") + ": " + rows["note"].astype("str")
    lines = one_a_line(rows[["estimate", "low", "high"]].assign(step=balanced.fillna("as measured")), "step")
    return alt.layer(
        intervals(lines, f"{rows['measure'].iloc[0]}: difference", axis=alt.Axis(tickCount=4)),
        lines.mark_point().encode(x="estimate:Q"),
        alt.Chart(pd.DataFrame({"none": [0]})).mark_rule(strokeDash=palette.DASHED).encode(x="none:Q"),
    ).properties(width=PANEL, height=alt.Step(STEP))
