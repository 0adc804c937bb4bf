"""All 4,140 partitions of the eight cells, as heads on frozen features.

Their scores would fill the store many times over, so only each head's AUC is kept, in one table a seed.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from companion.errors import UserError
from companion.folders import data_folder, store_folder
from companion.papers.subgroups.studies import shortcut
from companion.studies.results import tabulate
from companion.studies.scheduler import train, uses_recorded
from companion.studies.spec import RunSpec
from companion.studies.store import Store, recorded
from companion.theory.cells import PAPER_RATES
from companion.theory.partitions import partitions

SEEDS = 3
STORED_COLUMNS = ["grouping", "test_auc", "val_auc", "hardware", "precision", "commit"]
_FINEST = "cells_01234567"


def templates(dataset: str, *, seeds: int | None = None, **settings: Any) -> list[RunSpec]:
    """For each seed, the run on the finest partition. Its key names that seed's table."""
    settings |= {"methods": ["reweighting"], "groupings": [_FINEST], "mode": "frozen"}
    return shortcut(dataset, seeds=seeds or SEEDS, **settings)


def at_hand(dataset: str, **settings: Any) -> bool:
    """Whether the heads need no training, or the book is being trained afresh and their data is present."""
    wanted = templates(dataset, **settings)
    if len(_stored(wanted, Store(store_folder(None)), retrain=False)) == len(wanted):
        return True
    return not uses_recorded(False) and wanted[0].data.source.is_present(data_folder())


def every_grouping(
    dataset: str = "mnist",
    *,
    seeds: int | None = None,
    aligned: Sequence[float] = PAPER_RATES,
    data: str | Path | None = None,
    store: str | Path | None = None,
    retrain: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """A row for each partition and seed, with `test_auc` and `val_auc`. The one-group partition is ERM.

    The method is `reweighting`: resampling's expected loss, on batches that all heads share.
    """
    writable = Store(store_folder(store))
    wanted = templates(dataset, seeds=seeds, aligned=aligned, data=data, **settings)
    tables = _stored(wanted, writable, retrain)
    if missing := {spec.data.key: spec for spec in wanted if spec.key not in tables}:
        writable.check_writable()
        names = partitions(aligned)["grouping"]
        changed = ["grouping"] if settings.get("selection") else ["grouping", "selection"]
        specs = [
            spec.model_copy(update=dict.fromkeys(changed, name))
            for spec in missing.values()
            for name in names
        ]
        finished: dict[str, list[pd.DataFrame]] = {draw: [] for draw in missing}
        for runs in train(specs, data=data):
            if failed := next((run for run in runs if run.error), None):
                raise UserError(f"{failed.spec} failed ({failed.error}). Change the settings, and try again.")
            parts, key = finished[runs[0].spec.data.key], missing[runs[0].spec.data.key].key
            parts.append(tabulate(runs)[STORED_COLUMNS])
            if sum(map(len, parts)) == len(names):
                table = pd.concat(parts).sort_values("grouping", ignore_index=True)
                writable.add_table(key, table.astype({"test_auc": "float32", "val_auc": "float32"}))
                tables[key] = writable.table(key).assign(origin="trained now")  # type: ignore[union-attr]
    return pd.concat([tables[spec.key].assign(**_described(spec)) for spec in wanted], ignore_index=True)


def _stored(wanted: list[RunSpec], own: Store, retrain: bool) -> dict[str, pd.DataFrame]:
    """The tables that exist, by key. A recorded one takes the place of the reader's own."""
    return {
        spec.key: table
        for source in ([own, recorded()] if uses_recorded(retrain) else [own])
        for spec in wanted
        if (table := source.table(spec.key)) is not None
    }


def _described(spec: RunSpec) -> dict[str, Any]:
    recipe = {"mode": spec.recipe.mode, "backbone": spec.recipe.backbone}
    return {"dataset": spec.data.dataset, "seed": spec.data.seed, "method": spec.method, **recipe}
