"""Parts of a chart with one named estimate to a line, as in the advice, the audit and the trial."""

import altair as alt
import pandas as pd

from companion.charts import palette

STEP = 24
LABEL_WIDTH = 480


def one_a_line(table: pd.DataFrame, names: str) -> alt.Chart:
    """One line of the chart for each name, in the table's order."""
    ordered = table.assign(place=pd.factorize(table[names])[0])
    axis = alt.Axis(labelLimit=LABEL_WIDTH, ticks=False, domain=False, grid=True, labelPadding=8)
    return alt.Chart(ordered).encode(
        y=alt.Y(f"{names}:N", sort=alt.EncodingSortField("place", "min"), title=None, axis=axis)
    )


def keyed(field: str, key: palette.Key, present: pd.Series) -> tuple[alt.Color, alt.Shape]:
    return (
        alt.Color(f"{field}:N", scale=key.colours(present), title=None),
        alt.Shape(f"{field}:N", scale=key.shapes(present), title=None),
    )


def intervals(lines: alt.Chart, title: str | None, **x: object) -> alt.Chart:
    return lines.mark_rule(strokeWidth=2).encode(x=alt.X("low:Q", title=title, **x), x2="high:Q")  # type: ignore[arg-type]
