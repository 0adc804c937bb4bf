"""`sweep`: every method on every grouping and seed, training only what is missing."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from companion.advice.coding.table import one_name
from companion.advice.trial.findings import findings
from companion.advice.trial.planning import READING, plan_trial
from companion.datasets.dataset import Dataset
from companion.errors import UserError
from companion.plugins import several
from companion.studies.scheduler import cost
from companion.studies.sweep import sweep_dataset
from companion.tables.reading import Table


def sweep(
    dataset: Table = "mnist",
    *,
    methods: str | Sequence[str] | None = None,
    groupings: str | Sequence[str] | None = None,
    seeds: int | Iterable[int] = 3,
    aligned: Sequence[float] | None = None,
    size: int | None = None,
    attribute: str | None = None,
    dial: float | None = None,
    mechanism: str | None = None,
    strength: float | None = None,
    data: str | Path | None = None,
    store: str | Path | None = None,
    retrain: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
    dry_run: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """A row for each run, with its metrics. Recorded and stored runs are read, and the rest are trained.

    By default the design is the first paper's shortcut, at the rates `aligned`. With `attribute` it is the
    primer's: predict that attribute, or with a `mechanism` too, predict the label under that bias.
    `settings` go to `companion.studies.planning.plan`: `mode`, `epochs`, `backbone`, a method's options.
    `dry_run` trains nothing, and gives one row: `runs`, `missing`, and the `seconds` they should take here.

    **On your own table**, give a DataFrame or a path as `dataset`, with `label`, `attributes` and one of:
    `features` (columns, in whose names `*` is anything), `embeddings` (an array or a `.npy` file), `images`
    (a column of paths, from `image_folder` or beside the table) or `text` (a column). `patient`, `positive`,
    `bins`, `missing`, `unknown`, `blank_is_negative`, `cut`, `target` and `sheet` are as in `advise`.
    A column `split` may say train, val or test: by default any that plainly does, and with `False` none.
    ERM and the `top` groupings (3) are trained, and each row of the result is an estimate on the test rows,
    with its paired `difference` from ERM. Its `attrs` hold `verdict`, `summary` and `notes`.
    """
    methods, groupings = (None if given is None else several(given) for given in (methods, groupings))
    if settings.keys() & {*READING, "target", "top"} or not isinstance(dataset, str | Dataset):
        for_data_sets: dict[str, Any] = {
            "groupings": groupings,
            "aligned": aligned,
            "size": size,
            "data": data,
        }
        for_data_sets |= {"dial": dial, "mechanism": mechanism, "strength": strength, "attribute": attribute}
        for name, value in (for_data_sets | {"retrain": retrain or None}).items():
            if value is not None:
                raise UserError(f"{name} is for the book's data sets, not for your own table. Leave it out.")
        if settings.get("label") is None:
            raise UserError("A sweep on your own table needs a label. Name its column.")
        for role in ("label", "patient", "split", "images", "text"):
            if pd.api.types.is_list_like(settings.get(role)):
                settings[role] = one_name(settings[role], role)
        trial = plan_trial(dataset, methods=methods, seeds=seeds, **settings)
        if dry_run:
            return cost(trial.specs, store=store, scheduler=scheduler, workers=workers)
        return findings(trial, trial.train(store=store, scheduler=scheduler, workers=workers))

    settings |= {"aligned": aligned, "size": size, "attribute": attribute, "dial": dial}
    settings |= {"mechanism": mechanism, "strength": strength, "groupings": groupings, "seeds": seeds}
    where: dict[str, Any] = {"data": data, "store": store, "scheduler": scheduler, "workers": workers}
    return sweep_dataset(dataset, methods=methods, retrain=retrain, dry_run=dry_run, **where, **settings)
