"""Thousands of partitions at once: divergence against AUC, with the paper's groupings picked out."""

import altair as alt
import pandas as pd

from companion.charts import PANEL, WIDTH, palette, panels
from companion.datasets.catalogue import dataset
from companion.theory.cells import CELLS
from companion.theory.groupings import grouping, partition_name

NAMED = {partition_name(grouping(name).clean_groups(CELLS).tolist()): name for name in ("S", "AY", "YSA")}
_BINS = 45


def _snapped(values: pd.Series) -> pd.Series:
    step = (values.max() - values.min()) / _BINS or 1
    return ((values / step).round() * step).round(4)


def clouds(table: pd.DataFrame) -> alt.ConcatChart:
    """A panel for each `dataset`, from rows of `grouping`, `kl` and `auc`. Crowded places are darker."""
    x = alt.X(
        "kl:Q",
        title="KL divergence (nats)",
        axis=alt.Axis(tickCount=4),
        scale=alt.Scale(padding=8, nice=False),
    )
    y = alt.Y("auc:Q", title="Test AUC", axis=alt.Axis(tickCount=5), scale=alt.Scale(zero=False, padding=16))
    width = PANEL - 50 if table["dataset"].nunique() > 1 else WIDTH - 100
    charts = []
    for name, rows in table.groupby("dataset", sort=False):
        counts = rows[["kl", "auc"]].apply(_snapped).value_counts().reset_index()
        shade = alt.Opacity("count:Q", legend=None, scale=alt.Scale(type="log", range=[0.25, 1]))
        cloud = alt.Chart(counts).mark_circle(size=18, aria=False).encode(x, y, shade)
        named = rows[["kl", "auc"]].assign(name=rows["grouping"].map(NAMED)).dropna()
        picked = alt.Chart(named).encode(x, y)
        rings = picked.mark_point(filled=False, size=90, strokeWidth=2.5, color=palette.NEUTRAL)
        words = picked.mark_text(
            align="left", dx=5, dy=alt.ExprRef("datum.name == 'AY' ? 13 : -11"), fontWeight="bold"
        ).encode(text="name:N")
        charts.append(
            (cloud + rings + words).properties(title=dataset(str(name)).title, width=width, height=220)
        )
    return panels(*charts)
