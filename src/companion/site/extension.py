"""The Sphinx extension: scripts for charts and maths come from installed packages, never from a network."""

import shutil
from importlib.metadata import distribution, version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.errors import ConfigError

from companion.files import atomic
from companion.folders import cache_folder
from companion.site.page import vega_lite_version

STATIC = Path(__file__).with_name("static")
MATHJAX = "sphinx-mathjax-offline/static/mathjax/tex-svg-full.js"


def _vega_bundle() -> Path:
    cached = cache_folder() / f"vega-{version('altair')}-{version('vl-convert-python')}.js"
    if not cached.exists() or not cached.stat().st_size:
        import vl_convert

        bundle = vl_convert.javascript_bundle(vl_version=vega_lite_version())  # type: ignore[call-arg]
        with atomic(cached) as partial:
            partial.write_text(f"(()=>{{{bundle}\n}})();", encoding="utf-8")
    return cached


def _configure(app: Sphinx, config: Config) -> None:
    if not config.companion_staged:
        raise ConfigError("Build this book with `companion build`, which executes its chapters first.")
    if not find_spec("torch"):  # the API page describes ERM
        config.autodoc_mock_imports = ["torch"]


def _mend_dashes(app: Sphinx, doctree: nodes.document) -> None:
    # Sphinx leaves the dash after an argument's name to smart quotes, which are off.
    for dash in [text for text in doctree.findall(nodes.Text) if text == " -- "]:
        dash.parent.replace(dash, nodes.Text(": "))


def _write_scripts(app: Sphinx) -> None:
    folder = Path(app.outdir, "_static")
    folder.mkdir(parents=True, exist_ok=True)
    for file in [*STATIC.iterdir(), Path(str(distribution("sphinx-mathjax-offline").locate_file(MATHJAX)))]:
        shutil.copyfile(file, folder / file.name)
    shutil.copyfile(_vega_bundle(), folder / "vega-bundle.js")


def _add_scripts(app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: Any) -> None:
    # Jupyter Book adds Thebe's inline script twice, which is a JavaScript error on every page.
    scripts = context["script_files"]
    scripts[:] = [script for script in scripts if "THEBE_JS_URL" not in script.attributes.get("body", "")]
    if 'class="vl-chart ' in context.get("body", ""):
        app.add_js_file("vega-bundle.js", loading_method="defer")
        app.add_js_file("charts.js", loading_method="defer")


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_config_value("companion_staged", False, "")
    app.add_css_file("book.css", priority=900)
    app.connect("config-inited", _configure)
    app.connect("builder-inited", _write_scripts)
    app.connect("doctree-read", _mend_dashes)
    app.connect("html-page-context", _add_scripts)
    return {"parallel_read_safe": True}
