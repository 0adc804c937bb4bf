"""The three steps of the chapter `your_data`, on a reader's table or on HAM10000.

HAM10000's results ship with the book as summary tables: estimates for groups, and no row of the data.
"""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from companion.advice.audit.auditing import audit
from companion.advice.coding.counts import FEW_ROWS
from companion.advice.trial.findings import ERM, findings, on_test_rows
from companion.advice.trial.planning import METHODS, Trial, plan_trial
from companion.datasets import catalogue
from companion.datasets.designs import Separability
from companion.errors import UserError
from companion.folders import data_folder
from companion.papers.recording import check_checkout
from companion.settings import digest
from companion.studies.planning import plan
from companion.studies.scheduler import uses_recorded
from companion.studies.spec import Run
from companion.studies.store import recorded

HAM10000: dict[str, Any] = {
    "label": "dx",
    "positive": ["mel", "bcc", "akiec"],
    "attributes": ["age", "sex", "localization"],
    "patient": "lesion_id",
    "missing": "drop",
}
SEEDS = 5
_FIXED = ("features", "embeddings", "images", "image_folder", "text")
_SCORE = "ERM's score"


class Walkthrough:
    """Takes the options of `sweep`, of which an empty one is left out. With no `file` it is HAM10000.

    Each step returns a table whose `attrs["source"]` says where its numbers come from. `afresh` ignores
    the recorded tables.
    """

    def __init__(
        self,
        file: str = "",
        *,
        seeds: int = 0,
        data: str | Path | None = None,
        where: dict[str, Any] | None = None,
        afresh: bool = False,
        **options: Any,
    ) -> None:
        given = {name: value for name, value in options.items() if value}
        if file and not {"label", "attributes"} <= given.keys():
            raise UserError("Your own file needs the parameters label and attributes. Give both.")
        if not file and (stray := [name for name in _FIXED if name in given]):
            raise UserError(
                f"The parameter {stray[0]} is for your own table. Give file too, or leave it out."
            )
        self.file, self.seeds, self.data, self.where = file, seeds or SEEDS, data_folder(data), where or {}
        self.options = given if file else HAM10000 | given
        self.recorded = not file and uses_recorded(afresh)

    def advise(self) -> pd.DataFrame:
        """What `advise` says of the training rows."""
        return self._step("advise", self._ranking)

    def audit(self) -> pd.DataFrame:
        """What `audit` says of the first seed's ERM model, on the test rows. Tiny groups are left out."""
        return self._step("audit", self._gaps)

    def sweep(self) -> pd.DataFrame:
        """What `sweep` says."""
        return self._step("sweep", lambda: findings(self._trial, self._runs))

    def key(self, step: str) -> str:
        seeds = self.seeds if step == "sweep" else None
        heads = plan("ham10000", methods=METHODS, groupings="A", data=self.data)  # for their code and recipe
        return digest(["your_data", step, [spec.key for spec in heads], self.options, seeds])

    def _step(self, step: str, compute: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        entry = catalogue.dataset("ham10000")
        table = recorded().table(self.key(step)) if self.recorded else None
        origin = "Computed here" if table is None else "Recorded"
        table = compute() if table is None else table.drop(columns="origin")
        source = f"{origin}, from {Path(self.file).name or f'HAM10000, by {entry.credit}'}."
        if not self.file and step != "advise":
            copy = entry.recorded_copy if self._identity == entry.recorded_identity else ""
            backbone = Path(self.options.get("backbone", "ResNet-18")).name
            source += f" Linear heads on frozen {backbone}. {copy}"
        table.attrs["source"] = source.strip()
        return table

    @cached_property
    def _identity(self) -> str:
        return catalogue.dataset("ham10000").identity(self.data)

    @cached_property
    def _trial(self) -> Trial:
        if self.file:
            return plan_trial(self.file, seeds=self.seeds, **self.options)
        options = dict(self.options)
        columns = [options["label"], options["patient"], *options["attributes"]]
        metadata, embeddings = _ham10000(self.data, options.pop("backbone", None), columns)
        return plan_trial(metadata, embeddings=embeddings, seeds=self.seeds, **options)

    @cached_property
    def _runs(self) -> dict[str, Run]:
        return self._trial.train(**self.where)

    def _ranking(self) -> pd.DataFrame:
        ranking = self._trial.advice.groupings.drop(columns="attributes")
        ranking.attrs = self._trial.advice.summary()
        return ranking

    def _gaps(self) -> pd.DataFrame:
        coded, test = self._trial.table.coded, self._trial.table.rows("test")
        if (run := self._runs[self._trial.arms[ERM][0].key]).error:
            raise UserError(f"ERM failed ({run.error}), so there is nothing to audit. Check the inputs.")
        scores, threshold = on_test_rows(run)
        label = coded.label.name
        gaps = audit(
            coded.rows[test].assign(**{label: coded.label.codes[test], _SCORE: scores}),
            label=label,
            score=_SCORE,
            attributes=list(coded.attributes),
            patient=self.options.get("patient"),
            threshold=float(np.nextafter(threshold, np.inf)),  # an audit flags a score that equals it
            bins={name: column.cuts or 0 for name, column in coded.attributes.items()},
            missing="keep",
        )
        sizes = gaps[gaps["metric"] == "auc"].set_index(["attribute", "group"])["n"]
        tiny = pd.MultiIndex.from_frame(gaps[["attribute", "group"]]).isin(sizes.index[sizes < FEW_ROWS])
        return gaps[~tiny].reset_index(drop=True)


def _ham10000(folder: Path, backbone: str | None, columns: list[str]) -> tuple[pd.DataFrame, np.ndarray]:
    """The publisher's metadata, and the frozen features that the other chapters use, where age is known."""
    from companion.datasets.draws import draw
    from companion.datasets.sources.checked import Checked
    from companion.datasets.sources.ham10000 import LAYOUT

    spec = plan("ham10000", design=Separability(attribute="age"), data=folder, backbone=backbone)[0]
    drawn, file = draw(spec.data, folder), LAYOUT.find(folder).tables["metadata"]
    metadata = Checked.read(file, "image_id", *columns).cells

    from companion.training import hardware
    from companion.training.pretrained import embedding

    features = embedding.embed(drawn, spec.recipe, hardware.choose()).numpy()
    return metadata, pd.DataFrame(features, drawn.rows["id"]).reindex(metadata["image_id"]).to_numpy()


def record(*, data: str | Path | None = None, **where: Any) -> pd.DataFrame:
    """Write the chapter's tables afresh to `book/recorded`, for each number of seeds up to its own."""
    check_checkout()
    tables = {}
    for seeds in range(SEEDS, 0, -1):
        walk = Walkthrough(seeds=seeds, data=data, where=where, afresh=True)
        for step in (walk.advise, walk.audit, walk.sweep):
            if (key := walk.key(step.__name__)) not in tables:
                tables[key] = step()
    if any(table.attrs.get("failed") for table in tables.values()):
        raise UserError("A run on HAM10000 failed, so nothing was recorded. Mend that first.")
    for key, table in tables.items():
        written = recorded().add_table(key, table)
        for earlier in set(written.parent.iterdir()) - {written}:
            earlier.unlink()
    return pd.DataFrame([{"study": "your_data (tables)", "runs": len(tables)}])
