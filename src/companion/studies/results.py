"""Runs as a tidy table: one row a run, with its settings and its metrics."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from companion.analysis.metrics import accuracy, auc, best_threshold
from companion.settings import Settings, digest
from companion.studies.briefs import collect_in_brief
from companion.studies.spec import Run, RunSpec

_FIRST = ["dataset", "method", "grouping", "seed", "test_auc", "test_accuracy", "val_auc", "val_accuracy"]


def results(specs: Sequence[RunSpec], **where: Any) -> pd.DataFrame:
    """The table of `specs`, training any that are missing. Keywords go to `collect`."""
    return tabulate(collect_in_brief(specs, **where))


def tabulate(runs: Sequence[Run]) -> pd.DataFrame:
    """One row for each run, in order. docs/sweeps.md describes the columns. A failed run has no metrics."""
    records = [_described(run) for run in runs]
    by_draw = defaultdict(list)
    for index, run in enumerate(runs):
        if len(run.scores):  # a run that is recorded in brief has its metrics already
            by_draw[run.spec.data.key].append(index)
    for indices in by_draw.values():
        for name, values in _metrics([runs[index] for index in indices]).items():
            for index, value in zip(indices, values.tolist(), strict=True):
                records[index][name] = value
    table = pd.DataFrame(records)
    return table.reindex(columns=[*_FIRST, *table.columns.difference(_FIRST, sort=False)])


def thresholds(runs: Sequence[Run]) -> np.ndarray:
    """The logit above which each run of one draw predicts 1.

    By the design, it is the best on the validation rows, or a probability of one half.
    """
    if not runs[0].spec.data.design.tunes_threshold:
        return np.zeros(len(runs))
    val = (runs[0].rows["split"] == "val").to_numpy()
    return best_threshold(runs[0].rows["y"].to_numpy()[val], np.stack([run.scores[val] for run in runs]))


def _described(run: Run) -> dict[str, Any]:
    spec, recipe = run.spec, run.spec.recipe
    design = dict(spec.data.design)
    return {
        "dataset": spec.data.dataset,
        "method": spec.method,
        "grouping": spec.grouping,
        "seed": spec.data.seed,
        "selection": spec.selection,
        "design": design.pop("kind"),
        **design,
        **{name: getattr(recipe, name) for name in ("mode", "backbone", "hidden", "epochs", "decay_every")},
        **spec.options,
        **run.details,
        "origin": run.origin,
        "error": run.error,
        "key": spec.key,
        "pairing": spec.data.key + _name(recipe),
    }


@cache
def _name(settings: Settings) -> str:
    return digest(settings.described())


def _metrics(runs: list[Run]) -> dict[str, np.ndarray]:
    rows, scores = runs[0].rows, np.stack([run.scores for run in runs]).astype(np.float32)
    predictions = scores > thresholds(runs)[:, None]
    labels, is_test = rows["y"].to_numpy(), (rows["split"] == "test").to_numpy()
    attributes = {name: rows[name].to_numpy() for name in ("A", "S") if name in rows}
    found = {"constant": np.ptp(predictions[:, is_test].astype(np.int8), axis=1) == 0}
    for split, here in (("test", is_test), ("val", ~is_test)):
        found[f"{split}_auc"] = auc(labels[here], scores[:, here])
        found[f"{split}_accuracy"] = accuracy(labels[here], predictions[:, here])
        for name, attribute in attributes.items():
            groups = [here & (attribute == level) for level in (0, 1)]
            first, second = (accuracy(labels[group], predictions[:, group]) for group in groups)
            found |= {
                f"{split}_accuracy_{name}0": first,
                f"{split}_accuracy_{name}1": second,
                f"{split}_worst_{name}": np.fmin(first, second),
                f"{split}_gap_{name}": abs(first - second),
            }
        if "A" in attributes:
            cells = {(a, y): here & (attributes["A"] == a) & (labels == y) for a in (0, 1) for y in (0, 1)}
            right = {cell: accuracy(labels[rows], predictions[:, rows]) for cell, rows in cells.items()}
            found[f"{split}_worst_AY"] = np.fmin.reduce(list(right.values()))
            for a in (0, 1):
                group = here & (attributes["A"] == a)
                found[f"{split}_sensitivity_A{a}"] = right[a, 1]
                found[f"{split}_flagged_A{a}"] = accuracy(np.ones(group.sum()), predictions[:, group])
                found[f"{split}_logit_A{a}"] = scores[:, group].sum(1) / (group.sum() or np.nan)
    return found
