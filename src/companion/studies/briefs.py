"""Runs that are recorded in brief: their metrics ship with the book, and their scores do not."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from companion.studies.scheduler import collect, known, uses_recorded
from companion.studies.spec import Run, RunSpec
from companion.studies.store import Store, recorded

#: The key of their one table among the records.
TABLE = "briefs"


@lru_cache(maxsize=1)
def _table(folder: Path, _files: tuple[Path, ...]) -> pd.DataFrame:
    table = Store(folder).table(TABLE)
    if table is None:
        return pd.DataFrame()
    arrays = table.select_dtypes(object, exclude=str)  # as Parquet gives a detail that was a list
    lists = arrays.map(lambda array: np.nan if array is None else array.tolist())
    return table.assign(**lists).drop(columns="origin").set_index("key")


def briefs(specs: Sequence[RunSpec], *, retrain: bool = False) -> dict[str, Run]:
    """Those of `specs` that are recorded in brief, by key. Each has its metrics in `details`, and no rows."""
    folder, wanted = recorded().folder, {spec.key: spec for spec in specs if uses_recorded(retrain)}
    table = _table(folder, tuple((folder / "tables" / TABLE).glob("*")))
    rows = table[table.index.isin(list(wanted))].dropna(axis=1, how="all").to_dict("index")
    return {
        str(key): Run(wanted[str(key)], details=dict(row), origin="recorded") for key, row in rows.items()
    }


def in_brief(table: pd.DataFrame, runs: Sequence[Run]) -> pd.DataFrame:
    """What is recorded of `runs`, given their `table`: the key, the metrics and the details."""
    details = {name for run in runs for name in run.details}
    kept = table[[c for c in table if c in {"key", "constant", *details} or c.startswith(("test_", "val_"))]]
    return kept.astype(dict.fromkeys(kept.select_dtypes(float), "float32")).sort_values("key")


def known_in_brief(specs: Sequence[RunSpec], **where: Any) -> dict[str, Run]:
    """`known`, where a run's metrics will do."""
    return briefs(specs, retrain=where.get("retrain", False)) | known(specs, **where)


def collect_in_brief(specs: Sequence[RunSpec], **where: Any) -> list[Run]:
    """`collect`, where a run's metrics will do."""
    runs = known_in_brief(specs, store=where.get("store"), retrain=where.get("retrain", False))
    runs |= {run.spec.key: run for run in collect([s for s in specs if s.key not in runs], **where)}
    return [runs[spec.key] for spec in specs]
