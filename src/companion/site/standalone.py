"""One chapter as one HTML file, with its styles, scripts and pictures inside it."""

import mimetypes
import re
from base64 import b64encode
from copy import deepcopy
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory

from bs4 import BeautifulSoup
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from companion.site import rendering, sources
from companion.site.portable import name_pages
from companion.site.prose import prose_cells

REFERENCES = "## References\n\n```{bibliography}\n```"
NEEDED_SCRIPTS = re.compile(r"_static/(vega-bundle|charts|tex-svg-full)\.js")
PAGE = """<!DOCTYPE html>
<html lang="en" data-theme="light"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1"><title>{title}</title>
<script>
if (matchMedia("(prefers-color-scheme: dark)").matches) document.documentElement.dataset.theme = "dark";
</script>{styles}</head><body><main class="bd-content standalone">{article}</main>{scripts}</body></html>
"""


def standalone(chapter: sources.Chapter, filled: NotebookNode) -> str:
    """The HTML of a filled-in notebook. It lists the works that it cites, and names other pages."""
    notebook, titles = deepcopy(filled), sources.titles()
    for cell in prose_cells(notebook):
        cell.source = name_pages(cell.source, titles)
    if any("{cite" in cell.source for cell in prose_cells(notebook)):
        notebook.cells.append(new_markdown_cell(REFERENCES))
    with TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        rendering.stage(folder, {"format": "jb-book", "root": f"book/{chapter.name}"})
        rendering.stage_chapter(folder, chapter, notebook)
        page = rendering.render(folder, alone=True) / "book" / f"{chapter.name}.html"
        return _self_contained(page, titles[chapter.name])


def _self_contained(page: Path, title: str) -> str:
    soup = BeautifulSoup(page.read_text(encoding="utf-8"), "html.parser")
    article = soup.select("article.bd-article")[0]
    anchors = {f"#{element['id']}" for element in article.select("[id]")}
    for link in article.select("a[href]"):
        if link["href"] not in anchors and not re.match(r"https?:|mailto:", str(link["href"])):
            link.unwrap()
    for image in article.select("img:not([src^='data:'])"):
        image["src"] = _data_url(_linked(page, image["src"]))
    sheets = (_linked(page, link["href"]) for link in soup.select("head link[rel=stylesheet]"))
    styles = [f"<style>{_style(sheet)}</style>" for sheet in sheets]
    scripts = [str(script) for script in soup.select("head script") if "window.MathJax" in script.text]
    for script in soup.select("head script[src]"):
        if NEEDED_SCRIPTS.search(str(script["src"])):
            code = _linked(page, script["src"]).read_text(encoding="utf-8")
            scripts.append("<script>" + re.sub(r"<(?=/script|!--)", r"\\x3c", code) + "</script>")
    return PAGE.format(title=escape(title), styles="".join(styles), article=article, scripts="".join(scripts))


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
