"""The three steps of the chapter `your_data`, on a reader's table or on HAM10000.

HAM10000's results ship with the book as summary tables: estimates for groups, and no row of the data.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from companion.advice.audit.auditing import DETAILS, audit
from companion.advice.coding.counts import FEW_ROWS
from companion.advice.trial.findings import COLUMNS, ERM, findings, on_test_rows
from companion.advice.trial.planning import METHODS, Trial, plan_trial
from companion.datasets.designs import Separability
from companion.datasets.draws import draw
from companion.datasets.sources.ham10000 import LAYOUT
from companion.datasets.sources.layout import Checked
from companion.errors import UserError
from companion.folders import data_folder
from companion.papers.features import features_of
from companion.settings import digest
from companion.studies.planning import plan
from companion.studies.scheduler import uses_recorded
from companion.studies.spec import Run
from companion.studies.store import recorded

_HAM10000: dict[str, Any] = {
    "label": "dx",
    "positive": ["mel", "bcc", "akiec"],
    "attributes": ["age", "sex", "localization"],
    "patient": "lesion_id",
    "missing": "drop",
}
_SEEDS = 5
_FIXED = ("features", "embeddings", "images", "image_folder", "text")
_SCORE = "ERM's score"


@dataclass(frozen=True)
class Steps:
    """What the three commands say of one table. Each result's `attrs["source"]` says where it comes from."""

    #: Those of `sweep`, with HAM10000's filled in.
    options: dict[str, Any]
    seeds: int
    #: Of the training rows.
    advise: pd.DataFrame
    #: Of the first seed's ERM model, on the test rows. Tiny groups are left out.
    audit: pd.DataFrame
    sweep: pd.DataFrame


def steps(file: str = "", *, seeds: int = 0, **options: Any) -> Steps:
    """Advise, audit and sweep on a `file`, or with none on HAM10000. `seeds=0` takes all that are recorded.

    `options` are those of `sweep`, of which an empty one is left out.
    """
    options, seeds = {name: value for name, value in options.items() if value}, seeds or _SEEDS
    if file:
        if not {"label", "attributes"} <= options.keys():
            raise UserError("Your own file needs the parameters label and attributes. Give both.")
        tables = _computed(plan_trial(file, seeds=seeds, **options), options)
        for table in tables:
            table.attrs["source"] = f"Computed here, from {Path(file).name}."
        return Steps(options, seeds, *tables)

    if stray := [name for name in _FIXED if name in options]:
        raise UserError(f"The parameter {stray[0]} is for your own table. Give file too, or leave it out.")
    options, folder = _HAM10000 | options, data_folder()
    stored = [recorded().table(key) for key in _keys(options, seeds, folder)] if uses_recorded(False) else []
    origin, tables = "Recorded", [table.drop(columns="origin") for table in stored if table is not None]
    if len(tables) < 3:
        origin, tables = "Computed here", _computed(_on_ham10000(options, seeds, folder), options)
    source = f"{origin}: HAM10000."
    models = f"{source} Linear heads on frozen {Path(options.get('backbone', 'ResNet-18')).name}."
    for table, words in zip(tables, (source, models, models), strict=True):
        table.attrs["source"] = words
    return Steps(options, seeds, *tables)


def summaries(*, data: str | Path | None = None, **where: Any) -> dict[str, pd.DataFrame]:
    """The tables to record, by key: computed afresh from `data`, for each number of seeds up to the most."""
    tables: dict[str, pd.DataFrame] = {}
    for seeds in range(_SEEDS, 0, -1):
        computed = _computed(_on_ham10000(_HAM10000, seeds, data_folder(data)), _HAM10000, **where)
        tables = dict(zip(_keys(_HAM10000, seeds, data_folder(data)), computed, strict=True)) | tables
    if any(table.attrs.get("failed") for table in tables.values()):
        raise UserError("A run on HAM10000 failed, so nothing was recorded. Mend that first.")
    return tables


def _keys(options: dict[str, Any], seeds: int, folder: Path) -> list[str]:
    """The keys of the three tables. Those of some heads stand for the data, the code and the recipe."""
    heads = [spec.key for spec in plan("ham10000", methods=METHODS, groupings="A", data=folder)]
    each = {"advise": None, "audit": None, "sweep": seeds}
    return [
        digest(["your_data", step, heads, options, count, COLUMNS, DETAILS]) for step, count in each.items()
    ]


def _computed(trial: Trial, options: dict[str, Any], **where: Any) -> list[pd.DataFrame]:
    ranking = trial.advice.groupings.drop(columns="attributes")
    ranking.attrs = trial.advice.summary()
    del ranking.attrs["weights"]  # It counts the rows of tiny groups, which are not to be recorded.
    runs = trial.train(**where)
    return [
        ranking,
        _audited(trial, runs[trial.arms[ERM][0].key], options.get("patient")),
        findings(trial, runs),
    ]


def _audited(trial: Trial, run: Run, patient: str | None) -> pd.DataFrame:
    coded, test = trial.table.coded, trial.table.rows("test")
    if run.error:
        raise UserError(f"ERM failed ({run.error}), so there is nothing to audit. Check the inputs.")
    scores, threshold = on_test_rows(run)
    label = coded.label.name
    gaps = audit(
        coded.rows[test].assign(
            **{label: np.where(coded.label.codes[test], "positive", "negative"), _SCORE: scores}
        ),
        label=label,
        score=_SCORE,
        attributes=list(coded.attributes),
        patient=patient,
        threshold=float(np.nextafter(threshold, np.inf)),  # an audit flags a score that equals it
        bins={name: column.cuts or 0 for name, column in coded.attributes.items()},
        missing="keep",
    )
    sizes = gaps[gaps["metric"] == "auc"].set_index(["attribute", "group"])["n"]
    tiny = pd.MultiIndex.from_frame(gaps[["attribute", "group"]]).isin(sizes.index[sizes < FEW_ROWS])
    return gaps[~tiny].reset_index(drop=True)


def _on_ham10000(options: dict[str, Any], seeds: int, folder: Path) -> Trial:
    """The trial on the publisher's metadata and the other chapters' frozen features, where age is known."""
    options = dict(options)
    backbone = options.pop("backbone", None)
    spec = plan("ham10000", design=Separability(attribute="age"), data=folder, backbone=backbone)[0]
    drawn, file = draw(spec.data, folder), LAYOUT.find(folder).tables["metadata"]
    metadata = Checked.read(
        file, "image_id", options["label"], options["patient"], *options["attributes"]
    ).cells

    features = features_of(drawn, spec.recipe)
    embeddings = pd.DataFrame(features, drawn.rows["id"]).reindex(metadata["image_id"]).to_numpy()
    return plan_trial(metadata, embeddings=embeddings, seeds=seeds, **options)
