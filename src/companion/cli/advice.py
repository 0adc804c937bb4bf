"""The commands for the reader's own tables."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from companion.cli.options import (
    HTML,
    AllRows,
    BinsOption,
    BlankIsNegative,
    Cut,
    Patient,
    Positive,
    Report,
    Sheet,
    UnknownOption,
    listed,
    parse_bins,
    parse_split,
    parse_unknown,
)
from companion.cli.output import (
    Format,
    FormatOption,
    check_destination,
    emit,
    inert,
    print_table,
    to_csv,
    write,
)
from companion.console import notice
from companion.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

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
    label: Label,
    attributes: Attributes,
    patient: Patient = None,
    positive: Positive = None,
    target: Annotated[
        Path | None,
        Option(metavar="FILE", help="A table of the label, the attributes and `share` to aim at."),
    ] = None,
    bins: BinsOption = None,
    missing: Missing = "error",
    unknown: UnknownOption = None,
    blank_is_negative: BlankIsNegative = False,
    cut: Cut = None,
    split: Split = None,
    all_rows: AllRows = False,
    max_order: Annotated[
        int | None, Option(help="The most attributes in a grouping: 3, or 2 with over 12 attributes.")
    ] = None,
    weights: Annotated[
        Path | None, Option(metavar="FILE", help="Write each row's weight to a .csv or .parquet file.")
    ] = None,
    id: Annotated[str | None, Option(metavar="COLUMN", help="The column that keys the weights.")] = None,
    sheet: Sheet = None,
    report: Report = None,
    style: FormatOption = Format.table,
) -> None:
    """Rank the groupings of your training metadata, before any training."""
    check_destination(weights, (".csv", ".parquet"), [file, target])
    check_destination(report, HTML, [file, target])
    if (weights is None) != (id is None):
        raise UserError("--weights FILE and --id COLUMN go together: the weights are keyed by id. Give both.")

    from companion.advice.advise.ranking import advice_on
    from companion.advice.advise.report import advice_json, advice_page, advice_text
    from companion.advice.advise.wording import cells
    from companion.advice.weights import weights_of

    advice = advice_on(
        file,
        label=label,
        attributes=listed(attributes),
        patient=patient,
        positive=None if positive is None else listed(positive),
        bins=parse_bins(bins),
        missing=missing,
        unknown=parse_unknown(unknown),
        blank_is_negative=blank_is_negative,
        cut=cut,
        split=parse_split(split, all_rows),
        sheet=sheet,
        carry=[id] if id else [],
        target=target,
        max_order=max_order,
    )
    if weights and id:
        _write_weights(weights_of(advice, id=id), weights)
    result = advice.result()
    if report:
        write(report, advice_page(result, cells(advice), source=file.name).encode())
    if style is Format.csv:
        about = result.attrs
        notice("\n".join([about["advice"], f"Assumption: {about['assumption']}", *about["notes"]]))
        print_table(result, style)
    else:
        emit(advice_json(result) if style is Format.json else advice_text(result))


def _write_weights(weights: "pd.DataFrame", path: Path) -> None:
    if path.suffix.casefold() == ".parquet":
        write(path, weights.to_parquet(index=False))
        return
    if altered := sum(inert(key) != key for key in weights.iloc[:, 0].tolist()):
        notice(f"{altered:,} ids like formulas got a leading apostrophe. A .parquet file keeps them exact.")
    write(path, to_csv(weights).encode())


def audit(
    file: File,
    label: Label,
    score: Annotated[str, Option(metavar="COLUMN", help="Held-out scores, higher for the positive class.")],
    attributes: Attributes,
    patient: Patient = None,
    positive: Positive = None,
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
    bins: BinsOption = None,
    missing: Missing = "error",
    unknown: UnknownOption = None,
    blank_is_negative: BlankIsNegative = False,
    cut: Cut = None,
    split: Split = None,
    all_rows: AllRows = False,
    resamples: Annotated[int, Option(help="Bootstrap resamples.")] = 1000,
    seed: Annotated[int, Option(help="Fixes the resamples.")] = 0,
    sheet: Sheet = None,
    report: Report = None,
    style: FormatOption = Format.table,
) -> None:
    """Measure a model's gaps between groups, from its held-out scores."""
    check_destination(report, HTML, [file, training])

    from companion.advice.audit import auditing
    from companion.advice.audit.report import audit_page, audit_text

    result = auditing.audit(
        file,
        label=label,
        score=score,
        attributes=listed(attributes),
        patient=patient,
        positive=None if positive is None else listed(positive),
        threshold=threshold,
        balance_on=None if balance_on is None else listed(balance_on),
        intersections=intersections,
        training=training,
        trained_on=trained_on,
        selected_on=selected_on,
        bins=parse_bins(bins),
        missing=missing,
        unknown=parse_unknown(unknown),
        blank_is_negative=blank_is_negative,
        cut=cut,
        split=parse_split(split, all_rows),
        resamples=resamples,
        seed=seed,
        sheet=sheet,
    )
    if report:
        write(report, audit_page(result, source=file.name).encode())
    if style is Format.table:
        emit(audit_text(result))
    else:
        notice("\n".join(result.attrs["notes"]))
        print_table(result, style)
