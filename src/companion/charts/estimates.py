"""Estimates with their intervals, in small multiples: by category, along an axis, and as a scatter.

Each chart takes a table with `estimate`, `low` and `high`, as `analysis.intervals.summarise` makes it.

- `title` is that of the estimates' axis.
- `series` names the column that picks colour and shape. `method`, `source` and `group` have looks in the
  palette, and `looks` gives others. None draws one series.
- `panel` names the column that makes the panels, in the table's order. None draws one chart.
- `shared` gives all panels one scale.
- If a column `source` holds both "ours" and "paper (quoted)", the quoted marks are hollow.
- `reference` draws a dashed line at a number, or at the value of the column that it names.

The table's words reach a chart as data, never as the names of fields, so they can be a user's own.
"""

from collections.abc import Sequence
from typing import Any

import altair as alt
import pandas as pd

from companion.analysis import words
from companion.charts import PANEL, WIDTH, palette

OURS, QUOTED = palette.SOURCE
_LOOKS = {"method": palette.METHOD, "source": palette.SOURCE, "group": palette.GROUP}
_NAMED = ("dataset", "method")  # these columns hold names, which a chart shows as titles
_NARROW = PANEL - 35  # three of these fit the page beside their shared axis
_HEIGHT = 200
_X_TIP = ",.3~"  # up to three decimals


def by_category(
    table: pd.DataFrame,
    category: str,
    *,
    title: str | None,
    series: str | None = "method",
    panel: str | None = "dataset",
    reference: float | str | None = None,
    order: Sequence[str] | None = None,
    looks: palette.Key | None = None,
    shared: bool = True,
    margin: float = 0,
    limits: tuple[float, float] | None = None,
    tick: str | None = None,
) -> alt.typing.ChartType:
    """A row for each value of the column `category`, in `order` or the table's.

    `margin` shades that far on either side of zero, `limits` fixes the ends of the axis, and `tick` names a
    column to mark on each row with a short upright line. The module describes the other arguments.
    """
    rows = _tidy(table, series, panel, reference, category=category, **({"tick": tick} if tick else {}))
    present = rows["category"].drop_duplicates().tolist()
    wanted = map(words.heading, order) if order and category in _NAMED else order
    names = [name for name in wanted if name in present] if wanted else present
    rows = rows[rows["category"].isin(names)]
    lanes = rows.groupby(["source", "series"]).ngroup()
    shared_rows = lanes.groupby([rows[name] for name in ("panel", "category") if name in rows]).nunique() > 1
    rows = rows.assign(lane=lanes if shared_rows.any() else 0)
    used = sorted(set(rows["lane"].tolist()))
    ruled = alt.Axis(ticks=False, domain=False, grid=True, tickBand="extent", labelLimit=0, labelPadding=6)
    where = {
        "y": alt.Y("category:N", title=None, scale=alt.Scale(domain=names, padding=0), axis=ruled),
        "yOffset": alt.YOffset("lane:O", scale=alt.Scale(type="point", padding=1.2, domain=used)),
    }
    layers = _marks(rows, series, looks, where, axis="x", title=title, tips=[_tip("category", category)])
    if tick:
        ticks = alt.Chart().mark_tick(color=palette.NEUTRAL, thickness=2, size=14, opacity=1)
        layers.insert(0, ticks.encode(x=_numeric(alt.X, "tick", title), **where))
    if margin:
        band = alt.Chart().transform_aggregate(count="count()").mark_rect(color=palette.NEUTRAL, opacity=0.2)
        band = band.transform_calculate(low=str(-margin), high=str(margin))
        layers.insert(0, band.encode(x=_numeric(alt.X, "low", title), x2="high:Q"))
    if limits:
        for layer in layers:
            layer.encoding["x"]["scale"] = alt.Scale(domain=limits)
    height = len(names) * (14 + 6 * rows["lane"].nunique())
    return _arranged(layers, rows, height=height, free=() if shared else ("x",))


def along(
    table: pd.DataFrame,
    x: str,
    *,
    x_title: str,
    title: str,
    series: str | None = "method",
    panel: str | None = "dataset",
    reference: float | str | None = None,
    looks: palette.Key | None = None,
    shared: bool = True,
    x_format: str = "",
) -> alt.typing.ChartType:
    """Estimates joined by lines over the numeric column `x`, whose axis has `x_title`.

    `x_format` is a d3 format, such as "%". The module describes the other arguments.
    """
    rows = _tidy(table, series, panel, reference, x=x)
    where = {"x": _numeric(alt.X, "x", x_title, x_format)}
    dotted, solid = alt.value(list(palette.DOTTED)), alt.value(list(palette.SOLID))
    dashes = alt.when(alt.datum.source == QUOTED).then(dotted).otherwise(solid)
    line = _placed(rows, series, looks, where).mark_line(strokeWidth=1.5)
    line = line.encode(y="estimate:Q", detail="source:N", strokeDash=dashes)
    tips = [alt.Tooltip("x:Q", title=x_title, format=_X_TIP + ("%" if "%" in x_format else "f"))]
    layers = [line, *_marks(rows, series, looks, where, axis="y", title=title, tips=tips)]
    return _arranged(layers, rows, height=_HEIGHT, free=() if shared else ("y",))


def scatter(
    table: pd.DataFrame,
    x: str,
    *,
    x_title: str,
    title: str,
    series: str | None = "method",
    panel: str | None = "dataset",
    reference: float | str | None = None,
    looks: palette.Key | None = None,
    shared: bool = True,
    label: str | None = None,
    fit: bool = False,
) -> alt.typing.ChartType:
    """Estimates against the numeric column `x`, whose axis has `x_title`.

    The column `label` names each point, and `fit` adds straight lines. The module describes the rest.
    """
    rows = _tidy(table, series, panel, reference, x=x, **({"category": label} if label else {}))
    where = {"x": _numeric(alt.X, "x", x_title)}
    tips = [
        *([_tip("category", label)] if label else []),
        alt.Tooltip("x:Q", title=x_title, format=f"{_X_TIP}f"),
    ]
    layers = _marks(rows, series, looks, where, axis="y", title=title, tips=tips)
    if fit:
        line = _placed(rows, series, looks, where).mark_line(strokeWidth=1)
        fitted = line.transform_regression("x", "estimate", groupby=["series", "source"])
        layers.insert(0, fitted.encode(y="estimate:Q", detail="source:N"))
    return _arranged(layers, rows, height=_HEIGHT, free=() if shared else ("y",))


def _tidy(
    table: pd.DataFrame, series: str | None, panel: str | None, reference: float | str | None, **columns: str
) -> pd.DataFrame:
    """Only what is drawn, under fixed names."""
    table = table.dropna(subset="estimate").reset_index(drop=True)
    rows = table.reindex(columns=["estimate", "low", "high"]).astype(float)
    rows["stated"] = words.stated(rows, None)
    rows["source"] = table.get("source", OURS)
    rows["series"] = _column(table, series) if series else ""
    if reference is not None:
        rows["reference"] = table[reference] if isinstance(reference, str) else reference
    if panel:
        titles = _column(table, panel)
        ours = rows["source"] != QUOTED
        absent = ours.any() & ~ours.groupby(titles).transform("any")
        rows["panel"] = titles.mask(absent, titles + "\n(not run here)")
    return rows.assign(**{name: _column(table, column) for name, column in columns.items()}).round(6)


def _column(table: pd.DataFrame, name: str) -> pd.Series:
    return table[name].map(words.heading) if name in _NAMED else table[name]


def _tip(field: str, column: str) -> alt.Tooltip:
    title = "Data set" if column == "dataset" else column[:1].upper() + column[1:].replace("_", " ")
    return alt.Tooltip(f"{field}:N", title=title)


def _numeric(channel: Any, field: str, title: str | None, form: str = "") -> Any:
    axis = alt.Axis(tickCount=4, labelFlush=False, format=form or alt.Undefined)
    return channel(f"{field}:Q", title=title, axis=axis, scale=alt.Scale(zero=False, nice=False, padding=10))


def _key(series: str, looks: palette.Key | None) -> palette.Key:
    key = looks or _LOOKS.get(series, palette.Key())
    return key.named({name: words.heading(name) for name in key}) if series in _NAMED else key


def _placed(rows: pd.DataFrame, series: str | None, looks: palette.Key | None, where: dict) -> alt.Chart:
    """A layer in its series' colour, with the channels `where`, and no mark yet."""
    if not series:
        return alt.Chart().encode(**where, color=alt.value(palette.OURS))
    colours = _key(series, looks).colours(rows["series"])
    return alt.Chart().encode(**where, color=alt.Color("series:N", title=None, scale=colours))


def _marks(
    rows: pd.DataFrame,
    series: str | None,
    looks: palette.Key | None,
    where: dict,
    *,
    axis: str,
    title: str | None,
    tips: Sequence[alt.Tooltip],
) -> list[alt.Chart]:
    """The reference line, the intervals and the points, with the estimate on `axis`. `tips` name a point."""
    channel = alt.X if axis == "x" else alt.Y
    placed = _placed(rows, series, looks, where)
    # No layer may be left without rows, or Vega warns that it has no extent.
    ends = {end: f"isValid(datum.{end}) ? datum.{end} : datum.estimate" for end in ("low", "high")}
    bars = placed.transform_calculate(**ends).mark_rule(strokeWidth=1.3)
    layers = [bars.encode(**{axis: "low:Q", f"{axis}2": "high:Q"})]
    tips = [*tips, *([_tip("series", series)] if series else [])]
    if series != "source" and (rows["source"] == QUOTED).any():
        tips.append(_tip("source", "source"))
    tips.append(alt.Tooltip("stated:N", title=title or "Estimate"))
    style: dict[str, Any] = {axis: "estimate:Q", "tooltip": tips}
    if series:
        shapes = _key(series, looks).shapes(rows["series"])
        style["shape"] = alt.Shape("series:N", title=None, scale=shapes)
    points = placed.encode(**style)
    if series != "source" and (rows["source"] == QUOTED).any():
        key = alt.Legend(symbolStrokeColor=palette.NEUTRAL, symbolStrokeWidth=1.3, symbolOpacity=1)
        inside = alt.Scale(domain=[OURS, QUOTED], range=[palette.NEUTRAL, "transparent"])
        keyed: dict[str, Any] = {
            axis: "estimate:Q",
            "fill": alt.Fill("source:N", title=None, scale=inside, legend=key),
        }
        only_a_key = alt.Chart().mark_point(size=45, opacity=0, aria=False).encode(**keyed)
        rims = points.mark_point(size=45, filled=False, strokeWidth=1.3)
        solid = alt.ExprRef(f"datum.source == '{QUOTED}' ? 0 : 1")
        layers += [only_a_key, rims, points.mark_point(size=45, fillOpacity=solid)]
    else:
        layers.append(points.mark_point(size=45))
    if "reference" in rows:
        line = alt.Chart().transform_aggregate(groupby=["reference"], count="count()")
        layers.insert(0, line.mark_rule(strokeDash=list(palette.DASHED)).encode(**{axis: "reference:Q"}))
    for layer in layers:  # Vega-Lite would otherwise join the layers' field names into one title
        layer.encoding[axis] = _numeric(channel, layer.encoding[axis].shorthand.partition(":")[0], title)
    return layers


def _arranged(
    layers: list[alt.Chart], rows: pd.DataFrame, *, height: int, free: Sequence[str]
) -> alt.typing.ChartType:
    chart = alt.layer(*layers, data=rows)
    if "panel" not in rows:
        return chart.properties(width=WIDTH - 100, height=height)
    titles = list(rows["panel"].unique())
    header = alt.Header(labelExpr="split(datum.value, '\\n')", labelPadding=6, labelBaseline="bottom")
    width = {1: WIDTH - 100, 2: PANEL + 40, 4: PANEL + 40}.get(len(titles), _NARROW - 30 * ("y" in free))
    facet = alt.Facet("panel:N", title=None, sort=titles, header=header)
    columns = 2 if len(titles) == 4 else min(len(titles), 3)
    panels = chart.properties(width=width, height=height).facet(facet, columns=columns, spacing=20)
    apart: dict[str, Any] = dict.fromkeys(free, "independent")
    return panels.resolve_scale(**apart).resolve_axis(x="independent")
