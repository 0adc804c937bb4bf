"""The commands that train: `sweep`, `verify` and `record`; and `predict`, with what a sweep saved."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from companion.cli import options
from companion.cli.options import Data, DryRun, Retrain, Scheduler, Store, Workers, assigned
from companion.cli.output import Format, FormatOption, emit, print_table
from companion.console import notice
from companion.errors import UserError
from companion.writing import TABLE_SUFFIXES, check_destination, to_csv, write, write_table

if TYPE_CHECKING:
    import pandas as pd

#: What `--format table` or `latex` shows of a sweep. CSV and JSON have every column.
_SHOWN = [
    *("dataset", "mode", "method", "grouping", "seed"),
    *("test_auc", "test_accuracy", "test_worst_A", "test_worst_S", "origin"),
]


def _with_file(metavar: str, words: str) -> Any:
    return Option(metavar=metavar, help=f"With FILE: {words}")


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def sweep(
    file: Annotated[
        Path | None, Argument(help="Your own table, in place of --dataset. One row an example.")
    ] = None,
    dataset: Annotated[str | None, Option(help="A data set's name, or module:Name [default: mnist].")] = None,
    methods: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="Names or module:Name [default: erm,gdro,resampling; in a trial, optimal too].",
        ),
    ] = None,
    groupings: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="Names or module:name [default: the paper's]. In a trial, columns: ill+sex,ill+sex+age.",
        ),
    ] = None,
    seeds: Annotated[int, Option(help="How many seeds.")] = 3,
    epochs: Annotated[int | None, Option(help="[default: the data set's preset]")] = None,
    design: Annotated[
        str | None,
        Option(help="shortcut, separability, disease or module:Name. FILE without one tries the advice."),
    ] = None,
    size: Annotated[int | None, Option(help="Training rows [default: the data set's own].")] = None,
    aligned: Annotated[
        tuple[float, float] | None, Option(help="P(A = Y) where S is 0 and 1 [default: 0.95 0.8].")
    ] = None,
    mode: Annotated[str, Option(help="frozen, finetune, or auto: the CNN on digits, else frozen.")] = "auto",
    backbone: Annotated[str | None, Option(help="A timm or Hugging Face name, or a folder.")] = None,
    attribute: Annotated[
        str | None, Option(help="The primer's design: measure this attribute's separability.")
    ] = None,
    mechanism: Annotated[
        str | None,
        Option(
            help="With --attribute, predict the label under none, presentation, prevalence or annotation."
        ),
    ] = None,
    strength: Annotated[
        float | None, Option(help="The share of Group 1's positives struck [default: 0.25].")
    ] = None,
    dial: Annotated[
        float | None, Option(help="On digits, the true separability of the attribute tint.")
    ] = None,
    setting: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Any other setting or option of a method."),
    ] = None,
    data: Data = None,
    store: Store = None,
    retrain: Retrain = False,
    scheduler: Scheduler = None,
    workers: Workers = None,
    dry_run: DryRun = False,
    style: FormatOption = Format.table,
    label: Annotated[str | None, _with_file("COLUMN", "the column to predict.")] = None,
    attributes: Annotated[str | None, _with_file("A,B", "the attribute columns.")] = None,
    features: Annotated[
        str | None, _with_file("A,B*", "the model sees these numeric or list columns.")
    ] = None,
    embeddings: Annotated[
        Path | None, _with_file("FILE.npy", "it sees this matrix, a row for each row.")
    ] = None,
    images: Annotated[str | None, _with_file("COLUMN", "it sees the images at these paths.")] = None,
    image_folder: Annotated[
        Path | None, _with_file("FOLDER", "where paths start [default: beside FILE].")
    ] = None,
    text: Annotated[str | None, _with_file("COLUMN", "it sees this text.")] = None,
    split: Annotated[
        str | None, _with_file("COLUMN", "train, val or test [default: any such, else 30% for test].")
    ] = None,
    all_rows: options.AllRows = False,
    top: Annotated[int | None, _with_file("N", "how many of the top groupings to try [default: 3].")] = None,
    target: Annotated[
        Path | None, _with_file("FILE", "a table of the label, the attributes and `share`.")
    ] = None,
    missing: Annotated[str | None, _with_file("error|drop|keep", "what to do with missing values.")] = None,
    patient: options.Patient = None,
    positive: options.Positive = None,
    bins: options.BinsOption = None,
    unknown: options.UnknownOption = None,
    blank_is_negative: options.BlankIsNegative = False,
    cut: options.Cut = None,
    sheet: options.Sheet = None,
    report: options.Report = None,
    save: Annotated[str | None, _with_file("FOLDER", "keep the chosen model there, for `predict`.")] = None,
    scores: Annotated[
        Path | None, _with_file("FILE", "write every model's test scores to a .csv or .parquet file.")
    ] = None,
    id: Annotated[str | None, _with_file("COLUMN", "copy this column into --scores.")] = None,
) -> None:
    """Train methods on groupings over seeds: on a data set, or on your own FILE to try the advice."""
    given = dict(locals())
    from companion import api
    from companion.plugins import PluginError

    if file and dataset is not None:
        raise UserError("FILE is your own table, and --dataset a data set. Give one of them.")
    source = file or ("mnist" if dataset is None else dataset)
    is_trial = api.is_trial(source, label=label, design=design, aligned=aligned) and not dry_run
    if report and not is_trial:
        raise UserError(
            "Only the trial of the advice on FILE writes a page. With --dry-run, a design or a data set, "
            "there is nothing to --report."
        )
    check_destination(report, options.HTML, [Path(source), target, embeddings])
    try:
        table = api.sweep(source, **_keywords(given))
    except PluginError as failure:
        notice(str(failure))
        raise typer.Exit(1) from None
    if is_trial:
        _show_trial(table, Path(source), report, style)
        raise typer.Exit(int(table.attrs["failed"] > 0))
    failed = not dry_run and (table["origin"] == "failed").any()
    if style in (Format.table, Format.latex) and not dry_run:
        table = table.filter([*_SHOWN, *(["error"] if failed else [])])
    print_table(table, style)
    raise typer.Exit(int(failed))


def _keywords(given: dict[str, Any]) -> dict[str, Any]:
    """The command's options, as `companion.sweep` takes them."""
    settings = {name: _value(text) for name, text in assigned("--set", given["setting"]).items()}
    if clash := settings.keys() & given:
        raise UserError(f"{min(clash)} is not a setting. Give it as an option of its own: see --help.")
    return options.keywords(given, "dataset", "setting") | settings


def _show_trial(result: "pd.DataFrame", file: Path, report: Path | None, style: Format) -> None:
    from companion.advice.trial.report import trial_page, trial_tables, trial_text

    if report:  # first, since a reader such as `head` may close the pipe
        write(report, trial_page(result, source=file.name).encode())
    if style is Format.table:
        emit(trial_text(result))
    else:
        about = result.attrs
        notice("\n".join([about["summary"], f"Assumption: {about['assumption']}", *about["notes"]]))
        for table in trial_tables(result).values() if style is Format.latex else [result]:
            print_table(table, style)


def predict(
    model: Annotated[Path, Argument(help="The folder that `sweep --save` wrote.")],
    file: Annotated[Path, Argument(help="A table of new rows, or a .npy file of their embeddings.")],
    id: Annotated[str | None, Option(metavar="COLUMN", help="Copy this column into the result.")] = None,
    embeddings: Annotated[
        Path | None, Option(metavar="FILE.npy", help="The embeddings, a row for each row of FILE.")
    ] = None,
    image_folder: Annotated[
        Path | None, Option(metavar="FOLDER", help="Where paths start [default: beside FILE].")
    ] = None,
    missing: Annotated[
        str,
        Option(metavar="error|drop|keep", help="Stop at a row with no input, drop it, or keep it unscored."),
    ] = "error",
    sheet: options.Sheet = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write a .csv or .parquet file instead.")
    ] = None,
    style: FormatOption = Format.csv,
) -> None:
    """Score new rows with a model that `sweep --save` kept."""
    check_destination(output, TABLE_SUFFIXES, [file, embeddings])
    from companion.advice.predict import predicting

    result = predicting.predict(
        model, file, id=id, embeddings=embeddings, image_folder=image_folder, missing=missing, sheet=sheet
    )
    if output:
        write_table(output, result)
    elif style is Format.csv:
        emit(to_csv(result, keyed=True))
    else:
        print_table(result, style)


def verify(
    sample: Annotated[int, Option(help="How many recorded runs to retrain.")] = 3,
    seed: Annotated[int | None, Option(help="Fixes which runs are drawn [default: a fresh draw].")] = None,
    slow: Annotated[bool, Option("--slow", help="Draw fine-tuning and full-size runs too.")] = False,
    records: Annotated[Path | None, Option(help="Check this store in place of the book's.")] = None,
    data: Data = None,
    style: FormatOption = Format.table,
) -> None:
    """Retrain a sample of the recorded runs, and fail if any disagrees."""
    from companion.studies import verification

    table = verification.verify(sample=sample, seed=seed, slow=slow, data=data, records=records)
    print_table(table, style)
    raise typer.Exit(int(not table["agrees"].all()))


def record(
    studies: Annotated[list[str] | None, typer.Argument(help="[default: all of them]")] = None,
    data: Data = None,
    store: Store = None,
    scheduler: Scheduler = None,
    style: FormatOption = Format.table,
) -> None:
    """For the book's maintainers: train its studies, and pack them into book/recorded."""
    from companion.papers import recording

    print_table(
        recording.record(studies or recording.STUDIES, data=data, store=store, scheduler=scheduler), style
    )
