"""Every claim of both papers, judged on the runs that exist."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from companion.errors import UserError
from companion.papers.claims.claim import Claim, Measure, Study
from companion.papers.claims.evidence import Found, fetch
from companion.papers.claims.rules import INCONCLUSIVE, NOT_RUN
from companion.papers.primer import claims as primer
from companion.papers.subgroups import claims as subgroups
from companion.papers.subgroups import explanations

PAPERS = {"Subgroups Matter": subgroups.CLAIMS + explanations.CLAIMS, "Primer": primer.CLAIMS}
_LATE = " This claim was listed after we had seen our runs."


def claims(
    *,
    level: float = 0.95,
    seeds: int | None = None,
    data: str | Path | None = None,
    store: str | Path | None = None,
) -> pd.DataFrame:
    """A verdict on every claim of both papers, from the recorded runs and those in `store`. Nothing trains.

    The columns start with `id`, `claim`, `paper` (the paper's figure, quoted), `ours`, `low`, `high` and
    `verdict`. A claim with several parts shows its least favourable, named in `part`. `rule` and `evidence`
    say how it was judged, and `basis` marks stand-ins. A claim that lacks any of its runs is "not run".

    `level` is the confidence of the intervals. `seeds` takes that many of every study, in place of the
    number recorded.
    """
    if not 0.5 < level < 1:
        raise UserError(f"The confidence level cannot be {level}. Give a number above 0.5 and below 1.")
    judge = Judge(partial(fetch, seeds=seeds, data=data, store=store), level)
    return pd.DataFrame(
        judge(claim) | {"source": source} for source, listed in PAPERS.items() for claim in listed
    )


class Judge:
    """Turns a claim into its row of `claims`. `find` gives a study's runs, and is asked once for each."""

    def __init__(self, find: Callable[[Study], Found], level: float = 0.95) -> None:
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

    def _table(self, studies: tuple[Study, ...], prepare: Measure | None) -> pd.DataFrame:
        if prepare:
            return prepare(self.table(studies, None), self.level)
        return pd.concat([self.find(study).table for study in studies] or [pd.DataFrame()], ignore_index=True)
