"""Letting a grouping choose among trained runs, on validation rows alone."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from companion.analysis.metrics import accuracy, auc
from companion.errors import UserError
from companion.studies.results import tabulate, thresholds
from companion.studies.spec import Run
from companion.theory.groupings import grouping


def _validation(run: Run, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which stored rows are for validation, with their labels and groups."""
    val = (run.rows["split"] == "val").to_numpy()
    return val, run.rows["y"].to_numpy()[val], grouping(name).assign(run.rows[val], run.spec.data.seed)


def worst_group(
    runs: Sequence[Run], name: str, *, metric: Literal["accuracy", "auc"] = "accuracy"
) -> np.ndarray:
    """For runs of one draw, the lowest validation metric among the groups that have any rows."""
    val, labels, groups = _validation(runs[0], name)
    scores = np.stack([run.scores[val] for run in runs])
    if metric == "accuracy":
        scores = scores > thresholds(runs)[:, None]
    measure = accuracy if metric == "accuracy" else auc
    found = np.array(
        [measure(labels[groups == group], scores[:, groups == group]) for group in np.unique(groups)]
    )
    if np.isnan(found).any():
        raise UserError(f"A group of {name} holds one class, so it has no AUC. Select on accuracy instead.")
    return found.min(axis=0)


def select(runs: Sequence[Run], groupings: Sequence[str]) -> pd.DataFrame:
    """For each grouping and draw, the table row of the run with the best worst-group validation accuracy.

    The grouping `none` selects by overall accuracy. Its name goes in the column `grouping`, to compare
    with other methods, and in `selection`; `trained_on` keeps the grouping of the training itself.
    """
    runs = [run for run in runs if not run.error]
    table = tabulate(runs)
    chosen, names = [], []
    for indices in table.groupby([run.spec.data.key for run in runs], sort=False).indices.values():
        for name in groupings:
            chosen.append(indices[worst_group([runs[index] for index in indices], name).argmax()])
            names.append(grouping(name).name)
    picked = table.iloc[chosen].reset_index(drop=True)
    return picked.assign(trained_on=picked["grouping"], grouping=names, selection=names)
