"""Every claim of both papers, judged on the runs that exist, with what it rests on and ways to list it."""

from collections.abc import Mapping
from functools import partial
from html import escape
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from companion.analysis.words import interval
from companion.errors import UserError
from companion.folders import book_root
from companion.papers.claims.claim import Judge, fetch
from companion.papers.claims.rules import NOT_RUN, VERDICTS
from companion.papers.primer import claims as primer
from companion.papers.subgroups import claims as subgroups
from companion.papers.subgroups import explanations
from companion.studies.store import recorded

#: Each paper's claims.
PAPERS = {"Subgroups Matter": subgroups.CLAIMS + explanations.CLAIMS, "Primer": primer.CLAIMS}
_TEXT_WIDTH = 100
_MARKS = dict(zip(VERDICTS, "▲▼●✚", strict=True))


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

    Args:
        level: The confidence of the intervals.
        seeds: Take that many of every study, in place of the number recorded.
        data: The data folder, for the studies that have no recorded runs.
        store: The folder of your own runs.
    """
    if not 0.5 < level < 1:
        raise UserError(f"The confidence level cannot be {level}. Give a number above 0.5 and below 1.")
    judge = Judge(partial(fetch, seeds=seeds, data=data, store=store), level)
    return pd.DataFrame(
        judge(claim) | {"source": source} for source, listed in PAPERS.items() for claim in listed
    )


def recorded_runs() -> pd.DataFrame:
    """What made each run that ships with the book: `dataset`, `hardware`, `precision`, `torch`, `commit`."""
    store = recorded()
    rows = [{"dataset": run.spec.data.dataset, **run.details} for run in store.find(store.specs()).values()]
    return pd.DataFrame(rows, columns=["dataset", "hardware", "precision", "torch", "commit"])


def quoted_figures() -> pd.DataFrame:
    """Every figure that the book quotes, under the authors' names for data sets, with its `extraction`."""
    return pd.read_csv(book_root() / "book" / "published.csv", encoding="utf-8")


def totals(table: pd.DataFrame) -> str:
    """How many rows of a `table` of claims have each verdict.

    >>> totals(pd.DataFrame({"verdict": ["not run", "replicates", "not run"]}))
    'replicates 1, does not replicate 0, inconclusive 0, not run 2'
    """
    return ", ".join(f"{verdict} {(table['verdict'] == verdict).sum()}" for verdict in VERDICTS)


def as_text(table: pd.DataFrame) -> str:
    """A `table` of claims as a list with totals, since its sentences are too long for columns."""
    blocks = []
    for row in table.itertuples():
        lines = [row.claim, f"Paper (quoted): {row.paper}"]
        lines += [f"Ours: {_ours(row)}"] * (row.verdict != NOT_RUN)
        lines += [f"Rule: {row.rule}", f"Evidence: {row.evidence}"]
        body = (fill(line, _TEXT_WIDTH, initial_indent="  ", subsequent_indent="    ") for line in lines)
        blocks.append("\n".join([f"{row.id}: {row.verdict} ({row.source}, {row.section})", *body]))
    sides = np.where(table["basis"] == "stand-in", "on stand-ins", "as stated")
    counts = [
        f"{source}, {side}: {totals(part)}"
        for (source, side), part in table.groupby(["source", sides], sort=False)
    ]
    return "\n\n".join([*blocks, "\n".join(counts)])


def as_html(table: pd.DataFrame, colours: Mapping[str, str]) -> str:
    """Each claim of `table` with its rule, and a line for each verdict on it, marked in its `colours`."""
    blocks = []
    for _, family in table.groupby(table["id"].str.partition("/")[0], sort=False):
        rows = list(family.itertuples())
        head: Any = rows[0]
        blocks.append(
            f'<div class="mathjax_ignore" style="margin: 1rem 0; padding-left: 0.75rem; '
            f'border-left: 3px solid {colours[head.verdict]}">'
            f"<div><strong>{escape(head.claim)}</strong></div>"
            f"<div>Paper (quoted): {escape(head.paper)}</div>"
            f"{''.join(_html_line(row, head, colours[row.verdict]) for row in rows)}"
            f'<p class="source"><small>Rule: {escape(head.rule)}</small></p></div>'
        )
    return "\n".join(blocks)


def _html_line(row: Any, head: Any, colour: str) -> str:
    mark = f'<span aria-hidden="true" style="color: {colour}">'
    verdict = f"{mark}{_MARKS[row.verdict]}</span>&nbsp;<strong>{row.verdict}</strong>."
    figure = "" if row.verdict == NOT_RUN else f" Ours: {_ours(row)}."
    summary = escape(row.claim.removesuffix(head.claim)) + verdict + escape(figure)
    quoted = f" Paper (quoted): {row.paper}." * (row.paper != head.paper)
    details = f"{row.evidence}{quoted} Section {row.section}; id {row.id}."
    return f"<details><summary>{summary}</summary><small>{escape(details)}</small></details>"


def _ours(row: Any) -> str:
    """Our figure with its interval, and the part of the claim that it belongs to."""
    if np.isnan(row.ours):
        return row.part or "nothing"
    if row.low == row.high:
        figure = f"{row.ours:.3g}"
    else:
        figure = interval(row.ours, row.low, row.high, ".3f") + " (no interval)" * bool(np.isnan(row.low))
    return f"{figure}, for {row.part}" if row.part else figure
