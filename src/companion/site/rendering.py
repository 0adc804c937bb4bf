"""From executed notebooks to HTML: stage the sources in a scratch folder, and run Jupyter Book there."""

import io
import json
import re
import shutil
from base64 import b64decode
from contextlib import redirect_stderr
from copy import deepcopy
from hashlib import sha256
from html import escape
from pathlib import Path
from typing import Any

import nbformat
import yaml
from nbformat import NotebookNode

from companion.site import sources
from companion.site.execution import BuildError
from companion.site.page import CHART_MIME

SOLUTION = {"code_prompt_show": "Solution", "code_prompt_hide": "Hide the solution"}


def stage(folder: Path, contents: dict[str, Any]) -> None:
    """Lay out everything but the pages."""
    skipped = shutil.ignore_patterns("*.md", "*.ipynb", "recorded", ".*")
    shutil.copytree(sources.root() / "book", folder / "book", ignore=skipped, copy_function=shutil.copyfile)
    (folder / "book").chmod(0o755)  # an installed book may be read-only
    (folder / "pictures" / "_charts").mkdir(parents=True)
    (folder / "_toc.yml").write_text(yaml.safe_dump(contents), encoding="utf-8")


def stage_chapter(folder: Path, chapter: sources.Chapter, filled: NotebookNode) -> None:
    """Write a filled-in notebook as the page's source, with its charts as HTML."""
    notebook = deepcopy(filled)
    tabulated = any("parameter-table" in sources.tags(cell) for cell in notebook.cells)
    for cell in notebook.cells:
        if "parameters" in sources.tags(cell) and tabulated:
            cell.metadata.tags = ["remove-cell"]
        if "solution" in sources.tags(cell):
            cell.metadata.mystnb = SOLUTION
        for output in cell.get("outputs", []):
            if CHART_MIME in output.get("data", {}):
                output.data = {"text/html": _chart(output.data, folder / "pictures" / "_charts")}
    nbformat.write(notebook, folder / "book" / f"{chapter.name}.ipynb")


def _chart(bundle: dict[str, Any], pictures: Path) -> str:
    # The picture is a file of its own, which a browser that draws the chart never loads.
    picture = b64decode(bundle["image/png"])
    name = f"{sha256(picture).hexdigest()[:16]}.png"
    (pictures / name).write_bytes(picture)
    spec = json.dumps(bundle[CHART_MIME], separators=(",", ":")).replace("<", "\\u003c")
    alt = escape(bundle[CHART_MIME]["description"])
    return (
        f'<div class="vl-chart mathjax_ignore" role="figure" aria-label="{alt}">'
        f'<script type="application/json">{spec}</script>'
        f'<noscript><img alt="{alt}" src="../_charts/{name}"></noscript></div>'
    )


def render(folder: Path, *, alone: bool = False) -> Path:
    """Build a staged book and return its HTML folder. Any warning is an error.

    A page built `alone` may refer to pages that are not there.
    """
    from jupyter_book.sphinx import build_sphinx

    options: dict[str, Any] = {
        "external_toc_path": (folder / "_toc.yml").as_posix(),
        "latex_individualpages": False,
        "html_extra_path": [str(folder / "pictures")],
        "nitpicky": not alone,
        "companion_staged": True,
    }
    if alone:
        options["suppress_warnings"] = ["ref", "myst.xref_missing", "myst.domains"]
    with redirect_stderr(io.StringIO()) as warnings:
        failed = build_sphinx(
            folder,
            folder / "_build" / "html",
            noconfig=True,
            path_config=sources.root() / "_config.yml",
            confoverrides=options,
            force_all=True,
            quiet=True,
            warningiserror=True,
            keep_going=True,
        )
    if failed:
        report = re.sub(r"\x1b\[[\d;]*m", "", warnings.getvalue()).replace(str(folder), "").strip()
        raise BuildError(f"The pages did not build:\n{report}")
    return folder / "_build" / "html"
