"""What a claim is: one statement with one rule, and the testbeds on which it is judged."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import pandas as pd

from companion.papers.claims.evidence import Source
from companion.papers.claims.rules import Rule

#: Takes a table of runs and a confidence level. Gives rows of `part`, `estimate`, `low` and `high`.
Measure = Callable[[pd.DataFrame, float], pd.DataFrame]


class Check(NamedTuple):
    """A test of whether an experiment could decide anything. It must ignore the claim's outcome."""

    #: Takes a table of runs. Gives a sentence on why they cannot decide, or "" if they can.
    objection: Callable[[pd.DataFrame], str]
    #: Runs of its own, always on as many seeds as are recorded. With none, it reads the claim's.
    studies: tuple[Source, ...] = ()


class Testbed(NamedTuple):
    """Where a claim is judged. `name` ends the id of its verdicts, and `title` is for readers."""

    name: str
    title: str
    studies: tuple[Source, ...] = ()
    basis: Literal["paper's data", "exact", "stand-in"] = "stand-in"
    checks: tuple[Check, ...] = ()
    #: The paper's figure here, if it is not the claim's.
    paper: str = ""

    def using(self, *studies: Source) -> "Testbed":
        return self._replace(studies=studies)


EXACT = Testbed("exact", "Exact calculation", basis="exact")


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A claim in words that read alone, the `paper`'s figure for it, and the `quantity` that is measured."""

    #: Filled in by `listing`.
    id: str = ""
    chapter: str
    claim: str
    #: A hypothesis of ours has neither.
    section: str = ""
    paper: str = ""
    quantity: str
    measure: Measure
    #: Turns the table of runs into the one that `measure` takes. Claims that share it compute it once.
    prepare: Measure | None = None
    rule: Rule
    #: The verdict on the first has the claim's id, and that on another has `id/name`.
    testbeds: tuple[Testbed, ...] = (EXACT,)
    #: Made on every testbed, after its own.
    checks: tuple[Check, ...] = ()
    #: Whether the claim was listed only after our runs had been seen.
    late: bool = False


def listing(claims: Mapping[str, Claim]) -> list[Claim]:
    """Each claim, under its id."""
    return [replace(claim, id=id) for id, claim in claims.items()]
