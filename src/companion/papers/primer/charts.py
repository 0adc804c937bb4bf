"""Charts for the primer's experiments, and for the guide that joins the two papers."""

from collections.abc import Sequence
from textwrap import wrap

import altair as alt
import pandas as pd

from companion.charts import PANEL, palette, panels

#: What a result was measured on. Tables sort in this order.
DIAL, REAL, QUOTED = "digits on the dial", "real pairs", "paper (quoted)"
KINDS = palette.Key(
    {DIAL: palette.Look(palette.OURS), REAL: palette.Look(palette.OURS, "square")}
    | {QUOTED: palette.SOURCE[QUOTED]}
)
MODELS = palette.Key(
    {
        "frozen": palette.Look(palette.OURS),
        "fine-tuned": palette.Look(palette.OURS, "square"),
        "fine-tuned on small crops": palette.Look(palette.OURS, "triangle-up"),
        QUOTED: palette.SOURCE[QUOTED],
    }
)


def against_separability(
    table: pd.DataFrame, *, title: str, panel: str = "group", columns: int = 2
) -> alt.FacetChart:
    """The dial as a line in a band, real pairs as squares with bars, and the paper's as bare diamonds.

    `table` has the columns `pair`, `kind`, `separability`, `estimate`, `low` and `high`, and `panel`.
    """
    numbers = ["separability", "estimate", "low", "high"]
    rows = table[["pair", "kind", panel, *numbers]].dropna(subset=numbers[:2]).round(4)
    x = alt.X("separability:Q", title="Separability (AUC)", axis=alt.Axis(tickCount=5, labelFlush=False))
    base = alt.Chart().encode(x.scale(zero=False, nice=False, padding=10))

    def y(field: str) -> alt.Y:
        return alt.Y(f"{field}:Q", title=title, axis=alt.Axis(tickCount=5))

    zero = alt.Chart().transform_aggregate(count="count()").transform_calculate(zero="0")
    dial, real = (base.transform_filter(alt.datum.kind == kind) for kind in (DIAL, REAL))
    intervals = {DIAL: dial.mark_area(opacity=0.18), REAL: real.mark_rule(color=palette.OURS)}
    ranged = set(rows.dropna(subset="low")["kind"])  # Vega warns of an empty layer
    points = base.mark_point(size=45).encode(
        y("estimate"),
        alt.Color("kind:N", title=None, scale=KINDS.colours(rows["kind"])),
        alt.Shape("kind:N", title=None, scale=KINDS.shapes(rows["kind"])),
        tooltip=["pair:N", "kind:N", *(alt.Tooltip(f"{name}:Q", format=".3f") for name in numbers)],
    )
    chart = alt.layer(
        zero.mark_rule(strokeDash=list(palette.DASHED)).encode(y("zero")),
        *(marks.encode(y("low"), y2="high:Q") for kind, marks in intervals.items() if kind in ranged),
        dial.mark_line(strokeWidth=1.5).encode(y("estimate")),
        points,
        data=rows,
    )
    facet = alt.Facet(f"{panel}:N", title=None, sort=list(table[panel].unique()))
    width, height = (PANEL + 40, 240) if columns == 2 else (PANEL - 35, 170)
    faceted = chart.properties(width=width, height=height).facet(facet, columns=columns, spacing=20)
    return faceted.resolve_axis(x="independent")


def mixture_panels(table: pd.DataFrame) -> alt.ConcatChart:
    """For each `dial`, by `tint`: the share of positive labels `counted`, and as `predicted` by a formula."""
    charts: list[alt.typing.ChartType] = []
    for dial, rows in table.round(4).groupby("dial"):
        base = alt.Chart(rows, title=f"Dial at {dial:g}", width=PANEL - 35, height=150).encode(
            alt.X("tint:Q", title="Tint, from blue to yellow", axis=alt.Axis(tickCount=5))
        )
        scale = alt.Scale(domain=[table["counted"].min() - 0.03, 1.01], nice=False, zero=False)
        predicted, counted = (
            alt.Y(f"{name}:Q", title=None if charts else "Labelled positive", scale=scale).axis(
                format="%", tickCount=4
            )
            for name in ("predicted", "counted")
        )
        line = base.mark_line(color=palette.NEUTRAL).encode(predicted)
        charts.append(line + base.mark_point(size=25).encode(counted))
    return panels(*charts)


def decision_path(steps: Sequence[tuple[str, str, str]], end: str) -> alt.LayerChart:
    """A flow chart. Each step is a question, the answer that leaves the path, and where that leads."""
    box, gap, height, pitch = 160, 36, 58, 86
    boxes = [(0, len(steps) * pitch, 2 * box + gap, end, 0.2)]
    arrows: list[tuple] = []
    for index, (question, leaving, outcome) in enumerate(steps):
        top, staying = index * pitch, "no" if leaving == "yes" else "yes"
        boxes += [(0, top, box, f"{index + 1}. {question}", 0.0), (box + gap, top, box, outcome, 0.2)]
        middle, bottom = top + height / 2, top + height
        arrows.append((box, middle, box + gap - 5, middle, 90, leaving, box + gap / 2 - 2, middle - 11))
        arrows.append((box / 2, bottom, box / 2, top + pitch - 5, 180, staying, box / 2 + 20, bottom + 13))

    frames = pd.DataFrame(boxes, columns=["x", "y", "width", "text", "shade"])
    frames = frames.assign(x2=frames["x"] + frames["width"], y2=frames["y"] + height)
    lines = [
        (row.x + row.width / 2, row.y + height / 2 + 15 * (number - (len(wrapped) - 1) / 2), line)
        for row in frames.itertuples()
        for wrapped in [wrap(row.text, int(row.width / 6.4))]
        for number, line in enumerate(wrapped)
    ]
    links = alt.Chart(pd.DataFrame(arrows, columns=["x", "y", "x2", "y2", "angle", "text", "wx", "wy"]))

    def at(x: str = "x", y: str = "y") -> tuple[alt.X, alt.Y]:
        return alt.X(f"{x}:Q", scale=None), alt.Y(f"{y}:Q", scale=None)

    outlines = alt.Chart(frames).mark_rect(cornerRadius=8, stroke=palette.NEUTRAL, fill=palette.OURS)
    heads = links.mark_point(shape="triangle-up", color=palette.NEUTRAL)
    words = alt.Chart(pd.DataFrame(lines, columns=["x", "y", "text"]))
    layers = [
        outlines.encode(*at(), alt.FillOpacity("shade:Q", scale=None), x2="x2:Q", y2="y2:Q"),
        links.mark_rule(strokeWidth=1.5).encode(*at(), x2="x2:Q", y2="y2:Q"),
        heads.encode(*at("x2", "y2"), alt.Angle("angle:Q", scale=None)),
        links.mark_text(fontSize=12).encode(*at("wx", "wy"), text="text:N"),
        words.mark_text(fontSize=12).encode(*at(), text="text:N"),
    ]
    return alt.LayerChart(layer=layers).properties(
        width=2 * box + gap, height=len(steps) * pitch + height, usermeta={"fit": "scale"}
    )
