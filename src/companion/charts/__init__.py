"""Altair charts: a tidy table in, a chart out. Importing this package turns the book's theme on.

Charts fit a phone as follows. The page first narrows a single chart, or wraps small multiples into
fewer columns, and scales down whatever is still too wide. So:

- give a single chart a fixed width of at most `WIDTH`;
- make small multiples `PANEL` wide, with `panels(a, b, c)` or `chart.facet("field:N", columns=3)`.
  Those wrap. `a | b`, `alt.hconcat` and the `column` channel can only shrink;
- keep titles under 45 characters, or give them as a list of lines.
"""

import altair as alt

from companion.charts import palette

WIDTH = 520
PANEL = 220


@alt.theme.register("companion", enable=True)
def _theme() -> alt.theme.ThemeConfig:
    # No text colour is set here: the page chooses it, for light or dark.
    return {
        "config": {
            "font": "Helvetica, Arial, sans-serif",
            "view": {"continuousWidth": WIDTH, "continuousHeight": 260, "stroke": None},
            "mark": {"color": palette.OURS},
            "rule": {"color": palette.NEUTRAL},
            "point": {"filled": True, "size": 60, "opacity": 1},
            "axis": {
                "labelFontSize": 12,
                "titleFontSize": 12,
                "titleFontWeight": "normal",
                "titlePadding": 8,
                "gridColor": palette.NEUTRAL,
                "gridOpacity": 0.2,
                "domainColor": palette.NEUTRAL,
                "tickColor": palette.NEUTRAL,
            },
            "legend": {"orient": "top", "labelFontSize": 12, "titleFontSize": 12, "labelLimit": 0},
            "header": {"labelFontSize": 13, "labelFontWeight": "bold", "titleFontSize": 13},
            "title": {"fontSize": 14, "anchor": "start"},
        }
    }


def panels(*charts: alt.typing.ChartType, columns: int = 3) -> alt.ConcatChart:
    """`charts` as small multiples, `columns` to a row where they fit and fewer on a narrow screen."""
    return alt.concat(*charts, columns=columns, spacing=24)
