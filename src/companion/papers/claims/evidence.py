"""The tables on which claims rest, from the runs that are recorded or stored. Nothing here trains."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from companion.datasets.dataset import DataAbsent
from companion.papers.expansion import Study
from companion.studies.briefs import briefs
from companion.studies.provenance import provenance
from companion.studies.results import tabulate
from companion.studies.scheduler import known
from companion.studies.spec import Run


class Fetched(NamedTuple):
    """A study's table, or None unless all its runs are there, with a sentence that says which."""

    table: pd.DataFrame | None
    words: str


@dataclass(frozen=True)
class Evidence:
    """A study as claims use it. `specs` takes `seeds` and `data`, and `name` fills the column `study`."""

    name: str
    words: str
    specs: Study
    #: Makes the table from the runs' scores. Without it their metrics will do, so brief records serve.
    table: Callable[[list[Run]], pd.DataFrame] | None = None

    def fetch(self, *, seeds: int | None, data: Any, store: Any) -> Fetched:
        try:
            specs = self.specs(seeds=seeds, data=data)
        except DataAbsent:
            return Fetched(None, f"{self.words}: no runs are recorded, and not all of the data is here.")
        runs = {} if self.table else briefs(specs)  # far quicker to read than scores
        runs |= known([spec for spec in specs if spec.key not in runs], store=store)
        if missing := sum(spec.key not in runs for spec in specs):
            return Fetched(None, f"{self.words}: {missing} of {len(specs)} runs are missing.")
        table = (self.table or tabulate)([runs[spec.key] for spec in specs])
        table["train_error"] = table.get("train_error", float("nan"))  # older runs lack it
        return Fetched(table.assign(study=self.name), provenance(table))


@dataclass(frozen=True)
class Summary:
    """A study that is kept as a table. `load` takes `seeds`, `data` and `store`; None means it is missing."""

    name: str
    words: str
    load: Callable[..., pd.DataFrame | None]

    def fetch(self, **asked: Any) -> Fetched:
        if (table := self.load(**asked)) is None:
            return Fetched(None, f"{self.words}: its table is missing.")
        return Fetched(table.assign(study=self.name), f"{self.words}.")


Source = Evidence | Summary
