"""Self-contained HTML pages: no script, no request, and no row of the user's table."""

from importlib.metadata import version

import altair as alt
import pandas as pd
import vl_convert
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from companion.advice import charts, views
from companion.advice.advise import wording
from companion.advice.advise.ranking import Advice
from companion.advice.audit.gaps import EVERYONE
from companion.charts import palette

CHARTED_GROUPINGS = 12
CHARTED_CELLS = 16
CHARTED_GAPS = 2


def svg(chart: alt.TopLevelMixin) -> Markup:
    """A chart as inline SVG, in which the renderer has escaped all text."""
    return Markup(vl_convert.vegalite_to_svg(chart.properties(background="transparent").to_dict()))


_TEMPLATES = Environment(
    loader=PackageLoader("companion.advice"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_TEMPLATES.filters["svg"] = svg


def render(template: str, **values: object) -> str:
    """Fill a template that extends `page.html`. It needs `source` and `notes`, and may use `chart | svg`."""
    return _TEMPLATES.get_template(template).render(
        version=version("subgroups-companion"), accent=palette.OURS, **values
    )


def advice_page(advice: Advice, *, source: str) -> str:
    """The page for the result of `rank`. `source` names the data."""
    summary, top = advice.summary(), advice.groupings.head(CHARTED_GROUPINGS)
    cells = wording.cells(advice, advice.candidates[0])
    furthest = (cells["target_rows"] - cells["rows"]).abs().nlargest(CHARTED_CELLS).index.sort_values()
    return render(
        "advice.html",
        source=source,
        **summary,
        gains=charts.gains(top),
        first=top["grouping"].iloc[0],
        cells=charts.cell_sizes(cells.loc[furthest]),
        hidden_cells=len(cells) - len(furthest),
        top=views.ranking_view(top),
        rest=views.ranking_view(advice.groupings.iloc[len(top) :]),
    )


def audit_page(result: pd.DataFrame, *, source: str) -> str:
    """The page for the result of `audit`."""
    gaps = views.clear_gaps(result)
    # Chart the gaps that stand furthest outside their own uncertainty, a few for each attribute.
    clarity = gaps["estimate"].abs() / (gaps["high"] - gaps["low"])
    ordered = gaps.loc[clarity.sort_values(ascending=False).index].drop_duplicates("gap")
    clearest = ordered.groupby("attribute").head(CHARTED_GAPS)["gap"]
    metrics = result[result["metric"].isin(views.HEADLINE_METRICS) & (result["attribute"] != EVERYONE)]
    metrics = metrics.assign(metric=metrics["metric"].map(views.METRIC_NAMES))
    return render(
        "audit.html",
        source=source,
        notes=result.attrs["notes"],
        rows=result["n"].iloc[0],
        no_gaps=views.NO_GAPS,
        gap_count=gaps["gap"].nunique(),
        gap_charts=[
            (views.comparison(rows.iloc[0]), rows["measure"].iloc[0], charts.balanced_gap(rows))
            for rows in (gaps[gaps["gap"] == gap] for gap in clearest)
        ],
        gaps=views.gap_view(gaps),
        group_charts=[
            (name, charts.group_metrics(rows)) for name, rows in metrics.groupby("attribute", sort=False)
        ],
        groups=views.group_view(result),
        more=views.group_view(
            result, tuple(m for m in views.METRIC_NAMES if m not in views.HEADLINE_METRICS)
        ),
        accuracies=views.accuracy_view(result),
    )
