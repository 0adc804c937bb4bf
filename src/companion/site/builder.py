"""Building the whole site or running one chapter, and putting the result in its place."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import nbformat

from companion.console import notice
from companion.errors import UserError
from companion.files import atomic
from companion.site import BuildError, rendering, sources
from companion.site.execution import environment, execute, rehearse
from companion.site.prose import filled_in, portable

if TYPE_CHECKING:
    import pandas as pd

#: Lists the files that a build wrote. The next build replaces those, and no others.
MANIFEST = ".companion-site"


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
) -> "Path | pd.DataFrame":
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
    _check_folder(folder)
    listed, texts, notebooks = sources.listed_pages(), sources.pages(), sources.chapter_names()
    if absent := [name for name in listed if name not in texts]:
        raise BuildError(f"_toc.yml lists book/{absent[0]}.md, which does not exist.")
    chapters = [sources.chapter(name) for name in listed if name in notebooks]
    variables = environment(data, store, retrain, scheduler, workers)
    if dry_run:
        return rehearse(chapters, parameters or {}, variables)
    executed = execute(chapters, parameters or {}, variables, strict=strict)
    filled = {chapter.name: filled_in(chapter.name, executed[chapter.name]) for chapter in chapters}

    notice("Writing the pages")
    with TemporaryDirectory() as scratch:
        publish(rendering.write_site(Path(scratch).resolve(), filled), folder)
    return folder / "index.html"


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
) -> "Path | pd.DataFrame":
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
    file = Path(out or Path("_build", f"{source.name}.html")).expanduser().resolve()
    if file.suffix.lower() not in (".html", ".ipynb") or file.is_dir():
        raise UserError(f"Cannot write a chapter to {str(out)!r}. Name a file that ends in .html or .ipynb.")
    _check_writable(file.parent)
    variables = environment(data, store, retrain, scheduler, workers)
    if dry_run:
        return rehearse([source], parameters or {}, variables)
    notebook = filled_in(source.name, execute([source], parameters or {}, variables)[source.name])
    is_page = file.suffix.lower() == ".html"
    text = rendering.standalone(source.name, notebook) if is_page else nbformat.writes(portable(notebook))
    with atomic(file) as partial:
        partial.write_text(text, encoding="utf-8")
    return file


def _check_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise UserError(f"{str(nearest)!r} is not a folder that you can write to. Choose another place.")


def _check_folder(folder: Path) -> None:
    _check_writable(folder)
    if folder.exists() and any(folder.iterdir()) and not (folder / MANIFEST).is_file():
        raise UserError(
            f"{str(folder)!r} holds files that are not a build of this book. Name a new or empty folder."
        )


def publish(site: Path, folder: Path) -> None:
    """Copy a finished site into `folder`, in place of the last one."""
    _check_folder(folder)
    manifest = folder / MANIFEST
    new, present = _files(site), _files(folder)
    old = present & set(manifest.read_text(encoding="utf-8").splitlines()) if present else set()
    if theirs := sorted(new & present - old):
        raise UserError(f"The site would overwrite your {str(folder / theirs[0])!r}. Move that file away.")
    _write_manifest(manifest, old | new)  # first, so that an interrupted copy is still known to be ours
    shutil.copytree(site, folder, dirs_exist_ok=True)
    for stale in old - new:
        (folder / stale).unlink()
        with suppress(OSError):  # it is not empty
            (folder / stale).parent.rmdir()
    _write_manifest(manifest, new)


def _files(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def _write_manifest(manifest: Path, files: set[str]) -> None:
    with atomic(manifest) as partial:
        partial.write_text("\n".join(sorted(files)), encoding="utf-8")
