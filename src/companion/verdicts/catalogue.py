"""Every claim of both papers, judged on the runs that exist."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from companion.errors import UserError
from companion.verdicts import explanations, primer, subgroups
from companion.verdicts.claim import Claim, Study
from companion.verdicts.evidence import Found, fetch
from companion.verdicts.rules import INCONCLUSIVE, NOT_RUN

PAPERS = {"Subgroups Matter": subgroups.CLAIMS + explanations.CLAIMS, "Primer": primer.CLAIMS}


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
    find = cache(partial(fetch, seeds=seeds, data=data, store=store))
    return pd.DataFrame(
        judged(claim, find, level) | {"source": source}
        for source, listed in PAPERS.items()
        for claim in listed
    )


def judged(claim: Claim, find: Callable[[Study], Found], level: float = 0.95) -> dict[str, Any]:
    """One row of `claims`, where `find` gives each study's runs."""
    row = {
        "id": claim.id,
        "claim": claim.claim,
        "paper": claim.paper,
        **dict.fromkeys(("ours", "low", "high"), np.nan),
        "verdict": NOT_RUN,
        "part": "",
        "rule": f"{claim.quantity}. {claim.rule.words}",
        "evidence": claim.evidence,
        "basis": claim.basis,
        "chapter": claim.chapter,
        "section": claim.section,
    }
    found = [find(study) for study in claim.studies]
    lacking = [each for each in found if each.table is None]
    row["evidence"] = " ".join(dict.fromkeys(each.words for each in lacking or found)) or claim.evidence
    if lacking or claim.measure is None:
        return row

    table = pd.concat([each.table for each in found], ignore_index=True) if found else pd.DataFrame()
    parts = claim.measure(table, level)
    if parts.empty:
        return row | {"verdict": INCONCLUSIVE, "part": "no setting meets the condition"}
    verdict, weakest = claim.rule.judge(
        claim.measure(table, claim.rule.level(level)) if claim.rule.one_sided else parts
    )
    shown = parts.iloc[weakest]
    numbers = {"ours": float(shown["estimate"]), "low": float(shown["low"]), "high": float(shown["high"])}
    return row | numbers | {"verdict": verdict, "part": shown["part"]}
