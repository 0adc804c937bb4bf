"""From executed notebooks to HTML, by Jupyter Book in a scratch folder: the site, or one page in one file."""

import io
import json
import mimetypes
import re
import shutil
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from contextlib import redirect_stderr
from copy import deepcopy
from functools import partial
from hashlib import sha256
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
import yaml
from bs4 import BeautifulSoup
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from companion.charts.markup import CHART_SCRIPTS, chart_html, inline_script
from companion.datasets.catalogue import DATASETS
from companion.site import BuildError, sources
from companion.site.page import CHART_MIME
from companion.site.prose import name_pages, portable
from companion.studies.provenance import title_under

_SOLUTION = {"code_prompt_show": "Solution", "code_prompt_hide": "Hide the solution"}
_DOWNLOAD = (
    '<p class="notebook-download"><a href="../_sources/book/{name}.ipynb" download>'
    "Download this chapter as a notebook</a> to run in JupyterLab.</p>"
)
_CAPTION = re.compile(r'<p class="source .*?</p>', re.DOTALL)
_REFERENCES = "## References\n\n```{bibliography}\n```"
_NEEDED_SCRIPTS = ("vega-bundle.js", *CHART_SCRIPTS, "scrolling.js", "book.js", "tex-svg-full.js")
_PAGE = """<!DOCTYPE html>
<html lang="en" data-theme="light"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1"><title>{title}</title>
<script>
if (matchMedia("(prefers-color-scheme: dark)").matches) document.documentElement.dataset.theme = "dark";
</script>{styles}</head><body><main class="bd-content standalone">{article}</main>{scripts}</body></html>
"""


def _stage(folder: Path, contents: dict[str, Any]) -> None:
    """Lay out everything but the pages."""
    skipped = shutil.ignore_patterns("*.md", "*.ipynb", "recorded", ".*")
    shutil.copytree(sources.root() / "book", folder / "book", ignore=skipped, copy_function=shutil.copyfile)
    (folder / "book").chmod(0o755)  # an installed book may be read-only
    (folder / "pictures" / "_charts").mkdir(parents=True)
    (folder / "_toc.yml").write_text(yaml.safe_dump(contents), encoding="utf-8")


def _stage_chapter(file: Path, filled: NotebookNode, relink: Callable[[str], str], ending: str) -> None:
    """Write a filled-in notebook as a page's source, with its charts as HTML and Markdown for an `ending`."""
    notebook = deepcopy(filled)
    tabulated = any("parameter-table" in sources.tags(cell) for cell in notebook.cells)
    describes_testbeds = "testbeds" in sources.listed_pages() and file.stem != "testbeds"
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = relink(cell.source)
        if "parameters" in sources.tags(cell) and tabulated:
            cell.metadata.tags = ["remove-cell"]
        if "solution" in sources.tags(cell):
            cell.metadata.mystnb = _SOLUTION
        for output in cell.get("outputs", []):
            if CHART_MIME in output.get("data", {}):
                output.data = {"text/html": _chart(output.data, file.parents[1] / "pictures" / "_charts")}
            elif "text/html" in output.get("data", {}) and describes_testbeds:
                output.data["text/html"] = _CAPTION.sub(_with_links, output.data["text/html"])
    notebook.cells.append(new_markdown_cell(ending))
    nbformat.write(notebook, file)


def _with_links(caption: re.Match[str]) -> str:
    """A caption's HTML, with each data set that it names linked to its entry on the page of testbeds."""
    names = {
        escape(title_under(name, design)): name.replace("_", "-")
        for name in DATASETS
        for design in ("shortcut", "disease")
    }
    titles = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    link = '<a href="testbeds.html#testbed-{}">{}</a>'
    return re.sub(rf"\b(?:{titles})(?!\w)", lambda title: link.format(names[title[0]], title[0]), caption[0])


def _chart(bundle: dict[str, Any], pictures: Path) -> str:
    # The picture is a file of its own, which a browser that draws the chart never loads.
    picture = b64decode(bundle["image/png"])
    name = f"{sha256(picture).hexdigest()[:16]}.png"
    (pictures / name).write_bytes(picture)
    spec = bundle[CHART_MIME]
    return chart_html(spec, f'<img alt="{escape(spec["description"])}" src="../_charts/{name}">')


def _render(folder: Path, *, alone: bool = False) -> Path:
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


def write_site(folder: Path, filled: Mapping[str, NotebookNode]) -> Path:
    """Make every page in a scratch folder, from the filled-in notebooks, and return the folder of HTML."""
    texts, relink = sources.pages(), partial(_relinked, chapters=filled)
    _stage(folder, sources.contents())
    for name, notebook in filled.items():
        _stage_chapter(folder / "book" / f"{name}.ipynb", notebook, relink, _DOWNLOAD.format(name=name))
    for name in set(sources.listed_pages()) - set(filled):
        (folder / "book" / f"{name}.md").write_text(relink(texts[name]), encoding="utf-8")
    site = _render(folder)
    for name, notebook in filled.items():
        nbformat.write(portable(notebook), site / "_sources" / "book" / f"{name}.ipynb")
    for file in list((site / "_sources" / "book").iterdir()):  # book.js says why
        call = f"saveSource({json.dumps(file.name)}, {json.dumps(file.read_text(encoding='utf-8'))});"
        file.with_name(f"{file.name}.js").write_text(call, encoding="ascii")
    return site


def _relinked(text: str, chapters: Mapping[str, NotebookNode]) -> str:
    """Point links at the executed notebooks, which stand in for the chapters' `.md` files."""
    link = r"(\]\((?:\./)?(\w+))\.md(?=[)#])"
    return re.sub(link, lambda found: f"{found[1]}.ipynb" if found[2] in chapters else found[0], text)


def standalone(name: str, filled: NotebookNode) -> str:
    """The HTML of a filled-in notebook. It lists the works that it cites, and names other pages."""
    titles = sources.titles()
    cites = any("{cite" in cell.source for cell in filled.cells if cell.cell_type == "markdown")
    ending = _REFERENCES if cites else ""
    with TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        _stage(folder, {"format": "jb-book", "root": f"book/{name}"})
        _stage_chapter(folder / "book" / f"{name}.ipynb", filled, partial(name_pages, titles=titles), ending)
        return _self_contained(_render(folder, alone=True) / "book" / f"{name}.html", titles[name])


def _self_contained(page: Path, title: str) -> str:
    soup = BeautifulSoup(page.read_text(encoding="utf-8"), "html.parser")
    article = soup.select("article.bd-article")[0]
    anchors = {f"#{element['id']}" for element in article.select("[id]")}
    for link in article.select("a[href]"):
        if link["href"] not in anchors and not re.match(r"https?:|mailto:|data:", str(link["href"])):
            link.unwrap()
    for image in article.select("img:not([src^='data:'])"):
        image["src"] = _data_url(_linked(page, image["src"]))
    sheets = (_linked(page, link["href"]) for link in soup.select("head link[rel=stylesheet]"))
    styles = [f"<style>{_style(sheet)}</style>" for sheet in sheets]
    scripts = [str(script) for script in soup.select("head script") if "window.MathJax" in script.text]
    linked = (_linked(page, script["src"]) for script in soup.select("head script[src]"))
    scripts += [inline_script(file) for file in linked if file.name in _NEEDED_SCRIPTS]
    return _PAGE.format(
        title=escape(title), styles="".join(styles), article=article, scripts="".join(scripts)
    )


def _linked(origin: Path, address: object) -> Path:
    return origin.parent / re.split("[?#]", str(address))[0]


def _data_url(file: Path) -> str:
    kind = mimetypes.guess_type(file.name)[0] or "application/octet-stream"
    return f"data:{kind};base64,{b64encode(file.read_bytes()).decode()}"


def _style(sheet: Path) -> str:
    def embedded(url: re.Match[str]) -> str:
        # Of the theme's fonts, only the solid icons appear inside an article.
        file = _linked(sheet, url[1])
        return f"url({_data_url(file)})" if file.name == "fa-solid-900.woff2" else "url(data:,)"

    css = re.sub(
        r"""url\(["']?(?!data:|#|%23)([^"')]+)["']?\)""", embedded, sheet.read_text(encoding="utf-8")
    )
    css = re.sub(r'@import "([^"]+)";', lambda imported: _style(_linked(sheet, imported[1])), css)
    return re.sub(r"/\*# sourceMappingURL.*", "", css)
