"""Charts of a sweep on the user's table. Their words reach them as data only, never as field names."""

import altair as alt
import pandas as pd

from companion.charts import PANEL, palette
from companion.charts.lines import STEP, intervals, keyed, one_a_line


def _marks(rows: pd.DataFrame, title: str, reference: float) -> alt.LayerChart | alt.FacetChart:
    """An estimate for each `line`, in the colour of its `method`, beside a dashed line."""
    rows = rows.assign(reference=reference)
    lines = one_a_line(
        rows.filter(["line", "method", "panel", "estimate", "low", "high", "reference"]), "line"
    )
    colour, shape = (key.legend(None) for key in keyed("method", palette.METHOD, rows["method"]))
    return alt.layer(
        alt.Chart(lines.data)
        .mark_rule(strokeDash=palette.DASHED)
        .encode(x=alt.X("mean(reference):Q", title=title, scale=alt.Scale(zero=False))),
        intervals(lines, title, axis=alt.Axis(tickCount=3)).encode(colour),
        lines.mark_point().encode(colour, shape, x=alt.X("estimate:Q", title=title)),
    ).properties(width=PANEL, height=alt.Step(STEP))


def differences(rows: pd.DataFrame, title: str) -> alt.typing.ChartType:
    """Paired differences from ERM, one for each `line`. A column `panel` makes small multiples."""
    rows = rows.dropna(subset="difference")
    rows = rows.assign(estimate=rows["difference"], low=rows["difference_low"], high=rows["difference_high"])
    chart = _marks(rows, title, 0)
    if "panel" not in rows:
        return chart
    return chart.facet(alt.Facet("panel:N", title=None, sort=list(rows["panel"].unique())), columns=2)


def separability(rows: pd.DataFrame) -> alt.typing.ChartType:
    """The AUC with which each `line` is told from the rest, beside chance."""
    return _marks(rows, "AUC for telling the group from the rest", 0.5)
