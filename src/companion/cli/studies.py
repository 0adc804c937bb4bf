"""The commands that train: `sweep`, `verify` and `record`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from companion.cli.output import Format, FormatOption, print_table
from companion.errors import UserError

Data = Annotated[Path | None, Option(help="The folder of data sets [default: COMPANION_DATA].")]
Store = Annotated[Path | None, Option(help="The writable run store [default: COMPANION_STORE].")]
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


def _names(listed: str | None) -> list[str] | None:
    return None if listed is None else [name.strip() for name in listed.split(",") if name.strip()]


def _settings(assignments: list[str]) -> dict[str, Any]:
    import json

    settings = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise UserError(
                f"--set takes NAME=VALUE, and got {assignment!r}. Write it like learning_rate=0.01."
            )
        try:
            settings[name.strip()] = json.loads(text)
        except ValueError:
            settings[name.strip()] = text
    return settings


def sweep(
    dataset: Annotated[str, Option(help="The data set's name.")] = "mnist",
    methods: Annotated[str | None, Option(help="Comma-separated [default: erm,gdro,resampling].")] = None,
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
    retrain: Annotated[bool, Option("--retrain", help="Ignore the recorded runs.")] = False,
    scheduler: Scheduler = None,
    workers: Annotated[
        int | None, Option(help="Processes here [default: one a GPU, else one a core].")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Say how many runs are missing, and how long they should take.")
    ] = False,
    style: FormatOption = Format.table,
) -> None:
    """Train methods on groupings over seeds, and print each run's metrics."""
    from companion import sweeping

    arguments = {
        "methods": _names(methods),
        "groupings": _names(groupings),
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
    settings = _settings(setting or [])
    if clash := settings.keys() & {"dataset", "dry_run", "design", *arguments, *where}:
        raise UserError(f"{min(clash)} is not a setting. Give it as an option of its own: see --help.")
    table = sweeping.sweep(dataset, dry_run=dry_run, **arguments, **where, **settings)  # type: ignore[arg-type]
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
    from companion.studies import recording

    print_table(
        recording.record(studies or recording.STUDIES, data=data, store=store, scheduler=scheduler), style
    )
