"""Running one chapter."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat

from companion.errors import UserError
from companion.files import atomic
from companion.site import sources
from companion.site.destination import check_writable
from companion.site.execution import environment, execute, rehearse
from companion.site.parameters import check_names
from companion.site.portable import portable
from companion.site.prose import filled_in


def run(
    chapter: str,
    parameters: Mapping[str, Any] | None = None,
    *,
    out: str | Path | None = None,
    data: str | Path | None = None,
    store: str | Path | None = None,
    retrain: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
    dry_run: bool = False,
) -> Any:
    """Execute one chapter, training whatever runs it lacks, and return the file that it wrote.

    Args:
        chapter: The chapter's name, such as ``"groupings"``.
        parameters: Values for its parameters, by name. They are checked before anything executes.
        out: A ``.html`` file, for one self-contained page, or a ``.ipynb`` file, for JupyterLab.
            The default is ``_build/CHAPTER.html``.
        data: The folder of data sets.
        store: The folder in which trained runs are kept.
        retrain: Ignore the runs that are recorded with the book.
        scheduler: The address of a Dask cluster to train on.
        workers: How many processes train here. The default is one a GPU, else one a core.
        dry_run: Train and write nothing, and return a row for each chapter: the runs that are
            `missing`, and the `seconds` that they should take. It refuses what the real run would.
    """
    source = sources.chapter(chapter)
    check_names(parameters or {}, source.parameters)
    file = Path(out or Path("_build", f"{source.name}.html")).expanduser().resolve()
    if file.suffix.lower() not in (".html", ".ipynb") or file.is_dir():
        raise UserError(f"Cannot write a chapter to {str(out)!r}. Name a file that ends in .html or .ipynb.")
    check_writable(file.parent)
    variables = environment(data, store, retrain, scheduler, workers)
    if dry_run:
        return rehearse([source], parameters or {}, variables)
    executed = execute([source], parameters or {}, variables)
    notebook = filled_in(source, executed[source.name])
    if file.suffix.lower() == ".html":
        from companion.site.standalone import standalone

        text = standalone(source, notebook)
    else:
        text = nbformat.writes(portable(notebook))
    with atomic(file) as partial:
        partial.write_text(text, encoding="utf-8")
    return file
