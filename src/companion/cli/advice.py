"""The commands for the reader's own tables."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from companion.cli import options
from companion.cli.output import Format, FormatOption, emit, print_table
from companion.console import notice
from companion.errors import UserError
from companion.writing import TABLE_SUFFIXES, check_destination, write, write_table

File = Annotated[Path, typer.Argument(help="A CSV, TSV, Excel or Parquet file, one row an example.")]
Label = Annotated[str, Option(metavar="COLUMN", help="The column that the model predicts.")]
Attributes = Annotated[str, Option(metavar="A,B", help="The attribute columns, with commas between.")]
Split = Annotated[
    str | None, Option(metavar="COLUMN", help="It says train, val or test [default: any that plainly does].")
]
Missing = Annotated[
    str,
    Option(
        metavar="error|drop|keep", help="Stop at missing values, drop their rows, or keep them as a level."
    ),
]


def advise(
    file: File,
    label: Annotated[str, Option(metavar="COLUMN", help="The column that the model predicts, or several.")],
    attributes: Attributes,
    patient: options.Patient = None,
    positive: options.Positive = None,
    each: Annotated[bool, Option("--each", help="Advise on each class or finding against the rest.")] = False,
    target: Annotated[
        Path | None,
        Option(metavar="FILE", help="A table of the label, the attributes and `share` to aim at."),
    ] = None,
    bins: options.BinsOption = None,
    missing: Missing = "error",
    unknown: options.UnknownOption = None,
    blank_is_negative: options.BlankIsNegative = False,
    cut: options.Cut = None,
    split: Split = None,
    all_rows: options.AllRows = False,
    max_order: Annotated[
        int | None, Option(help="The most attributes in a grouping: 3, or 2 with over 12 attributes.")
    ] = None,
    weights: Annotated[
        Path | None, Option(metavar="FILE", help="Write each row's weight to a .csv or .parquet file.")
    ] = None,
    id: Annotated[str | None, Option(metavar="COLUMN", help="The column that keys the weights.")] = None,
    grouping: Annotated[
        str | None, Option(metavar="A+B", help="Weight this grouping, not the recommended one.")
    ] = None,
    sheet: options.Sheet = None,
    report: options.Report = None,
    style: FormatOption = Format.table,
) -> None:
    """Rank the groupings of your training metadata, before any training."""
    given = dict(locals())
    check_destination(weights, TABLE_SUFFIXES, [file, target])
    check_destination(report, options.HTML, [file, target])
    if (weights is None) != (id is None):
        raise UserError("--weights FILE and --id COLUMN go together: the weights are keyed by id. Give both.")

    from companion.advice.advise import ranking
    from companion.advice.advise.report import advice_json, advice_page, advice_tables, advice_text
    from companion.advice.weights import weights_of

    labels = _labels(label, file, sheet)
    keywords = options.keywords(given | {"label": labels}, "weights", "id", "each")
    if not (weights and id):
        result = ranking.advise(file, each=each, **keywords)
    elif each or len(labels) > 1:
        raise UserError("--weights is for one label. Name one column, and any finding with --positive.")
    else:
        advice = ranking.advice_on(file, carry=[id], **keywords)
        write_table(weights, weights_of(advice, id=id))
        result = advice.result()
    if report:
        write(report, advice_page(result, source=file.name).encode())
    if style in (Format.table, Format.json):
        emit(advice_json(result) if style is Format.json else advice_text(result))
        return
    about = result.attrs
    notice("\n".join([about["advice"], f"Assumption: {about['assumption']}", *about["notes"]]))
    for table in [result] if style is Format.csv else advice_tables(result).values():
        print_table(table, style)


def _labels(text: str, file: Path, sheet: str | None) -> list[str]:
    """The columns that `--label` names. A column's own name may hold a comma."""
    from companion.tables.reading import read_table

    if "," not in text:
        return [text]
    if file.is_file():  # a pipe can be read only once
        with suppress(UserError):
            return read_table(file, [text], sheet=sheet).columns.tolist()
    return options.listed(text)


def audit(
    file: File,
    label: Label,
    score: Annotated[str, Option(metavar="COLUMN", help="Held-out scores, higher for the positive class.")],
    attributes: Attributes,
    patient: options.Patient = None,
    positive: options.Positive = None,
    threshold: Annotated[
        float | None, Option(help="Flag scores from this up: 0.5 for probabilities.")
    ] = None,
    balance_on: Annotated[
        str | None,
        Option(metavar="A,B", help="Balance gaps on these columns: by default each other attribute."),
    ] = None,
    intersections: Annotated[bool, Option("--intersections", help="Add every pair of attributes.")] = False,
    training: Annotated[
        Path | None,
        Option(metavar="FILE", help="Training metadata, for accuracy weighted by its proportions."),
    ] = None,
    trained_on: Annotated[str, Option(help="Name the model's training grouping.")] = "not stated",
    selected_on: Annotated[str, Option(help="Name the model's selection grouping.")] = "not stated",
    bins: options.BinsOption = None,
    missing: Missing = "error",
    unknown: options.UnknownOption = None,
    blank_is_negative: options.BlankIsNegative = False,
    cut: options.Cut = None,
    split: Split = None,
    all_rows: options.AllRows = False,
    resamples: Annotated[int, Option(help="Bootstrap resamples.")] = 1000,
    seed: Annotated[int, Option(help="Fixes the resamples.")] = 0,
    sheet: options.Sheet = None,
    report: options.Report = None,
    style: FormatOption = Format.table,
) -> None:
    """Measure a model's gaps between groups, from its held-out scores."""
    given = dict(locals())
    check_destination(report, options.HTML, [file, training])

    from companion.advice.audit import auditing
    from companion.advice.audit.report import audit_page, audit_tables, audit_text

    result = auditing.audit(file, **options.keywords(given))
    if report:
        write(report, audit_page(result, source=file.name).encode())
    if style is Format.table:
        emit(audit_text(result))
        return
    notice("\n".join([result.attrs["summary"], *result.attrs["notes"]]))
    for table in [result] if style in (Format.csv, Format.json) else audit_tables(result).values():
        print_table(table, style)
