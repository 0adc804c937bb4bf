"""What a claim is, the evidence for it, and how the two give a verdict. Nothing here trains."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from companion.datasets.dataset import DataAbsent
from companion.papers.claims.rules import INCONCLUSIVE, NOT_RUN, Rule
from companion.papers.expansion import Study
from companion.studies.provenance import provenance
from companion.studies.results import tabulate
from companion.studies.scheduler import known
from companion.studies.spec import Run

#: Takes a table of runs and a confidence level. Gives rows of `part`, `estimate`, `low` and `high`.
Measure = Callable[[pd.DataFrame, float], pd.DataFrame]
Basis = Literal["paper's data", "exact", "stand-in"]

_LATE = " This claim was listed after we had seen our runs."
#: The columns that claims read. A narrow table is quicker to slice.
_READ = "^(test_|val_|(study|dataset|method|grouping|seed|aligned|attribute|dial|mechanism|key|pairing)$)"


@dataclass(frozen=True)
class Evidence:
    """A study as claims use it. `specs` takes `seeds` and `data`, and `name` fills the column `study`."""

    name: str
    words: str
    specs: Study
    table: Callable[[list[Run]], pd.DataFrame] = tabulate


class Elsewhere(NamedTuple):
    """Other evidence for a claim."""

    name: str
    words: str
    studies: tuple[Evidence, ...]
    basis: Basis = "stand-in"


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A claim in our words, the `paper`'s figure for it, and the `quantity` that `measure` computes."""

    #: Filled in by `listing`.
    id: str = ""
    section: str
    chapter: str
    claim: str
    paper: str
    quantity: str
    measure: Measure
    #: Turns the table of runs into the one that `measure` takes. Claims that share it compute it once.
    prepare: Callable[[pd.DataFrame, float], pd.DataFrame] | None = None
    rule: Rule
    studies: tuple[Evidence, ...] = ()
    basis: Basis = "paper's data"
    #: The evidence of a claim that needs no runs.
    evidence: str = ""
    #: Whether the claim was listed only after our runs had been seen.
    late: bool = False
    #: Other evidence for the same rule, and the paper's figure there if that differs.
    elsewhere: tuple[Elsewhere, ...] = ()
    paper_elsewhere: str = ""

    def also(self, *elsewhere: Elsewhere, paper: str = "") -> "Claim":
        return replace(self, elsewhere=elsewhere, paper_elsewhere=paper)


def listing(claims: Mapping[str, Claim]) -> list[Claim]:
    """Each claim under its id, followed by the same claim on each of its other kinds of evidence."""
    listed = []
    for id, claim in claims.items():
        listed.append(replace(claim, id=id))
        for name, words, studies, basis in claim.elsewhere:
            there = replace(claim, studies=studies, basis=basis, paper=claim.paper_elsewhere or claim.paper)
            listed.append(replace(there, id=f"{id}/{name}", claim=f"{words}: {claim.claim}"))
    return listed


class Fetched(NamedTuple):
    """A study's table, or None unless all its runs are there, with a sentence that says which."""

    table: pd.DataFrame | None
    words: str


def fetch(
    study: Evidence, *, seeds: int | None, data: str | Path | None, store: str | Path | None
) -> Fetched:
    try:
        specs = study.specs(seeds=seeds, data=data)
    except DataAbsent:
        return Fetched(None, f"{study.words}: no runs are recorded, and not all of the data is here.")
    runs = known(specs, store=store)
    if missing := sum(spec.key not in runs for spec in specs):
        return Fetched(None, f"{study.words}: {missing} of {len(specs)} runs are missing.")
    table = study.table([runs[spec.key] for spec in specs]).assign(study=study.name)
    read = table.filter(regex=_READ).assign(train_error=table.get("train_error", np.nan))  # not in every run
    return Fetched(read, provenance(table))


class Judge:
    """Turns a claim into its row of `companion.claims`. `find` is asked once for each study's runs."""

    def __init__(self, find: Callable[[Evidence], Fetched], level: float = 0.95) -> None:
        self.find, self.table, self.level = cache(find), cache(self._table), level

    def __call__(self, claim: Claim) -> dict[str, Any]:
        found = [self.find(study) for study in claim.studies]
        lacking = [each for each in found if each.table is None]
        row = {
            "id": claim.id,
            "claim": claim.claim,
            "paper": claim.paper,
            **dict.fromkeys(("ours", "low", "high"), np.nan),
            "verdict": NOT_RUN,
            "part": "",
            "rule": f"{claim.quantity}. {claim.rule.words}" + _LATE * claim.late,
            "evidence": " ".join(dict.fromkeys(each.words for each in lacking or found)) or claim.evidence,
            "basis": claim.basis,
            "chapter": claim.chapter,
            "section": claim.section,
        }
        if lacking:
            return row

        table, rule = self.table(claim.studies, claim.prepare), claim.rule
        parts = claim.measure(table, self.level)
        if parts.empty:
            return row | {"verdict": INCONCLUSIVE, "part": "no pair meets the condition"}
        verdict, weakest = rule.judge(
            claim.measure(table, rule.level(self.level)) if rule.one_sided else parts
        )
        shown = parts.iloc[weakest]
        numbers = {"ours": float(shown["estimate"]), "low": float(shown["low"]), "high": float(shown["high"])}
        return row | numbers | {"verdict": verdict, "part": shown["part"]}

    def _table(self, studies: tuple[Evidence, ...], prepare: Measure | None) -> pd.DataFrame:
        if prepare:
            return prepare(self.table(studies, None), self.level)
        return pd.concat([self.find(study).table for study in studies] or [pd.DataFrame()], ignore_index=True)
