"""All 4,140 partitions of the eight cells, as heads on frozen features.

Their scores would fill the store many times over, so only each head's AUC is kept, in one table a seed.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from companion.analysis.words import heading, listed
from companion.datasets import catalogue
from companion.errors import UserError
from companion.folders import data_folder, store_folder
from companion.papers.subgroups.studies import SHORTCUT_DATASETS, partition_sample, shortcut
from companion.studies.results import tabulate
from companion.studies.scheduler import train, uses_recorded
from companion.studies.spec import RunSpec
from companion.studies.store import Store, recorded
from companion.theory.cells import PAPER_RATES
from companion.theory.partitions import partitions

SEEDS = 3
STORED_COLUMNS = ["grouping", "test_auc", "val_auc", "hardware", "precision", "commit"]
#: The training rows of the heads on the library's digits, when only a backbone is named.
_QUICK_SIZE = 800
_FINEST = "cells_01234567"


def templates(dataset: str, *, seeds: int | None = None, **settings: Any) -> list[RunSpec]:
    """For each seed, the run on the finest partition. Its key names that seed's table."""
    settings |= {"methods": ["reweighting"], "groupings": [_FINEST], "mode": "frozen"}
    return shortcut(dataset, seeds=seeds or SEEDS, **settings)


def networks(dataset: str, **settings: Any) -> list[RunSpec]:
    """The `partition_sample` on digits, which alone are cheap enough to train end to end."""
    return partition_sample(dataset, **settings) if catalogue.dataset(dataset).modality == "digits" else []


def is_stored(dataset: str, **settings: Any) -> bool:
    """Whether `every_grouping` would train nothing."""
    wanted = templates(dataset, **settings)
    return len(_stored(wanted, Store(store_folder(None)), retrain=False)) == len(wanted)


def on_the_page(dataset: str, **settings: Any) -> list[pd.DataFrame]:
    """A chapter's tables from `every_grouping`, under a notice of the data sets that are left out.

    `all` is those that need no training. With a `backbone`, it is a small study on the library's digits.
    """
    from companion.site.page import arguments, show_notice  # late, as the claims need no IPython

    if dataset != "all":
        return [every_grouping(dataset, **settings)]
    if settings.get("backbone"):
        names = ["mnist5k"]
        settings |= {"seeds": settings.get("seeds") or 1, "size": settings.get("size") or _QUICK_SIZE}
    else:
        names = [name for name in SHORTCUT_DATASETS if _at_hand(name, **settings)]
    if absent := [name for name in SHORTCUT_DATASETS if name not in names]:
        change = {"dataset": absent[0]} if names else {"backbone": "resnet18.tv_in1k"}
        title = heading(absent[0] if names else "mnist5k")
        small = f"The heads here have {settings['size']:,} training rows. " if "mnist5k" in names else ""
        show_notice(
            f"{small}This page leaves out the heads on {listed(map(heading, absent))}, which would "
            f"need new training. This command trains them on {title}, "
            "with a pretrained backbone that is downloaded on first use.",
            arguments().command(arguments().changed() | change),
        )
    return [every_grouping(name, **settings) for name in names]


def _at_hand(dataset: str, **settings: Any) -> bool:
    afresh = not uses_recorded(False) and catalogue.dataset(dataset).is_present(data_folder())
    return afresh or is_stored(dataset, **settings)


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


def held_out_r2(predictors: ArrayLike, outcome: ArrayLike, *, ties: ArrayLike, folds: int = 5) -> float:
    """Cross-validated R² of a quadratic in `predictors`, which has a row for each value of `outcome`.

    Rows with the same value of `ties` are held out together, so that a row is never predicted from its
    twin. The values are dealt to the folds in order, so each fold spans their range.

    >>> x = np.arange(20.0)
    >>> round(held_out_r2(x[:, None], 3 - x**2, ties=x), 6)
    1.0
    """
    x, y = np.asarray(predictors, dtype=float), np.asarray(outcome, dtype=float)
    fold = np.unique(np.round(np.asarray(ties, dtype=float), 9), return_inverse=True)[1] % folds
    if not fold.any() or not np.ptp(y):
        return np.nan
    pairs = combinations_with_replacement([np.ones(len(y)), *x.T], 2)
    terms, guess = np.column_stack([first * second for first, second in pairs]), np.empty(len(y))
    for held in (fold == each for each in np.unique(fold)):
        guess[held] = terms[held] @ np.linalg.lstsq(terms[~held], y[~held])[0]
    return float(1 - np.mean((y - guess) ** 2) / y.var())
