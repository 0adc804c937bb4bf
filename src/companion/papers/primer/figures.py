"""The figures of the primer's chapters, and of the guide that joins the two papers."""

from collections.abc import Sequence
from textwrap import wrap

import altair as alt
import numpy as np
import pandas as pd

from companion.charts import PANEL, palette, panels
from companion.papers.primer.theory import AWARE, BLIND

_LOOKS = palette.GROUP.named({"Group 0": "looks like Group 0", "Group 1": "looks like Group 1"})
_FAIRNESS = palette.Key(
    {"fair": palette.Look(palette.OURS), "not fair": palette.Look(palette.NEUTRAL, "cross")}
)
_OUTCOMES = palette.Key(
    {
        "both": palette.Look(palette.HOLDS),
        "effective only": palette.Look(palette.NEUTRAL),
        "harmless only": palette.Look(palette.OURS),
        "neither": palette.Look(palette.FAILS),
    }
)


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


def posterior_panels(models: dict[str, pd.DataFrame]) -> alt.ConcatChart:
    """P(Y = 1 | X_Z, X_A) in each titled binary model: what a perfect learner would take from it."""
    charts = []
    for title, model in models.items():
        sums = model.assign(positive=model["p"] * model["Y"]).groupby(["X_Z", "X_A"], as_index=False).sum()
        table = pd.DataFrame(
            {
                "sign": np.where(sums["X_Z"], "sign of disease", "no sign"),
                "look": np.array(list(_LOOKS))[sums["X_A"]],
                "chance": sums["positive"] / sums["p"],
            }
        )
        bars = alt.Chart(table).encode(
            x=alt.X("sign:N", title=None, axis=alt.Axis(labelAngle=0)),
            xOffset=alt.XOffset("look:N").scale(domain=list(_LOOKS)),
            y=alt.Y("chance:Q", title="Labelled positive").scale(domain=[0, 1]).axis(format="%", tickCount=3),
        )
        layers = bars.mark_bar().encode(color=alt.Color("look:N", title=None, scale=_LOOKS.colours()))
        layers += bars.mark_text(dy=-7).encode(text=alt.Text("chance:Q", format=".0%"))
        charts.append(layers.properties(title=title, width=PANEL, height=130))
    return panels(*charts, columns=2)


def lunch_plane(table: pd.DataFrame) -> alt.LayerChart:
    """Each of `classifiers()` by its accuracy in the two worlds, and where a fair lunch would lie."""
    names = {BLIND: "blind", AWARE: "aware"}
    scale = alt.Scale(domain=[0, 1])
    x = alt.X("underdiagnosed:Q", title="Accuracy if Group 1 is underdiagnosed", scale=scale).axis(format="%")
    y = alt.Y("healthier:Q", title="Accuracy if Group 1 is healthier", scale=scale).axis(format="%")
    points = alt.Chart(table.assign(name=table["classifier"].map(names).fillna(""))).encode(x, y)
    named = points.transform_filter(alt.datum.name != "")
    best = alt.Chart(table[["underdiagnosed", "healthier"]].max().to_frame().T)
    return alt.LayerChart(
        layer=[
            best.mark_rule(strokeDash=palette.DASHED).encode(x),
            best.mark_rule(strokeDash=palette.DASHED).encode(y),
            points.mark_point(color=palette.NEUTRAL).encode(
                tooltip=[alt.Tooltip("classifier:N", title="Classifier")]
            ),
            named.mark_point(size=130),
            named.mark_text(align="right", dx=-9, dy=10, fontSize=13, fontWeight="bold").encode(
                text="name:N"
            ),
            best.mark_point(filled=False, size=300, color=palette.NEUTRAL).encode(x, y),
            best.mark_text(dy=-18, fontSize=13, text="best in both").encode(x, y),
        ],
        width=380,
        height=320,
    )


def representation_panels(tables: dict[str, pd.DataFrame]) -> alt.ConcatChart:
    """Each titled table of `representations()`: what each one leaks, against what it loses."""
    every = pd.concat(tables.values())
    leak_scale = alt.Scale(domain=[0, every["leak"].max()], type="sqrt")
    lost_scale = alt.Scale(domain=[0, every["lost"].max()], type="sqrt")
    corner = alt.Chart(pd.DataFrame({"leak": [0], "lost": [0]}))
    goal = corner.mark_point(filled=False, size=380, color=palette.NEUTRAL).encode(x="leak:Q", y="lost:Q")
    charts = []
    for title, table in tables.items():
        points = alt.Chart(table.assign(kind=np.where(table["fair"], *_FAIRNESS))).mark_point()
        points = points.encode(
            x=alt.X("leak:Q", title="Group information leaked (nats)", scale=leak_scale).axis(
                values=[0, 0.01, 0.1, 0.3, 0.6], format=".2~f", offset=14
            ),
            y=alt.Y("lost:Q", title="Label information lost (nats)", scale=lost_scale).axis(
                values=[0, 0.01, 0.05, 0.1, 0.2, 0.4], format=".2~f", offset=14
            ),
            color=alt.Color("kind:N", title=None, scale=_FAIRNESS.colours()),
            shape=alt.Shape("kind:N", title=None, scale=_FAIRNESS.shapes()),
            tooltip=[
                alt.Tooltip("representation:N", title="Representation"),
                alt.Tooltip("leak:Q", title="Leaked (nats)", format=".4f"),
                alt.Tooltip("lost:Q", title="Lost (nats)", format=".4f"),
            ],
        )
        charts.append((points + goal).properties(title=title, width=PANEL, height=PANEL - 30))
    return panels(*charts, columns=2)


def pairing_grid(table: pd.DataFrame) -> alt.LayerChart:
    """What a fair representation can be at best, for each row of `pairings()`."""
    outcome = np.select(
        [table["both"], table["effective"], table["harmless"]], list(_OUTCOMES)[:3], "neither"
    )
    grid = alt.Chart(table.assign(outcome=outcome)).encode(
        x=alt.X("train:N", title="Training data", sort=None).axis(
            orient="top", labelAngle=0, labelFontSize=11
        ),
        y=alt.Y("test:N", title="Test data", sort=None).axis(labelFontSize=11),
    )
    colour = alt.Color("outcome:N", scale=_OUTCOMES.colours(), legend=None)
    strength = alt.when(alt.datum.both).then(alt.value(0.6)).otherwise(alt.value(0.2))
    tiles = grid.mark_rect(cornerRadius=4).encode(color=colour, opacity=strength)
    words = grid.transform_calculate(words="split(datum.outcome, ' ')").mark_text(fontSize=12, dy=-3)
    layers = (tiles + words.encode(text="words:N")).properties(width=300, height=200)
    return layers.configure_scale(rectBandPaddingInner=0.06)
