"""Charts of the advice. The user's words reach them as data only, never as field names."""

import altair as alt
import pandas as pd

from companion.charts import palette
from companion.charts.lines import STEP, intervals, keyed, one_a_line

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


def removed(groupings: pd.DataFrame) -> alt.typing.ChartType:
    """The divergence that each grouping removes, beside its noise floor. Takes the result of `advise`."""
    table = groupings[["grouping", "status", "removed", "low", "high", "noise_floor"]]
    table = table.assign(status=table["status"].where(table["status"].isin(_STANDING), "not advised"))
    lines = one_a_line(table, "grouping")
    return alt.layer(
        intervals(lines, "Divergence removed (nats)", axis=alt.Axis(tickCount=6)),
        lines.mark_tick(color=palette.NEUTRAL, thickness=2, size=16, opacity=1).encode(x="noise_floor:Q"),
        lines.mark_point(size=120).encode(*keyed("status", _STANDING, table["status"]), x="removed:Q"),
    ).properties(width=380, height=alt.Step(STEP))


def cell_sizes(cells: pd.DataFrame) -> alt.typing.ChartType:
    """Each group's rows in training and in the target. Takes `group`, `rows` and `target_rows`."""
    lines = one_a_line(cells.rename(columns={"rows": "training", "target_rows": "target"}), "group")
    both = lines.transform_fold(list(_SIZES), as_=["kind", "rows"])
    return alt.layer(
        lines.mark_rule().encode(
            x=alt.X("training:Q", title="Rows", axis=alt.Axis(tickCount=6)), x2="target:Q"
        ),
        both.mark_point(size=80).encode(*keyed("kind", _SIZES, pd.Series(list(_SIZES))), x="rows:Q"),
    ).properties(width=380, height=alt.Step(STEP))
