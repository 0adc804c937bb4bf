"""The table of claims as a list to read, since its sentences are too long for columns."""

from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from companion.papers.claims.rules import NOT_RUN, VERDICTS

WIDTH = 100


def ours(row: Any) -> str:
    """Our figure with its interval, and the part of the claim that it belongs to."""
    if np.isnan(row.ours):
        return row.part or "nothing"
    if row.low == row.high:
        figure = f"{row.ours:.3g}"
    else:
        interval = "no interval" if np.isnan(row.low) else f"{row.low:.3f} to {row.high:.3f}"
        figure = f"{row.ours:.3f} ({interval})"
    return f"{figure}, for {row.part}" if row.part else figure


def tally(table: pd.DataFrame) -> str:
    """
    >>> tally(pd.DataFrame({"verdict": ["not run", "replicates", "not run"]}))
    'replicates 1, does not replicate 0, inconclusive 0, not run 2'
    """
    return ", ".join(f"{verdict} {(table['verdict'] == verdict).sum()}" for verdict in VERDICTS)


def as_text(table: pd.DataFrame) -> str:
    blocks = []
    for row in table.itertuples():
        lines = [row.claim, f"Paper (quoted): {row.paper}"]
        lines += [f"Ours: {ours(row)}"] * (row.verdict != NOT_RUN)
        lines += [f"Rule: {row.rule}", f"Evidence: {row.evidence}"]
        body = (fill(line, WIDTH, initial_indent="  ", subsequent_indent="    ") for line in lines)
        blocks.append("\n".join([f"{row.id}: {row.verdict} ({row.source}, {row.section})", *body]))
    sides = np.where(table["basis"] == "stand-in", "on stand-ins", "as stated")
    totals = [
        f"{source}, {side}: {tally(part)}"
        for (source, side), part in table.groupby(["source", sides], sort=False)
    ]
    return "\n\n".join([*blocks, "\n".join(totals)])
