"""Charts of an audit."""

import altair as alt
import pandas as pd

from companion.charts import PANEL
from companion.charts.estimates import by_category


def group_metrics(rows: pd.DataFrame) -> alt.typing.ChartType:
    """A panel for each metric of one attribute's groups. Takes rows of the result of `audit`."""
    # Undefined estimates are not drawn, and must not decide the order of the panels.
    by_metric = pd.concat(each for _, each in rows.groupby("metric", sort=False))
    groups = rows["group"].unique().tolist()
    return by_category(
        by_metric, "group", order=groups, title=None, series=None, panel="metric", limits=(0, 1)
    )


def balanced_gap(rows: pd.DataFrame) -> alt.typing.ChartType:
    """One gap as measured, and after balancing on each other attribute. `measure` names its metric."""
    balanced = "balanced on " + rows["balanced_on"].astype("str") + ": " + rows["note"].astype("str")
    steps, title = rows.assign(step=balanced.fillna("as measured")), f"{rows['measure'].iloc[0]}: difference"
    chart = by_category(steps, "step", title=title, series=None, panel=None, reference=0)
    return chart.properties(width=PANEL)
