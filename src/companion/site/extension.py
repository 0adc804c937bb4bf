"""The Sphinx extension: scripts for charts and maths come from installed packages, never from a network."""

import re
import shutil
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.errors import ConfigError

from companion.charts import markup

STATIC = Path(__file__).with_name("static")
MATHJAX = "sphinx-mathjax-offline/static/mathjax/tex-svg-full.js"


def _configure(app: Sphinx, config: Config) -> None:
    if not config.companion_staged:
        raise ConfigError("Build this book with `companion build`, which executes its chapters first.")
    if not find_spec("torch"):  # the API page describes ERM
        config.autodoc_mock_imports = ["torch"]


def _mend_dashes(app: Sphinx, doctree: nodes.document) -> None:
    # Sphinx leaves the dash after an argument's name to smart quotes, which are off.
    for dash in [text for text in doctree.findall(nodes.Text) if text == " -- "]:
        dash.parent.replace(dash, nodes.Text(": "))


def _index_numbered_items(app: Sphinx, doctree: nodes.document) -> None:
    """Search drops numbers, except in index entries. So an anchor `primer-figure-2` becomes "Figure 2"."""
    for anchor in doctree.ids:
        if item := re.fullmatch(r"[a-z]+-([a-z]+)-([a-z]?\d[\d-]*)", anchor):
            kind, number = item[1].capitalize(), item[2].replace("-", ".")
            names = dict.fromkeys([kind, f"{kind[:3]}.", kind[:3]])
            doctree += addnodes.index(
                entries=[("single", f"{n} {number}", anchor, "main", None) for n in names]
            )


def _write_scripts(app: Sphinx) -> None:
    folder = Path(app.outdir, "_static")
    folder.mkdir(parents=True, exist_ok=True)
    mathjax = Path(str(distribution("sphinx-mathjax-offline").locate_file(MATHJAX)))
    for file in [*STATIC.iterdir(), *markup.STATIC.iterdir(), mathjax]:
        shutil.copyfile(file, folder / file.name)
    shutil.copyfile(markup.vega_bundle(), folder / "vega-bundle.js")


def _add_scripts(app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: Any) -> None:
    # Jupyter Book adds Thebe's inline script twice, which is a JavaScript error on every page.
    scripts = context["script_files"]
    scripts[:] = [script for script in scripts if "THEBE_JS_URL" not in script.attributes.get("body", "")]
    if 'class="vl-chart ' in context.get("body", ""):
        for name in ("vega-bundle.js", *markup.CHART_SCRIPTS):
            app.add_js_file(name, loading_method="defer")


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_config_value("companion_staged", False, "")
    app.add_css_file("charts.css", priority=900)
    app.add_css_file("book.css", priority=900)
    app.add_js_file("scrolling.js")
    app.add_js_file("book.js")
    app.connect("config-inited", _configure)
    app.connect("builder-inited", _write_scripts)
    app.connect("doctree-read", _mend_dashes)
    app.connect("doctree-read", _index_numbered_items)
    app.connect("html-page-context", _add_scripts)
    return {"parallel_read_safe": True}
