"""`sweep`: the one door to the sweep on a data set, and to the trial of the advice on a table."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from companion.advice.coding.columns import Bins
from companion.advice.coding.table import Unknown, names
from companion.advice.trial.findings import sweep_table
from companion.advice.trial.reading import READING, attribute_column, table_dataset
from companion.datasets.catalogue import DATASETS
from companion.datasets.dataset import Dataset
from companion.datasets.designs import Design
from companion.errors import UserError
from companion.studies.planning import MethodLike
from companion.studies.sweep import sweep_dataset
from companion.tables.reading import Table
from companion.theory.groupings import GroupingLike

_OF_TRIAL = ("split", "top", "target")
_OF_DESIGNS = (
    *("groupings", "selection", "size", "attribute", "dial"),
    *("mechanism", "strength", "data", "retrain"),
)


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
        label, attributes, features, embeddings, images, image_folder, text, patient, positive, bins, missing,
            unknown, blank_is_negative, cut, sheet: How to read a table, as in `table_dataset`.
        split: In the trial, a column of train, val and test: by default any that is one, and if False none.
        top: How many of the best groupings the trial takes: by default 3.
        target: In the trial, a table of the target's shares, as in `advise`.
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
    del given["dataset"], given["settings"]
    given = {name: value for name, value in given.items() if value is not None}
    if not _is_table(dataset, label):
        _refuse(given, (*READING, *_OF_TRIAL), "your own table. Give its file in place of the data set")
        assert isinstance(dataset, str | Dataset)
        return sweep_dataset(dataset, **given)
    if label is None or attributes is None:
        raise UserError(
            "A sweep on a table needs --label and --attributes. For a data set, write --dataset NAME."
        )
    if is_trial(dataset, label=label, design=design, aligned=aligned):
        _refuse(given, _OF_DESIGNS, "a design, and not for the trial of the advice. Add --design shortcut")
        return sweep_table(dataset, **given)
    _refuse(given, _OF_TRIAL, "the trial of the advice, and a design draws its own splits. Drop the design")
    source = table_dataset(dataset, **{name: given.pop(name) for name in READING if name in given})
    if attribute is not None:
        given["attribute"] = attribute_column(attribute, names(attributes))
    runs = sweep_dataset(source, **given)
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
