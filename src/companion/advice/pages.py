"""Self-contained HTML pages: no request, and no row of the user's table. They can be read without scripts."""

import re
from base64 import b64encode
from hashlib import sha256
from importlib.metadata import version

import altair as alt
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from companion.charts import markup, palette
from companion.charts.export import picture


def drawn(chart: alt.TopLevelMixin, description: str) -> str:
    """A chart that the page fits and saves, over a still one in which the renderer has escaped all text."""
    spec = chart.to_dict() | {"description": description}
    return markup.chart_html(spec, picture(spec | {"background": "transparent"}, "svg").decode())


def options(text: str) -> Markup:
    """Text in which no line breaks inside the name of an option."""
    return Markup(re.sub(r"(?<!\S)--[a-z-]+", r"<code>\g<0></code>", escape(text)))


_TEMPLATES = Environment(
    loader=PackageLoader("companion.advice"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_TEMPLATES.filters |= {"drawn": drawn, "options": options, "latex_link": markup.latex_link}
_TEMPLATES.tests["estimate"] = re.compile(r"[-+\d.]+ \([-+\d.]+ to [-+\d.]+\)").fullmatch


def render(template: str, **values: object) -> str:
    """Fill a template that extends `page.html`, which needs `source` and `notes`."""
    assets = markup.inline_assets()
    # The page may run these scripts, and no other.
    scripts = re.findall(r"<script>(.*?)</script>", assets, re.DOTALL)
    hashes = [b64encode(sha256(script.encode()).digest()).decode() for script in scripts]
    colours = {"accent": palette.OURS, "harm": palette.FAILS}
    return _TEMPLATES.get_template(template).render(
        version=version("subgroups-companion"), assets=Markup(assets), hashes=hashes, **colours, **values
    )
