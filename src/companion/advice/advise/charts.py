"""Charts of the advice."""

import altair as alt
import pandas as pd

from companion.charts import palette
from companion.charts.estimates import by_category

_STANDING = palette.Key(
    {
        "recommended": palette.Look(palette.OURS, "diamond"),
        "helps": palette.Look(palette.NEUTRAL),
        "not advised": palette.Look(palette.NEUTRAL, "cross"),
    }
)


def removed(groupings: pd.DataFrame) -> alt.typing.ChartType:
    """The divergence that each grouping removes, beside its noise floor. Takes the result of `advise`."""
    standing = groupings["status"].where(groupings["status"].isin(_STANDING), "not advised")
    return by_category(
        groupings.assign(estimate=groupings["removed"], standing=standing),
        "grouping",
        title="Divergence removed (nats)",
        series="standing",
        looks=_STANDING,
        panel=None,
        tick="noise_floor",
    )


def cell_sizes(cells: pd.DataFrame) -> alt.typing.ChartType:
    """A line from each `group`'s `rows`, a dot, to its `target_rows`, a tick."""
    ends = cells.assign(estimate=cells["rows"], low=cells["rows"], high=cells["target_rows"])
    limits = 0, 1.05 * cells[["rows", "target_rows"]].to_numpy().max()
    return by_category(
        ends, "group", title="Rows", series=None, panel=None, tick="target_rows", limits=limits
    )
