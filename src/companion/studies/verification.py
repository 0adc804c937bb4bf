"""Retraining a sample of the recorded runs, to check that this code still gives them."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from companion.datasets.catalogue import DATASETS
from companion.errors import UserError
from companion.folders import data_folder
from companion.methods import METHODS
from companion.methods.fingerprint import edited
from companion.studies.results import tabulate
from companion.studies.scheduler import train
from companion.studies.spec import Run, RunSpec
from companion.studies.store import Store, recorded

#: How far a retrained run may stray. Rounding differs between machines, and training magnifies it.
#: docs/store.md gives the measurement behind each.
AUC_TOLERANCE = 0.06
PROBABILITY_TOLERANCE = 0.15
LEAST_CORRELATION = 0.85
#: Below this AUC a model has learned next to nothing, and its scores need not correlate.
LEARNED = 0.6
_COMMIT_DIGITS = 40


def _is_quick(spec: RunSpec) -> bool:
    return spec.recipe.mode != "finetune" and (spec.data.design.size or 0) <= 10_000


def _can_retrain(spec: RunSpec, code: dict[str, str]) -> bool:
    """A store keeps no reader's table, backbone folder or code, and earlier code is gone."""
    recipe = spec.recipe
    return (
        spec.data.dataset in DATASETS
        and not spec.data.code
        and (not recipe.backbone or len(recipe.backbone_identity) == _COMMIT_DIGITS)
        and spec.code == code.get(spec.method)
    )


def _across_designs(specs: list[RunSpec], rng: np.random.Generator) -> list[RunSpec]:
    """In a random order that takes from each design in turn, so that few runs check both papers."""
    kinds = pd.Series([spec.data.design.kind for spec in specs]).sample(frac=1, random_state=rng)
    return [specs[index] for index in kinds.groupby(kinds).cumcount().sort_values(kind="stable").index]


def verify(
    *,
    sample: int = 3,
    seed: int | None = None,
    slow: bool = False,
    data: str | Path | None = None,
    records: str | Path | None = None,
) -> pd.DataFrame:
    """Retrain `sample` recorded runs, drawn from those whose data is at hand. `agrees` is the outcome.

    A run agrees if its rows are the same, its test AUC is within `AUC_TOLERANCE`, its probabilities are on
    average within `PROBABILITY_TOLERANCE`, and its scores correlate with the recorded ones by
    `LEAST_CORRELATION` or more. The sample takes from each design in turn. `slow` lets fine-tuning and
    full-size runs be drawn too. `records` checks another store in place of the book's, less any runs on a
    reader's table or backbone folder, or by code that has since changed.
    """
    if sample < 1 or (seed or 0) < 0:
        raise UserError("sample counts runs from 1, and seed is a number from 0. Give such numbers.")
    folder, store = data_folder(data), Store(Path(records), "recorded") if records else recorded()
    code = {name: edited(info) for name, info in METHODS.items()}
    specs = [spec for spec in store.specs() if _can_retrain(spec, code)]
    sources = {spec.data.source for spec in specs}
    identities = {each.name: each.identity(folder) for each in sources if each.is_present(folder)}
    specs = [
        spec
        for spec in specs
        if spec.data.identity == identities.get(spec.data.dataset) and (slow or _is_quick(spec))
    ]
    if not specs:
        raise UserError(
            f"{store.folder} has no run whose data is in {folder}. Name the data folder with --data."
        )
    chosen = _across_designs(specs, np.random.default_rng(seed))[:sample]
    before = store.find(chosen)
    again = [run for runs in train(chosen, data=folder) for run in runs]
    return pd.DataFrame([compare(before[run.spec.key], run) for run in again])


def _values(rows: pd.DataFrame) -> pd.DataFrame:
    """The store keeps a column's values, but not whether its type allows missing ones."""
    return rows.set_index("split").astype(float)


def compare(before: Run, again: Run) -> dict[str, object]:
    same_rows = not again.error and _values(before.rows).equals(_values(again.rows))
    old, new = (tabulate([run]).iloc[0] for run in (before, again))
    correlation = drift = np.nan
    if same_rows:
        identical = np.array_equal(before.scores, again.scores)
        correlation = 1.0 if identical else np.corrcoef(before.scores, again.scores, dtype=np.float64)[0, 1]
        drift = np.abs(expit(before.scores, dtype=np.float64) - expit(again.scores, dtype=np.float64)).mean()
    return dict(old[["dataset", "design", "method", "grouping", "seed", "key"]]) | {
        "recorded_auc": old["test_auc"],
        "retrained_auc": new["test_auc"],
        "correlation": correlation,
        "probability_change": drift,
        "agrees": bool(
            same_rows
            and abs(old["test_auc"] - new["test_auc"]) <= AUC_TOLERANCE
            and drift <= PROBABILITY_TOLERANCE
            and (correlation >= LEAST_CORRELATION or new["test_auc"] < LEARNED)
        ),
    }
