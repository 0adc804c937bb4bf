"""`sweep`: every method on every grouping and seed, training only what is missing."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from companion.console import notice
from companion.datasets.designs import Design, Disease, Separability, Shortcut
from companion.errors import UserError
from companion.studies.planning import plan
from companion.studies.results import results
from companion.studies.scheduler import forecast, known


def sweep(
    dataset: str = "mnist",
    *,
    methods: Sequence[str] | None = None,
    groupings: Sequence[str] | None = None,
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
    """
    design = _design(aligned, size, attribute=attribute, dial=dial, mechanism=mechanism, strength=strength)
    if methods is None:
        methods = ["erm"] if attribute else ["erm", "gdro", "resampling"]
    specs = plan(
        dataset, methods=methods, groupings=groupings, seeds=seeds, design=design, data=data, **settings
    )
    if dry_run:
        found = known(specs, store=store, retrain=retrain)
        missing = [spec for spec in specs if spec.key not in found]
        return pd.DataFrame(
            [{"runs": len(specs), "missing": len(missing), "seconds": round(forecast(missing, workers))}]
        )
    table = results(specs, data=data, store=store, retrain=retrain, scheduler=scheduler, workers=workers)
    if constant := int(table["constant"].sum()) if "constant" in table else 0:
        notice(
            f"{constant} of {len(table)} runs predict one class for all test rows: see the column `constant`."
        )
    return table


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
