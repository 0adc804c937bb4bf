"""What a chapter's cells call: show a chart or a table, hand numbers to the prose, check parameters."""

import ast
import json
import os
from base64 import b64encode
from html import escape
from typing import TYPE_CHECKING, Any

from IPython.display import display

if TYPE_CHECKING:
    import altair as alt
    import pandas as pd

CHART_MIME = "application/vnd.vegalite.v5+json"  # the newest that every JupyterLab 4 draws
VALUES_MIME = "text/x-companion-values"
#: Scales the static picture of a chart, for sharp text at a small size in bytes.
PICTURE_SCALE = 1.5


def vega_lite_version() -> str:
    from altair import VEGALITE_VERSION

    return VEGALITE_VERSION.rpartition(".")[0]


def show(chart: "alt.typing.ChartType", *, alt: str, source: str) -> None:
    """Show an Altair chart, with a static picture for viewers that run no scripts.

    `alt` says what the chart shows, to a reader who cannot see it. `source` is the caption, and says
    where the numbers come from: computed here, trained in this build, recorded, or quoted.
    """
    import vl_convert

    import companion.charts  # noqa: F401  (turns the theme on)

    if not alt.strip():
        raise ValueError("A chart needs alt text.")
    spec = chart.to_dict() | {"description": alt}
    picture = vl_convert.vegalite_to_png(
        spec, vl_version=vega_lite_version(), scale=PICTURE_SCALE, allowed_base_urls=[]
    )
    bundle = {CHART_MIME: spec, "image/png": b64encode(picture).decode(), "text/plain": alt}
    display(bundle, metadata={"image/png": {"alt": alt}}, raw=True)
    display({"text/html": _caption(source), "text/plain": source}, raw=True)


def show_table(frame: "pd.DataFrame", *, source: str, digits: int = 3) -> None:
    """Show the whole of a table, with its text as text. The index is shown if it is more than row numbers."""
    import pandas as pd

    labelled = any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index)
    with pd.option_context("display.max_colwidth", None):
        table = frame.to_html(index=labelled, float_format=f"{{:.{digits}f}}".format, na_rep="–", border=0)
    markup = f'<div class="book-table mathjax_ignore" tabindex="0">{table}</div>'
    text = frame.round(digits).to_string(index=labelled)
    display({"text/html": markup + _caption(source), "text/plain": f"{text}\n{source}"}, raw=True)


def values(**named: Any) -> None:
    """Hand numbers and words to the prose, which takes them as ``{glue:text}`name:.3f```."""
    plain = {name: value.tolist() if hasattr(value, "tolist") else value for name, value in named.items()}
    listing = "\n".join(f"{name} = {value!r}" for name, value in plain.items())
    display({VALUES_MIME: json.dumps(plain), "text/plain": listing}, raw=True)


def check_parameters(chapter: str, namespace: dict[str, Any]) -> None:
    """Check a chapter's parameters, as plain papermill or an edit by hand left them in `namespace`."""
    if os.environ.get("COMPANION_EXECUTING"):
        return  # `companion run` and `build` checked them before the kernel started
    from companion.site import parameters, sources

    declared = sources.chapter(chapter)
    for cell in namespace.get("In", []):
        if cell.startswith("# Parameters\n"):  # the cell that papermill injects
            assigned = (node.targets[0] for node in ast.parse(cell).body if isinstance(node, ast.Assign))
            parameters.check_names(map(ast.unparse, assigned), declared.parameters)
    namespace.update(declared.settings(namespace))


def _caption(source: str) -> str:
    if not source.strip():
        raise ValueError("A chart or table needs a source: computed here, trained, recorded or quoted.")
    return f'<p class="source mathjax_ignore"><small>{escape(source)}</small></p>'
