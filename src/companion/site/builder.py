"""Building the whole site."""

import re
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from companion.console import notice
from companion.site import rendering, sources
from companion.site.destination import check_destination, publish
from companion.site.execution import BuildError, environment, execute, rehearse
from companion.site.parameters import check_names
from companion.site.portable import portable
from companion.site.prose import filled_in, prose_cells

DOWNLOAD = (
    '<p class="notebook-download"><a href="../_sources/book/{name}.ipynb" download>'
    "Download this chapter as a notebook</a> to run in JupyterLab.</p>"
)


def build(
    parameters: Mapping[str, Any] | None = None,
    *,
    out: str | Path = "_build/html",
    data: str | Path | None = None,
    store: str | Path | None = None,
    retrain: bool = False,
    strict: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
    dry_run: bool = False,
) -> Any:
    """Execute every chapter, build the site, and return the path of its ``index.html``.

    Args:
        parameters: Values by name. Each goes to every chapter that has a parameter of that name.
        out: A new or empty folder, or one that holds an earlier build, which a failure leaves as it was.
        data: The folder of data sets.
        store: The folder in which trained runs are kept.
        retrain: Ignore the runs that are recorded with the book.
        strict: Fail if a cell prints a warning. A failing cell or a broken reference always fails.
        scheduler: The address of a Dask cluster to train on.
        workers: How many processes train here. The default is one a GPU, else one a core.
        dry_run: Train and write nothing, and return a row for each chapter: the runs that are
            `missing`, and the `seconds` that they should take. It refuses what the real run would.
    """
    folder = Path(out).expanduser().resolve()
    check_destination(folder)
    listed, texts, notebooks = sources.listed_pages(), sources.pages(), sources.chapter_names()
    if absent := [name for name in listed if name not in texts]:
        raise BuildError(f"_toc.yml lists book/{absent[0]}.md, which does not exist.")
    chapters = [sources.chapter(name) for name in listed if name in notebooks]
    check_names(parameters or {}, (name for chapter in chapters for name in chapter.parameters))
    variables = environment(data, store, retrain, scheduler, workers)
    if dry_run:
        return rehearse(chapters, parameters or {}, variables)
    executed = execute(chapters, parameters or {}, variables, strict=strict)
    filled = {chapter.name: filled_in(chapter, executed[chapter.name]) for chapter in chapters}

    notice("Writing the pages")
    with TemporaryDirectory() as scratch:
        stage = Path(scratch).resolve()
        rendering.stage(stage, sources.contents())
        for chapter in chapters:
            rendering.stage_chapter(stage, chapter, _as_page(chapter.name, filled))
        for name in set(listed) - set(filled):
            (stage / "book" / f"{name}.md").write_text(_relinked(texts[name], filled), encoding="utf-8")
        site = rendering.render(stage)
        for name, notebook in filled.items():
            nbformat.write(portable(notebook), site / "_sources" / "book" / f"{name}.ipynb")
        publish(site, folder)
    return folder / "index.html"


def _as_page(name: str, filled: Mapping[str, NotebookNode]) -> NotebookNode:
    notebook = deepcopy(filled[name])
    for cell in prose_cells(notebook):
        cell.source = _relinked(cell.source, filled)
    notebook.cells.append(new_markdown_cell(DOWNLOAD.format(name=name)))
    return notebook


def _relinked(text: str, chapters: Mapping[str, NotebookNode]) -> str:
    """Point links at the executed notebooks, which stand in for the chapters' `.md` files."""
    link = r"(\]\((?:\./)?(\w+))\.md(?=[)#])"
    return re.sub(link, lambda found: f"{found[1]}.ipynb" if found[2] in chapters else found[0], text)
