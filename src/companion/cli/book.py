"""`companion build`, `run`, `kl` and `claims`: the book, a chapter, its divergences and its verdicts."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from companion.cli.options import Data, DryRun, Retrain, Scheduler, Store, Workers, assigned
from companion.cli.output import Format, FormatOption, emit, print_table
from companion.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

Parameters = Annotated[
    list[str] | None,
    typer.Option("-p", "--parameter", metavar="NAME=VALUE", help="Set a parameter. Write a list as a,b."),
]


def build(
    out: Annotated[Path, typer.Option("-o", "--out", help="The folder for the site.")] = Path("_build/html"),
    parameter: Parameters = None,
    data: Data = None,
    store: Store = None,
    retrain: Retrain = False,
    scheduler: Scheduler = None,
    workers: Workers = None,
    dry_run: DryRun = False,
    style: FormatOption = Format.table,
    strict: Annotated[bool, typer.Option("--strict", help="Fail if a cell prints a warning.")] = False,
) -> None:
    """Execute every chapter and build the site."""
    from companion.site import builder

    where: dict[str, Any] = {"data": data, "store": store, "scheduler": scheduler, "workers": workers}
    given = assigned("-p", parameter)
    _print(builder.build(given, out=out, retrain=retrain, strict=strict, dry_run=dry_run, **where), style)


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
    scheduler: Scheduler = None,
    workers: Workers = None,
    dry_run: DryRun = False,
    style: FormatOption = Format.table,
    explain: Annotated[
        bool, typer.Option("--help", help="List the chapters, or a chapter's parameters.")
    ] = False,
) -> None:
    """Execute one chapter, to a page or a notebook."""
    if explain:
        emit(f"{context.get_help()}\n\n{_parameter_list(chapter) if chapter else _chapter_list()}")
        return
    if chapter is None:
        raise UserError("No chapter is named. `companion run --help` lists them.")
    from companion.site import builder

    where: dict[str, Any] = {"data": data, "store": store, "scheduler": scheduler, "workers": workers}
    given = assigned("-p", parameter)
    _print(builder.run(chapter, given, out=out, retrain=retrain, dry_run=dry_run, **where), style)


def kl(
    aligned: Annotated[
        tuple[float, float], typer.Option(help="How often A equals Y, where S is 0 and where S is 1.")
    ] = (0.95, 0.8),
    direction: Annotated[
        str,
        typer.Option(
            metavar="[reported|written]",
            help="KL(test || reweighted), as in the paper's numbers, or the reverse, as in its text.",
        ),
    ] = "reported",
    style: FormatOption = Format.table,
) -> None:
    """Show how far from the unbiased test set each grouping leaves training.

    This is Table 3 of "Subgroups Matter", in nats: resampling weights the groups equally, and gdro has the
    best weights. shortcut_left is how far S and A still move the best model's logit after resampling.
    A rate of 0 or 1 empties a cell, and the divergence is then infinite (null in JSON).
    """
    from companion.theory import divergence

    print_table(divergence.kl(aligned=aligned, direction=direction), style)


def claims(data: Data = None, store: Store = None, style: FormatOption = Format.table) -> None:
    """Judge every claim of both papers by its rule, on the runs that exist. Nothing is trained.

    A claim has a verdict on each of its testbeds, and intervals are 95%. A testbed that lacks any of its
    runs is "not run", and one that fails a check is "uninformative". A stand-in's verdict says nothing of
    the paper's own data. The book's own hypotheses come last, as "supported" or "refuted".
    """
    gc.disable()  # it would take a tenth of the time, to free next to nothing
    try:
        from companion.papers import judging
        from companion.papers.claims.showing import as_text

        table = judging.claims(data=data, store=store)
    finally:
        gc.enable()
    if style is Format.table:
        emit(as_text(table))
    else:
        print_table(table, style)


def _print(result: "Path | pd.DataFrame", style: Format) -> None:
    """The path that was written, or a dry run's table."""
    if isinstance(result, Path):
        emit(str(result))
    else:
        print_table(result, style)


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
