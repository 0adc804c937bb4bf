"""A sweep on a data set: every method on every grouping and seed, training only what is missing."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from companion.console import notice
from companion.datasets.dataset import Dataset
from companion.datasets.designs import Design, Disease, Separability, Shortcut
from companion.errors import UserError, unknown
from companion.plugins import resolved
from companion.studies.planning import plan
from companion.studies.results import results
from companion.studies.scheduler import cost

_DESIGNS = {"shortcut": Shortcut, "separability": Separability, "disease": Disease}


def sweep_dataset(
    dataset: str | Dataset,
    *,
    design: str | Design | type[Design] | None = None,
    methods: Sequence[Any] | None = None,
    data: str | Path | None = None,
    store: str | Path | None = None,
    retrain: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
    dry_run: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """A row for each run. `settings` are the fields of the design, and the keywords of `plan`."""
    settings = {name: value for name, value in settings.items() if value is not None}
    chosen = _design(resolved(design), settings)
    if methods is None:
        methods = ["erm"] if hasattr(chosen, "attribute") else ["erm", "gdro", "resampling"]
    specs = plan(dataset, methods=methods, design=chosen, data=data, **settings)
    where: dict[str, Any] = {"data": data, "store": store, "retrain": retrain}
    where |= {"scheduler": scheduler, "workers": workers}
    if dry_run:
        return cost(specs, **where)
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
        given = (
            "shortcut"
            if "attribute" not in settings
            else "disease"
            if "mechanism" in settings
            else "separability"
        )
    if isinstance(given, str):
        if given.casefold() not in _DESIGNS:
            raise unknown("design", given, _DESIGNS)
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
