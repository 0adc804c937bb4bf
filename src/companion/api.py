"""`sweep`: every method on every grouping and seed of a data set, or the trial of the advice on a table."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from companion.advice.coding.columns import Bins
from companion.advice.coding.table import Unknown, names, one_name
from companion.advice.predict.folder import check_folder
from companion.advice.trial import saving
from companion.advice.trial.findings import findings
from companion.advice.trial.planning import plan_trial
from companion.advice.trial.reading import READING, attribute_column, table_dataset
from companion.console import notice
from companion.datasets.catalogue import DATASETS
from companion.datasets.dataset import Dataset
from companion.datasets.designs import Design, Disease, Separability, Shortcut
from companion.errors import UserError
from companion.errors import unknown as unknown_name
from companion.plugins import resolved
from companion.studies.briefs import briefs
from companion.studies.planning import MethodLike, plan
from companion.studies.results import results
from companion.studies.scheduler import cost
from companion.tables.reading import Table
from companion.theory.groupings import GroupingLike
from companion.writing import TABLE_SUFFIXES, check_destination

_OF_TRIAL = ("split", "top", "target", "save", "scores", "id")
_OF_DESIGNS = ("selection", "size", "attribute", "dial", "mechanism", "strength", "data", "retrain")
_OF_SCHEDULER = ("data", "store", "retrain", "scheduler", "workers")
_DESIGNS = {"shortcut": Shortcut, "separability": Separability, "disease": Disease}
#: The fields of the book's designs: which have each, and the way out where it is given to another.
_FIELDS = {
    "aligned": ("the design Shortcut", "Give either it or an attribute."),
    "attribute": ("the designs Separability and Disease", "Leave it out, or leave the design out."),
    "dial": ("the designs on an attribute", "Name an attribute too, or leave it out."),
    "mechanism": ("the design Disease", "Name an attribute too, or leave it out."),
    "strength": (
        "the design Disease",
        "Name an attribute and a mechanism: presentation, prevalence or annotation.",
    ),
}


def sweep(
    dataset: Table | Dataset = "mnist",
    *,
    methods: MethodLike | Sequence[MethodLike] | None = None,
    groupings: GroupingLike | Sequence[GroupingLike] | None = None,
    selection: GroupingLike | None = None,
    seeds: int | Iterable[int] = 3,
    mode: str = "auto",
    backbone: str | None = None,
    epochs: int | None = None,
    design: str | Design | type[Design] | None = None,
    size: int | None = None,
    aligned: Sequence[float] | None = None,
    attribute: str | None = None,
    dial: float | None = None,
    mechanism: str | None = None,
    strength: float | None = None,
    label: str | None = None,
    attributes: str | Sequence[str] | None = None,
    features: str | Sequence[str] | None = None,
    embeddings: str | Path | np.ndarray | None = None,
    images: str | None = None,
    image_folder: str | Path | None = None,
    text: str | None = None,
    patient: str | None = None,
    positive: str | Sequence[object] | None = None,
    bins: Mapping[str, Bins] | None = None,
    missing: str | None = None,
    unknown: Unknown | None = None,
    blank_is_negative: bool = False,
    cut: float | None = None,
    sheet: str | None = None,
    split: str | Literal[False] | None = None,
    top: int | None = None,
    target: Table | None = None,
    save: str | Path | None = None,
    scores: str | Path | None = None,
    id: str | None = None,
    data: str | Path | None = None,
    store: str | Path | None = None,
    retrain: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
    dry_run: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """Train methods on groupings over seeds. Recorded and stored runs are read, and the rest are trained.

    A data set gives a row for each run, with its metrics. So does your own table with a `design` or
    `aligned`. Without those, a table gets the trial of the advice: each row is an estimate on the test rows,
    with its paired `difference` from ERM, and `attrs` hold `verdict`, `summary` and `notes`.

    Args:
        dataset: A data set, as a name, a `Dataset` or `module:Name`. Or a table, as a DataFrame or a path.
        methods: Names, subclasses of `ERM` or `module:Name`. The trial always adds ERM.
        groupings: Names, functions of the rows or `module:name`. By default each method takes its usual ones.
            In the trial they join your own columns, as in `ill+drain`.
        selection: The grouping whose mean validation loss picks the checkpoint.
        seeds: A count, or the seeds themselves.
        mode: `frozen`, `finetune`, or `auto`: the CNN on digits, and frozen features otherwise.
        backbone: A timm or Hugging Face name, or a folder.
        epochs: By default those of the data set's recipe.
        design: `shortcut`, `separability`, `disease`, a `Design` or `module:Name`. By default it is the first
            that has the fields that are given.
        size: The number of training rows.
        aligned: In `shortcut`, P(A = Y) where S is 0 and 1.
        attribute: The one that `separability` predicts, or whose Group 1 `disease` strikes.
        dial: On digits, the true separability of the attribute `tint`.
        mechanism: In `disease`: none, presentation, prevalence or annotation.
        strength: The share of Group 1's positives that the mechanism strikes.
        label, attributes, patient, positive, bins: A table's columns, as in `table_dataset`.
        features, embeddings, images, image_folder, text: What the model sees of each row, likewise.
        missing, unknown, blank_is_negative, cut, sheet: How to read the table, likewise.
        split: In the trial, a column of train, val and test: by default any that is one, and if False none.
        top: How many of the best groupings the trial takes: by default 3.
        target: In the trial, a table of the target's shares, as in `advise`.
        save: In the trial, a folder in which to keep the chosen model, for `predict`.
        scores: In the trial, a `.csv` or `.parquet` file for every model's scores on the test rows.
        id: A column to copy into that file.
        data: The folder of data sets.
        store: The folder of trained runs.
        retrain: Ignore the runs that are recorded with the book.
        scheduler: The address of a Dask cluster to train on.
        workers: How many processes train on this machine.
        dry_run: Train nothing, and give one row: `runs`, `missing`, and the `seconds` they should take here.
        settings: Other fields of `Recipe`, the fields of your own design, and the methods' options.
    """
    given: dict[str, Any] = locals() | settings
    given |= {"retrain": retrain or None, "blank_is_negative": blank_is_negative or None}
    del given["dataset"], given["settings"], given["dry_run"]
    given = {name: value for name, value in given.items() if value is not None}
    where = {name: given.pop(name) for name in _OF_SCHEDULER if name in given}
    if not _is_table(dataset, label):
        _refuse(given, (*READING, *_OF_TRIAL), "your own table. Give its file in place of the data set")
        assert isinstance(dataset, str | Dataset)
        return _on_dataset(dataset, given, where, dry_run=dry_run)
    if label is None or attributes is None:
        raise UserError(
            "A sweep on a table needs --label and --attributes. For a data set, write --dataset NAME."
        )
    if is_trial(dataset, label=label, design=design, aligned=aligned):
        purpose = "a design, and not for the trial of the advice. Add --design shortcut"
        _refuse(given | where, _OF_DESIGNS, purpose)
        return _trial(dataset, where, dry_run=dry_run, **given)
    _refuse(given, _OF_TRIAL, "the trial of the advice, and a design draws its own splits. Drop the design")
    source = table_dataset(dataset, **{name: given.pop(name) for name in READING if name in given})
    if attribute is not None:
        given["attribute"] = attribute_column(attribute, names(attributes))
    runs = _on_dataset(source, given, where, dry_run=dry_run)
    return runs if attribute is None or dry_run else runs.assign(attribute=attribute)


def is_trial(dataset: Table | Dataset, *, label: object, design: object, aligned: object) -> bool:
    """Whether `sweep` takes these arguments to ask for the trial of the advice."""
    return _is_table(dataset, label) and design is None and aligned is None


def _is_table(dataset: Table | Dataset, label: object) -> bool:
    r"""
    >>> [_is_table(name, None) for name in ("MNIST", "mnits", "my.own:Scans", "scans.csv", r"C:\x.csv")]
    [False, False, False, True, True]
    """
    if not isinstance(dataset, str):
        return not isinstance(dataset, Dataset)
    if dataset.casefold() in DATASETS or re.fullmatch(r"[\w.]+:\w+", dataset):
        return False
    return label is not None or bool(Path(dataset).suffix)


def _refuse(given: Mapping[str, Any], others: Sequence[str], purpose: str) -> None:
    for name in others:
        if name in given:
            flag = "all-rows" if given[name] is False else name.replace("_", "-")
            raise UserError(f"{'' if name == 'selection' else '--'}{flag} is for {purpose}, or leave it out.")


def _trial(
    table: Table,
    where: dict[str, Any],
    *,
    dry_run: bool,
    save: str | Path | None = None,
    scores: str | Path | None = None,
    id: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """The trial of the advice. What it is to leave behind is checked before anything trains."""
    if "" in (save, scores):
        raise UserError("--save takes a folder, and --scores a file. Name one, or leave the option out.")
    folder, file = (None if path is None else Path(path).expanduser() for path in (save, scores))
    if id is not None and not file:
        raise UserError("--id is a column to copy into the file of --scores. Give both, or leave it out.")
    if file:
        read = (table, options.get("target"), options.get("embeddings"))
        check_destination(file, TABLE_SUFFIXES, [Path(each) for each in read if isinstance(each, str | Path)])
    if folder:
        check_folder(folder)
    id = None if id is None else one_name(id, "id")
    trial = plan_trial(table, id=id, **options)
    if folder:
        saving.contenders(trial)
    if dry_run:
        return cost(trial.specs, **where)

    runs, saved = trial.train(**where), dict[str, Any]()
    if folder:
        run, saved = saving.save_model(trial, runs, folder, **where)
        runs[run.spec.key] = run  # so that all results are those of the very model that was saved
    result = findings(trial, runs)
    if saved:
        result.attrs |= {"saved": saved, "notes": [*result.attrs["notes"], saving.saved_note(saved)]}
    if file:
        saving.write_scores(trial, runs, file, id, saved.get("column"))
    return result


def _on_dataset(
    dataset: str | Dataset, settings: dict[str, Any], where: dict[str, Any], *, dry_run: bool
) -> pd.DataFrame:
    """A row for each run. `settings` are the design and its fields, and the keywords of `plan`."""
    design = _design(resolved(settings.pop("design", None)), settings)
    settings.setdefault("methods", ["erm"] if hasattr(design, "attribute") else ["erm", "gdro", "resampling"])
    specs = plan(dataset, design=design, data=where.get("data"), **settings)
    if dry_run:
        in_brief = briefs(specs, retrain=where.get("retrain", False))
        return cost([spec for spec in specs if spec.key not in in_brief], **where).assign(runs=len(specs))
    table = results(specs, **where)
    if (copy := specs[0].data.source.recorded_copy) and (table["origin"] == "recorded").any():
        notice(f"The recorded runs used their own copy of the data. {copy}")
    if constant := int(table["constant"].sum()) if "constant" in table else 0:
        notice(
            f"{constant} of {len(table)} runs predict one class for all test rows: see the column `constant`."
        )
    return table


def _design(given: Any, settings: dict[str, Any]) -> Design:
    """The design that is given, or else the one that `settings` imply. It takes its fields out of them."""
    if given is None:
        on_attribute = Disease if "mechanism" in settings else Separability
        given = on_attribute if "attribute" in settings else Shortcut
    if isinstance(given, str):
        if given.casefold() not in _DESIGNS:
            raise unknown_name("design", given, _DESIGNS)
        given = _DESIGNS[given.casefold()]
    kind = given if isinstance(given, type) else type(given)
    if not issubclass(kind, Design):
        raise UserError(
            f"{given!r:.80} is not a design. Give a subclass of companion.datasets.designs.Design."
        )
    fields = {name: settings.pop(name) for name in kind.model_fields if name in settings}
    for name, (owners, fix) in _FIELDS.items():
        if name in settings:
            raise UserError(f"{name} belongs to {owners}, and not to {kind.__name__}. {fix}")
    if kind is Disease and given is kind:
        if fields.get("mechanism", "none") != "none":
            fields.setdefault("strength", 0.25)
        elif "strength" in fields:
            raise UserError(f"strength belongs to a mechanism. {_FIELDS['strength'][1]}")
    return kind(**fields) if given is kind else given.model_copy(update=fields)
