"""Self-contained HTML pages: no script, no request, and no row of the user's table."""

from importlib.metadata import version

import altair as alt
import vl_convert
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from companion.charts import palette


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
