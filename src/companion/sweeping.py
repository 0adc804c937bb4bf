"""`sweep`: every method on every grouping and seed, training only what is missing."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from companion.advice.cohort import names, one_name
from companion.advice.findings import findings
from companion.advice.trial import READING, plan_trial
from companion.console import notice
from companion.datasets.catalogue import dataset as catalogued
from companion.datasets.designs import Design, Disease, Separability, Shortcut
from companion.errors import UserError
from companion.folders import store_folder
from companion.studies.planning import plan
from companion.studies.results import results
from companion.studies.scheduler import forecast, known
from companion.studies.spec import RunSpec
from companion.studies.store import Store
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
    methods, groupings = (None if given is None else names(given) for given in (methods, groupings))
    if settings.keys() & {*READING, "target", "top"} or not isinstance(dataset, str):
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
            with trial.staged() as folder:
                return _forecast(trial.specs, store, False, data=folder, scheduler=scheduler, workers=workers)
        return findings(trial, trial.train(store=store, scheduler=scheduler, workers=workers))

    design = _design(aligned, size, attribute=attribute, dial=dial, mechanism=mechanism, strength=strength)
    if methods is None:
        methods = ["erm"] if attribute else ["erm", "gdro", "resampling"]
    specs = plan(
        dataset, methods=methods, groupings=groupings, seeds=seeds, design=design, data=data, **settings
    )
    if dry_run:
        return _forecast(specs, store, retrain, data=data, scheduler=scheduler, workers=workers)
    table = results(specs, data=data, store=store, retrain=retrain, scheduler=scheduler, workers=workers)
    if (copy := catalogued(dataset).recorded_copy) and (table["origin"] == "recorded").any():
        notice(f"The recorded runs used their own copy of the data. {copy}")
    if constant := int(table["constant"].sum()) if "constant" in table else 0:
        notice(
            f"{constant} of {len(table)} runs predict one class for all test rows: see the column `constant`."
        )
    return table


def _forecast(specs: list[RunSpec], store: str | Path | None, retrain: bool, **where: Any) -> pd.DataFrame:
    found = known(specs, store=store, retrain=retrain)
    if missing := [spec for spec in specs if spec.key not in found]:
        Store(store_folder(store)).check_writable()
    seconds = round(sum(forecast(missing, **where).values()))
    return pd.DataFrame([{"runs": len(specs), "missing": len(missing), "seconds": seconds}])


def _design(aligned: Sequence[float] | None, size: int | None, **primer: Any) -> Design:
    given = {name: value for name, value in primer.items() if value is not None}
    if "attribute" not in given:
        if given:
            raise UserError(
                f"{min(given)} belongs to the primer's designs. Name an attribute too, or leave it out."
            )
        return Shortcut(size=size) if aligned is None else Shortcut(size=size, aligned=aligned)
    if aligned is not None:
        raise UserError(
            "aligned belongs to the first paper's design, and attribute to the primer's. Give one."
        )
    if given.get("mechanism", "none") != "none":
        return Disease(size=size, **{"strength": 0.25} | given)
    if "strength" in given:
        raise UserError("strength needs a mechanism: presentation, prevalence or annotation. Name one.")
    return Disease(size=size, **given) if "mechanism" in given else Separability(size=size, **given)
