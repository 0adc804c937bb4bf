"""The commands that train: `sweep`, `verify` and `record`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from companion.cli import options, own
from companion.cli.options import Data, Retrain, Store, assigned, listed
from companion.cli.output import Format, FormatOption, print_table
from companion.errors import UserError, unknown

Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Train on this Dask cluster.")]

#: What `--format table` shows of a sweep. CSV and JSON have every column.
_SHOWN = [
    "dataset",
    "mode",
    "method",
    "grouping",
    "seed",
    "test_auc",
    "test_accuracy",
    "test_worst_A",
    "test_worst_S",
]


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def sweep(
    file: own.File = None,
    dataset: Annotated[str | None, Option(help="The data set's name [default: mnist].")] = None,
    methods: Annotated[
        str | None, Option(help="Comma-separated [default: erm,gdro,resampling; with FILE, optimal too].")
    ] = None,
    groupings: Annotated[
        str | None, Option(help="Comma-separated [default: the paper's for each method].")
    ] = None,
    seeds: Annotated[int, Option(help="How many seeds.")] = 3,
    epochs: Annotated[int | None, Option(help="[default: the data set's preset]")] = None,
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
    workers: Annotated[
        int | None, Option(help="Processes here [default: one a GPU, else one a core].")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Say how many runs are missing, and how long they should take.")
    ] = False,
    style: FormatOption = Format.table,
    label: own.Label = None,
    attributes: own.Attributes = None,
    features: own.Features = None,
    embeddings: own.Embeddings = None,
    images: own.Images = None,
    image_folder: own.ImageFolder = None,
    text: own.Text = None,
    split: own.Split = None,
    all_rows: options.AllRows = False,
    top: own.Top = None,
    target: own.Target = None,
    missing: own.Missing = None,
    patient: options.Patient = None,
    positive: options.Positive = None,
    bins: options.BinsOption = None,
    unknown: options.UnknownOption = None,
    blank_is_negative: options.BlankIsNegative = False,
    cut: options.Cut = None,
    sheet: options.Sheet = None,
    report: options.Report = None,
) -> None:
    """Train methods on groupings over seeds: on a data set, or on your own FILE to try the advice."""
    mine: dict[str, Any] = {"label": label, "attributes": attributes, "split": split, "top": top}
    mine |= {"features": features, "embeddings": embeddings, "images": images, "text": text}
    mine |= {"image_folder": image_folder, "target": target, "missing": missing, "patient": patient}
    mine |= {"positive": positive, "bins": bins, "sheet": sheet}
    mine |= {"unknown": unknown, "blank_is_negative": blank_is_negative or None, "cut": cut}
    mine |= {"all_rows": all_rows or None}
    table_options = own.checked(file, dataset, report, **mine)
    if dry_run and report:
        raise UserError("--dry-run trains nothing, so there is nothing to --report. Give one of them.")

    from companion import api as sweeping

    arguments = {
        "methods": None if methods is None else listed(methods),
        "groupings": None if groupings is None else listed(groupings),
        "seeds": seeds,
        "epochs": epochs,
        "size": size,
        "aligned": aligned,
        "mode": mode,
        "backbone": backbone,
        "attribute": attribute,
        "mechanism": mechanism,
        "strength": strength,
        "dial": dial,
    }
    where = {"data": data, "store": store, "retrain": retrain, "scheduler": scheduler, "workers": workers}
    settings = {name: _value(text) for name, text in assigned("--set", setting).items()}
    if clash := settings.keys() & {"dataset", "dry_run", "design", "identity", *arguments, *where, *mine}:
        raise UserError(f"{min(clash)} is not a setting. Give it as an option of its own: see --help.")
    settings |= table_options | arguments | where
    table = sweeping.sweep(file or ("mnist" if dataset is None else dataset), dry_run=dry_run, **settings)
    if file and not dry_run:
        own.show(table, file, report, style)
        raise typer.Exit(int(table.attrs["failed"] > 0))
    failed = not dry_run and (table["origin"] == "failed").any()
    if style is Format.table and not dry_run:
        table = table.filter([*_SHOWN, "origin", *(["error"] if failed else [])])
    print_table(table, style)
    raise typer.Exit(int(failed))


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
    import pandas as pd

    from companion.papers import recording, walkthrough

    every = [*recording.STUDIES, "your_data"]
    for name in set(studies or ()) - set(every):
        raise unknown("study", name, every)
    where: dict[str, Any] = {"data": data, "store": store, "scheduler": scheduler}
    asked = studies or every
    tables = [walkthrough.record(**where)] if "your_data" in asked else []
    if of_runs := [name for name in asked if name != "your_data"]:
        tables.insert(0, recording.record(of_runs, **where))
    print_table(pd.concat(tables), style)
