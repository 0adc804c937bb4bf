"""From a claim and its evidence to a verdict on each of its testbeds."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from companion.analysis.words import heading
from companion.papers.claims.claim import Check, Claim, Measure, Testbed
from companion.papers.claims.evidence import Fetched, Source
from companion.papers.claims.rules import INCONCLUSIVE, NOT_RUN, UNINFORMATIVE

_LATE = " This was listed after we had seen our runs."
Studies = tuple[Source, ...]


class Judge:
    """Turns a claim into its rows of `companion.claims`. `find` takes a study and a number of seeds."""

    def __init__(
        self, find: Callable[[Source, int | None], Fetched], level: float = 0.95, seeds: int | None = None
    ) -> None:
        self.level, self.seeds = level, seeds
        self.find, self.table, self.objection = cache(find), cache(self._table), cache(self._objection)

    def __call__(self, claim: Claim) -> list[dict[str, Any]]:
        return [self.row(claim, testbed) for testbed in claim.testbeds]

    def row(self, claim: Claim, testbed: Testbed) -> dict[str, Any]:
        checks = (*testbed.checks, *claim.checks)
        found = [self.find(study, self.seeds) for study in testbed.studies]
        lacking = [each for each in found if each.table is None] or [
            each
            for check in checks
            for study in check.studies
            if (each := self.find(study, None)).table is None
        ]
        row = {
            "id": claim.id if testbed is claim.testbeds[0] else f"{claim.id}/{testbed.name}",
            "claim": claim.claim,
            "paper": testbed.paper or claim.paper,
            **dict.fromkeys(("ours", "low", "high"), np.nan),
            "verdict": NOT_RUN,
            "part": "",
            "rule": f"{claim.quantity}. {claim.rule.words}" + _LATE * claim.late,
            "evidence": " ".join(dict.fromkeys(each.words for each in lacking or found))
            or "Computed exactly.",
            "basis": testbed.basis,
            "chapter": claim.chapter,
            "section": claim.section,
            "source": "",
            "entry": claim.id,
            "testbed": testbed.title,
            "figure": "",
            "reason": "",
        }
        if lacking:
            return row
        row |= self._measured(claim, self.table(testbed.studies, self.seeds, claim.prepare))
        objections = (self.objection(check, check.studies or testbed.studies) for check in checks)
        if reason := next(filter(None, objections), ""):
            row |= {"verdict": UNINFORMATIVE, "reason": reason}
        return row

    def _measured(self, claim: Claim, table: pd.DataFrame) -> dict[str, Any]:
        rule, parts = claim.rule, claim.measure(table, self.level)
        if parts.empty:
            return {"verdict": UNINFORMATIVE, "reason": "Nothing here meets the claim's condition."}
        judged = claim.measure(table, rule.level(self.level)) if rule.one_sided else parts
        verdict, weakest = rule.judge(judged)
        shown, reason = parts.iloc[weakest], ""
        if rule.one_sided and pd.notna(shown["low"]):
            figure = rule.figure(*judged.iloc[weakest][["estimate", "low", "high"]])
            reason = f"The rule reads the {100 * rule.level(self.level):g}% interval: {figure}."
        elif verdict == INCONCLUSIVE and not rule.by_test and pd.isna(shown["low"]):
            reason = "There is no interval to judge."
        numbers = {"ours": float(shown["estimate"]), "low": float(shown["low"]), "high": float(shown["high"])}
        part = ", ".join(map(heading, shown["part"].split(", ")))
        figure = rule.figure(*numbers.values()) + f", for {part}" * bool(part)
        return numbers | {"verdict": verdict, "part": shown["part"], "figure": figure, "reason": reason}

    def _objection(self, check: Check, studies: Studies) -> str:
        return check.objection(self.table(studies, None if check.studies else self.seeds, None))

    def _table(self, studies: Studies, seeds: int | None, prepare: Measure | None) -> pd.DataFrame:
        if prepare:
            return prepare(self.table(studies, seeds, None), self.level)
        tables = [self.find(study, seeds).table for study in studies]
        return pd.concat(tables or [pd.DataFrame()], ignore_index=True)
