"""`companion build` and `companion run`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from companion.errors import UserError

Parameters = Annotated[
    list[str] | None,
    typer.Option("-p", "--parameter", metavar="NAME=VALUE", help="Set a parameter. Write a list as a,b."),
]
Data = Annotated[Path | None, typer.Option(help="The folder of data sets, in place of COMPANION_DATA.")]
Store = Annotated[Path | None, typer.Option(help="The folder of trained runs, in place of COMPANION_STORE.")]
Retrain = Annotated[bool, typer.Option("--retrain", help="Ignore the runs recorded with the book.")]


def build(
    out: Annotated[Path, typer.Option("-o", "--out", help="The folder for the site.")] = Path("_build/html"),
    parameter: Parameters = None,
    data: Data = None,
    store: Store = None,
    retrain: Retrain = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail if a cell prints a warning.")] = False,
) -> None:
    """Execute every chapter and build the site."""
    from companion.site import builder

    with _reporting_faults():
        print(
            builder.build(
                _by_name(parameter), out=out, data=data, store=store, retrain=retrain, strict=strict
            )
        )


def run(
    context: typer.Context,
    chapter: Annotated[str | None, typer.Argument(metavar="CHAPTER", help="A chapter's name.")] = None,
    out: Annotated[
        Path | None,
        typer.Option("-o", "--out", help="A .html or .ipynb file. [default: _build/CHAPTER.html]"),
    ] = None,
    parameter: Parameters = None,
    data: Data = None,
    store: Store = None,
    retrain: Retrain = False,
    explain: Annotated[
        bool, typer.Option("--help", help="List the chapters, or a chapter's parameters.")
    ] = False,
) -> None:
    """Execute one chapter, to a page or a notebook."""
    if explain:
        print(context.get_help(), _parameter_list(chapter) if chapter else _chapter_list(), sep="\n\n")
        return
    if chapter is None:
        raise UserError("No chapter is named. `companion run --help` lists them.")
    from companion.site import chapters

    with _reporting_faults():
        print(chapters.run(chapter, _by_name(parameter), out=out, data=data, store=store, retrain=retrain))


def _by_name(assignments: list[str] | None) -> dict[str, str]:
    given = {}
    for assignment in assignments or []:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise UserError(f"-p {assignment} has no value. Write -p NAME=VALUE, as in -p seeds=3.")
        if name.strip() in given:
            raise UserError(f"Parameter {name!r} is given twice. Give it once, and a list as {name}=a,b.")
        given[name.strip()] = value
    return given


def _chapter_list() -> str:
    from companion.site import sources

    titles, names = sources.titles(), sources.chapter_names()
    return "\n".join(
        ["Chapters:", *(f"  {name:22}{titles[name]}" for name in sources.listed_pages() if name in names)]
    )


def _parameter_list(chapter: str) -> str:
    from companion.site import parameters, sources

    found = sources.chapter(chapter).parameters.values()
    lines = [f"  {p.name}={parameters.as_text(p.default)}  ({p.kind})\n      {p.meaning}" for p in found]
    return "\n".join([f"Parameters of {chapter}, with their defaults:", *(lines or ["  none"])])


@contextmanager
def _reporting_faults() -> Iterator[None]:
    from companion.site.execution import BuildError

    try:
        yield
    except BuildError as fault:
        typer.echo(f"Error: {fault}", err=True)
        raise typer.Exit(1) from None
