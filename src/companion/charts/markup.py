"""Charts and tables as HTML, with the scripts and styles by which a page draws, fits and saves them."""

import json
import re
from base64 import b64encode
from html import escape
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import vl_convert

from companion.charts.export import VEGA_LITE, is_labelled, tabular
from companion.files import atomic
from companion.folders import cache_folder

STATIC = Path(__file__).with_name("static")
#: A page with charts loads these in this order, after the Vega bundle.
CHART_SCRIPTS = ("fitting.js", "pointing.js", "pdf.js", "charts.js")


def chart_html(spec: dict, still: str) -> str:
    """A chart that the page draws. Its `description` is the alt text; the HTML `still` needs no script."""
    data = json.dumps(spec, separators=(",", ":")).replace("<", "\\u003c")
    return (
        f'<div class="vl-chart mathjax_ignore" role="figure" aria-label="{escape(spec["description"])}">'
        f'<script type="application/json">{data}</script><noscript>{still}</noscript></div>'
    )


def table_html(cells: pd.DataFrame) -> str:
    """The whole of a table of text, which stays text."""
    with pd.option_context("display.max_colwidth", None):
        table = cells.to_html(index=is_labelled(cells), border=0)
    return f'<div class="book-table scrolls mathjax_ignore">{table}</div>'


def latex_link(cells: pd.DataFrame) -> str:
    """A link that saves a table of text as LaTeX. It needs no script."""
    address = f"data:application/x-tex;base64,{b64encode(tabular(cells).encode()).decode()}"
    return f'<div class="save-as">Save as <a download="table.tex" href="{address}">LaTeX</a></div>'


def vega_bundle() -> Path:
    """Vega, Vega-Lite and Vega-Embed in one script, from the installed packages."""
    cached = cache_folder() / f"vega-{version('altair')}-{version('vl-convert-python')}.js"
    if not cached.exists() or not cached.stat().st_size:
        bundle = vl_convert.javascript_bundle(vl_version=VEGA_LITE)  # type: ignore[call-arg]
        with atomic(cached) as partial:
            partial.write_text(f"(()=>{{{bundle}\n}})();", encoding="utf-8")
    return cached


def inline_script(file: Path) -> str:
    """A script as an element of a page that stands alone."""
    return "<script>" + re.sub(r"<(?=/script|!--)", r"\\x3c", file.read_text(encoding="utf-8")) + "</script>"


def inline_assets() -> str:
    """All the styles and scripts that the HTML above needs, for the head of a page that stands alone."""
    scripts = [vega_bundle(), *(STATIC / name for name in (*CHART_SCRIPTS, "scrolling.js"))]
    style = (STATIC / "charts.css").read_text(encoding="utf-8")
    return f"<style>{style}</style>" + "".join(map(inline_script, scripts))
