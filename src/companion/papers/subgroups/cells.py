"""The book's recurring picture: the eight cells, as bars against the unbiased test distribution."""

from collections.abc import Sequence

import altair as alt
import numpy as np
import pandas as pd

from companion.charts import PANEL, palette, panels
from companion.theory.cells import CELLS, PAPER_RATES, biased, unbiased
from companion.theory.divergence import divergence, reweight
from companion.theory.groupings import grouping

HEIGHT = 170
HEADROOM = 1.1


def cell_bars(rows: alt.Chart, share: str, top: float, *, groups: bool = False) -> alt.LayerChart:
    """Draw rows that have a `cell` number, the field `share` and, if `groups`, a `group` number."""
    names = [f"Y={cell.y} S={cell.S} A={cell.A}" for cell in CELLS.itertuples()]
    kinds = ["bias-aligned" if cell.y == cell.A else "bias-conflicting" for cell in CELLS.itertuples()]
    labels = alt.Axis(labelAngle=0, labelExpr="split(datum.label, ' ')", labelFontSize=11, ticks=False)
    y_scale = alt.Scale(domain=[0, top], nice=False)
    cells = rows.transform_calculate(name=f"{names}[datum.cell]", kind=f"{kinds}[datum.cell]").encode(
        x=alt.X("name:N", title=None, axis=labels),
        y=alt.Y(f"{share}:Q", title="Share of rows", scale=y_scale, axis=alt.Axis(format="%", tickCount=4)),
    )
    bars = cells.mark_bar().encode(
        color=alt.Color("kind:N", title=None, scale=palette.ALIGNMENT.colours()),
        tooltip=[alt.Tooltip("name:N", title="Cell"), alt.Tooltip(f"{share}:Q", title="Share", format=".2%")],
    )
    target = (
        alt.Chart(pd.DataFrame({"line": ["test set"], "target": unbiased()[:1]}))
        .mark_rule(strokeWidth=1.5)
        .encode(
            y="target:Q", strokeDash=alt.StrokeDash("line:N", title=None).scale(range=[list(palette.DASHED)])
        )
    )
    layers = [bars, target]
    if groups:
        marks = cells.transform_calculate(mark="'g' + (datum.group + 1)")
        layers.append(marks.mark_text(dy=52, fontWeight="bold").encode(y=alt.datum(0), text="mark:N"))
    return alt.LayerChart(layer=layers, width=PANEL, height=HEIGHT)


def resampled(rows: alt.Chart) -> alt.Chart:
    """In the browser, turn each cell's share `before` into its share `balanced` under equal group weights."""
    return (
        rows.transform_joinaggregate(size="sum(before)", groupby=["group"])
        .transform_calculate(within="datum.before > 0 ? datum.before / datum.size : 0")
        .transform_joinaggregate(filled="sum(within)")
        .transform_calculate(balanced="datum.within / datum.filled")
    )


def cell_panels(
    distributions: dict[str, np.ndarray], *, groups: dict[str, np.ndarray] | None = None
) -> alt.ConcatChart:
    """One panel for each titled distribution, with its KL. `groups` gives, by title, each cell's group."""
    top = HEADROOM * max(float(shares.max()) for shares in [*distributions.values(), unbiased()])
    charts = []
    for title, shares in distributions.items():
        table = pd.DataFrame({"cell": CELLS.index, "share": shares, "group": (groups or {}).get(title, 0)})
        kl = f"{divergence(shares, unbiased()):.3f}".replace("inf", "∞")
        chart = cell_bars(alt.Chart(table), "share", top, groups=title in (groups or {}))
        charts.append(chart.properties(title=alt.Title(title, subtitle=f"KL = {kl}")))
    return panels(*charts, columns=2)


def before_and_after(*names: str, aligned: Sequence[float] = PAPER_RATES) -> alt.ConcatChart:
    """The training cells, and the same after resampling on each named grouping.

    The mark under a cell, such as g1, is its group before any noise or random cut.
    """
    training = biased(aligned)
    rules = {f"Resampled on {name}": grouping(name) for name in names}
    after = {title: reweight(training, rule.membership(training)) for title, rule in rules.items()}
    groups = {title: pd.factorize(rule.clean_groups(CELLS))[0] for title, rule in rules.items()}
    return cell_panels({"Training data": training, **after}, groups=groups)
