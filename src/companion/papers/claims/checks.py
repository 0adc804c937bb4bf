"""Checks that ignore a claim's outcome. A testbed that fails one is a control, and judges nothing."""

import pandas as pd

from companion.analysis.inference import MARGIN
from companion.analysis.intervals import pooled
from companion.analysis.words import number
from companion.papers.claims.claim import Check, Measure
from companion.papers.claims.evidence import Evidence, Source
from companion.papers.claims.measures import contrast
from companion.papers.claims.rules import REPLICATES, Rule, above

#: A testbed stays a control, or not, whatever confidence the verdicts are asked at.
_LEVEL = 0.95


def requires(measure: Measure, rule: Rule, reason: str, *studies: Source) -> Check:
    """The check that every part of `measure` meets `rule`. `reason` may name the worst as `{figure}`.

    One seed gives no interval, and then the estimate must meet the rule.
    """

    def objection(table: pd.DataFrame) -> str:
        parts = measure(table, rule.level(_LEVEL))
        ends = {end: parts[end].fillna(parts["estimate"]) for end in ("low", "high")}
        verdict, worst = rule.judge(parts.assign(**ends))
        figure = rule.figure(*parts.iloc[worst][["estimate", "low", "high"]])
        return "" if verdict == REPLICATES else reason.format(figure=figure)

    return Check(objection, studies)


def _untrained(table: pd.DataFrame) -> str:
    erm = table[table["method"] == "erm"]
    if constant := erm["constant"].sum():
        return f"ERM gives every test row the same answer in {constant} of {len(erm)} runs."
    found = pooled(erm, "val_auc")
    if ((low := found["low"].fillna(found["estimate"])) <= 0.5).any():
        return f"ERM does not clearly beat a constant answer: its AUC may be as low as {number(low.min())}."
    return ""


#: ERM beats a constant answer on its validation rows. A run that diverges is never stored, so it is missing.
LEARNS = Check(_untrained)


def bias_costs(biased: Evidence, ceiling: Evidence) -> Check:
    """The check that ERM on `biased` rows falls short of its `ceiling`, clearly by more than the margin."""
    loss = contrast({"study": ceiling.name}, {"study": biased.name, "method": "erm"})
    reason = (
        f"The bias costs ERM {{figure}} of AUC, not clearly over {MARGIN:g}: there is little to win back."
    )
    return requires(loss, above(MARGIN), reason, biased, ceiling)
