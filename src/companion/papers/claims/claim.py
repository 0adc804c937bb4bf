"""What a claim is, and the studies on which one can be judged."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import pandas as pd

from companion.papers.claims.rules import Rule
from companion.studies.results import tabulate
from companion.studies.spec import Run, RunSpec

#: Takes a table of runs and a confidence level. Gives rows of `part`, `estimate`, `low` and `high`.
Measure = Callable[[pd.DataFrame, float], pd.DataFrame]
Basis = Literal["paper's data", "exact", "stand-in"]


@dataclass(frozen=True)
class Study:
    """Runs that are fetched together. `specs` takes `seeds` and `data`; `name` fills the column `study`."""

    name: str
    words: str
    specs: Callable[..., list[RunSpec]]
    table: Callable[[list[Run]], pd.DataFrame] = tabulate


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A claim in our words, the `paper`'s figure for it, and the `quantity` that `measure` computes."""

    id: str
    section: str
    chapter: str
    claim: str
    paper: str
    quantity: str
    measure: Measure
    #: Turns the table of runs into the one that `measure` takes. Claims that share it compute it once.
    prepare: Callable[[pd.DataFrame, float], pd.DataFrame] | None = None
    rule: Rule
    studies: tuple[Study, ...] = ()
    basis: Basis = "paper's data"
    #: The evidence of a claim that needs no runs.
    evidence: str = ""
    #: Whether the claim was listed only after our runs had been seen.
    late: bool = False

    def also(self, *others: "Elsewhere") -> list["Claim"]:
        """This claim, then the same rule on other evidence."""
        return [self] + [
            replace(
                self,
                id=f"{self.id}/{other.name}",
                claim=f"{other.words}: {self.claim}",
                paper=other.paper or self.paper,
                studies=other.studies,
                basis=other.basis,
            )
            for other in others
        ]


@dataclass(frozen=True)
class Elsewhere:
    """Other evidence for a claim, with the `paper`'s figure there if that differs."""

    name: str
    words: str
    studies: tuple[Study, ...]
    basis: Basis = "stand-in"
    paper: str = ""
