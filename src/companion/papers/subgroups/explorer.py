"""The eight cells under the reader's control. The browser does the arithmetic, so no kernel is needed."""

from collections.abc import Sequence

import altair as alt
import pandas as pd

from companion.charts import panels
from companion.papers.subgroups.cells import cell_bars, resampled
from companion.theory.cells import CELLS, PAPER_RATES, check_rates
from companion.theory.groupings import grouping

CHOICES = ("S", "A", "Y", "SY", "AS", "AY", "SC/no-SC", "YSA")
TOP = 0.295  # no cell passes a quarter of the rows under these groupings


def _slider(name: str, value: float, label: str) -> alt.Parameter:
    return alt.param(name=name, value=value, bind=alt.binding_range(min=0, max=1, step=0.01, name=label))


def _panel(rows: alt.Chart, share: str, title: str, *, groups: bool) -> alt.LayerChart:
    summary = (
        rows.transform_calculate(term=f"datum.{share} > 0 ? -log(8 * datum.{share}) / 8 : 0")
        .transform_aggregate(kl="sum(term)", least=f"min({share})")
        .transform_calculate(text="'KL = ' + (datum.least > 0 ? format(max(datum.kl, 0), '.3f') : '∞')")
        .mark_text(align="left", baseline="top", x=6, y=0, fontSize=16, fontWeight="bold")
        .encode(text="text:N")
    )
    return (cell_bars(rows, share, TOP, groups=groups) + summary).properties(title=title)


def explorer(*, aligned: Sequence[float] = PAPER_RATES) -> alt.ConcatChart:
    """The cells before and after resampling, with controls for the grouping, `aligned` and label noise."""
    table = pd.concat(
        CELLS.assign(
            cell=CELLS.index, grouping=name, group=pd.factorize(grouping(name).clean_groups(CELLS))[0]
        )
        for name in CHOICES
    )
    rate_0, rate_1 = check_rates(aligned)
    menu = alt.binding_select(
        options=list(CHOICES), name="Grouping\nGuess first: which ones move the bars at all?"
    )
    controls = (
        alt.param(name="grouping", value=CHOICES[0], bind=menu),
        _slider("rate_0", rate_0, "How often A equals Y where S is 0\nPush it to 1. Can any grouping cope?"),
        _slider(
            "rate_1", rate_1, "How often A equals Y where S is 1\nMatch the rate above. Is AY enough now?"
        ),
        _slider(
            "noise", 0, "Share of group labels redrawn at random\nHow much does AY take before it suffers?"
        ),
    )
    rows = (
        alt.Chart(table)
        .transform_filter("datum.grouping == grouping")
        .transform_calculate(rate="datum.S ? rate_1 : rate_0")
        .transform_calculate(before="(datum.A == datum.y ? datum.rate : 1 - datum.rate) / 4")
    )
    rows = resampled(rows).transform_calculate(after="(1 - noise) * datum.balanced + noise * datum.before")
    before = _panel(rows, "before", "Training data", groups=False)
    after = _panel(rows, "after", "After resampling", groups=True)
    return panels(before, after, columns=2).add_params(*controls)
