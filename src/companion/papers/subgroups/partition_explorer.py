"""Every partition of the eight cells as a point. Pointing at one shows its groups."""

from collections.abc import Sequence

import altair as alt
import pandas as pd

from companion.charts import PANEL, palette, panels
from companion.papers.subgroups.cells import cell_bars, resampled
from companion.theory.cells import CELLS, PAPER_RATES, biased
from companion.theory.groupings import grouping, partition_name

HEIGHT = 260
TOP = 0.59  # leaves room for the caption: a cell alone in one of two groups gets half of the rows


def partition_explorer(table: pd.DataFrame, *, aligned: Sequence[float] = PAPER_RATES) -> alt.ConcatChart:
    """KL against AUC, for the rows of `partitions(aligned)` with an `auc` column added.

    Hovering over a point, or tapping it, draws the cells after resampling on that partition.
    """
    points = table[["grouping", "kl", "auc"]].dropna().round(5)
    first = partition_name(grouping("AY").clean_groups(CELLS).tolist())
    picked = alt.selection_point(
        name="picked",
        fields=["grouping"],
        value=first if first in set(points["grouping"]) else points["grouping"].iloc[0],
        on="pointerover, pointerdown",
        nearest=True,
        toggle=False,
        clear=False,
        empty=False,
    )
    rows = alt.Chart(points)
    placed = rows.encode(
        x=alt.X("kl:Q", title="KL divergence after resampling (nats)"),
        y=alt.Y("auc:Q", title="Test AUC", scale=alt.Scale(zero=False)),
    )
    cloud = placed.mark_circle(size=12, opacity=0.35, aria=False).add_params(picked)
    ring = placed.transform_filter(picked).mark_point(
        filled=False, size=160, strokeWidth=3, color=palette.NEUTRAL
    )
    scatter = (cloud + ring).properties(width=PANEL + 60, height=HEIGHT, title="Point at a partition")

    chosen = rows.transform_filter(picked)
    cells = (
        chosen.transform_calculate(cell=f"sequence({len(CELLS)})")
        .transform_flatten(["cell"])
        .transform_calculate(
            group=f"toNumber(slice(datum.grouping, -{len(CELLS)})[datum.cell])",
            before=f"{biased(aligned).tolist()}[datum.cell]",
        )
    )
    caption = (
        chosen.transform_calculate(
            text="[datum.grouping, 'KL = ' + format(datum.kl, '.3f') + ', AUC = ' + format(datum.auc, '.3f')]"
        )
        .mark_text(align="left", baseline="top", x=6, y=0, fontSize=13, fontWeight="bold")
        .encode(text="text:N")
    )
    detail = cell_bars(resampled(cells), "balanced", TOP, groups=True).properties(height=HEIGHT) + caption
    return panels(scatter, detail.properties(title="Its groups, after resampling"), columns=2)
