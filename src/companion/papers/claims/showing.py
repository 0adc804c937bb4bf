"""A table of verdicts as text and as HTML: in full, an entry for each claim, or a line for each."""

from collections.abc import Iterator
from html import escape
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from companion.papers.claims.rules import FAILS, NOT_RUN, OF_OURS, REPLICATES, UNINFORMATIVE, VERDICTS

_TEXT_WIDTH = 100
_ENTRY_STYLE = "margin: 1.5rem 0; padding-left: 0.75rem; border-left: 2px solid var(--pst-color-border)"
_MARKS = dict(zip(VERDICTS, "▲▼●○✚", strict=True))
_AS_OF_A_PAPER = {ours: verdict for verdict, ours in OF_OURS.items()}


def totals(table: pd.DataFrame) -> str:
    """How many rows of a `table` of claims have each verdict.

    >>> totals(pd.DataFrame({"verdict": ["not run", "replicates", "not run"]}))
    'replicates 1, not run 2'
    """
    return ", ".join(f"{verdict} {len(rows)}" for verdict, rows in _by_verdict(table))


def as_text(table: pd.DataFrame) -> str:
    """A `table` of claims as a list with totals, since its sentences are too long for columns."""
    blocks = []
    for head, rows in _entries(table):
        lines = [_wrapped(f"{head.claim} ({_origin(head)})", 0)]
        lines += [_wrapped(f"Paper (quoted): {head.paper}", 2)] * bool(head.paper)
        lines += [_wrapped(f"Rule: {head.rule}", 2)]
        for row in rows.itertuples():
            lines += [f"  {row.id}: {row.verdict}", _wrapped(_detail(row, head), 4)]
            lines += [_wrapped(str(row.evidence), 4)] * (row.basis != "exact")
        blocks.append("\n".join(lines))
    counts = [f"{source}: {totals(part)}" for source, part in table.groupby("source", sort=False)]
    return "\n\n".join([*blocks, "\n".join(counts)])


def as_entries(table: pd.DataFrame, chapters: dict[str, str]) -> str:
    """HTML for each claim, under its anchor: a line for each testbed, its rule, and its chapter's title."""
    blocks = []
    for head, rows in _entries(table):
        lines = "".join(
            f"<li>{_marked(row.verdict)} <strong>{row.verdict.capitalize()}.</strong> "
            f"{escape(_detail(row, head))}</li>"
            for row in _tried(rows).itertuples()
        )
        quoted = f", quoted: {head.paper}" * bool(head.paper)
        quantity, _, rule = head.rule.partition(". ")
        evidence = " ".join(dict.fromkeys(_tried(rows)["evidence"]))
        blocks.append(
            f'<div class="mathjax_ignore" id="claim-{head.entry}" style="{_ENTRY_STYLE}">'
            f"<div><strong>{escape(head.claim)}</strong> "
            f'<a href="#claim-{head.entry}" title="Link here">#</a></div>'
            f'<p class="source"><small>{escape(_origin(head) + quoted)}. '
            f'Chapter: <a href="{head.chapter}.html">{escape(chapters.get(head.chapter, ""))}</a></small></p>'
            f"<div>{escape(quantity)}:</div>{_list(lines)}"
            f"<details><summary><small>Rule and runs</small></summary>"
            f"<small>{escape(rule)} {escape(evidence)}</small></details></div>"
        )
    return "\n".join(blocks)


def as_lines(table: pd.DataFrame, page: str) -> dict[str, str]:
    """An item for each claim, as HTML and as text. It links to the claim's entry on `page`."""
    items, texts = [], []
    for head, rows in _entries(table):
        found = {
            verdict: f"{verdict.capitalize()}: {'; '.join(each['testbed'])}."
            for verdict, each in _by_verdict(_tried(rows))
        }
        marked = " ".join(f"{_marked(verdict)}&nbsp;{escape(words)}" for verdict, words in found.items())
        ours = "" if head.section else "Our hypothesis: "
        link = f'<a href="{page}#claim-{head.entry}">{escape(head.claim)}</a>'
        items.append(f'<li style="margin-bottom: 0.5rem">{ours}{link}<br><small>{marked}</small></li>')
        texts.append(f"{ours}{head.claim}\n  {' '.join(found.values())}")
    markup = f'<ul class="mathjax_ignore">{"".join(items)}</ul>'
    return {"text/html": markup, "text/plain": "\n".join(texts)}


def _list(items: str) -> str:
    style = "list-style: none; margin: 0.25rem 0; padding-left: 1.2em; text-indent: -1.2em"
    return f'<ul style="{style}">{items}</ul>'


def _entries(table: pd.DataFrame) -> Iterator[tuple[Any, pd.DataFrame]]:
    return ((next(rows.itertuples()), rows) for _, rows in table.groupby("entry", sort=False))


def _by_verdict(table: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    found = [(str(verdict), rows) for verdict, rows in table.groupby("verdict")]
    return sorted(found, key=lambda pair: VERDICTS.index(_AS_OF_A_PAPER.get(pair[0], pair[0])))


def _tried(rows: pd.DataFrame) -> pd.DataFrame:
    """Those of a claim's verdicts that were run, or all if none was."""
    run = rows[rows["verdict"] != NOT_RUN]
    return run if len(run) else rows


def _origin(row: Any) -> str:
    if not row.section:
        return "Our own hypothesis"
    return f"{row.source}, {'Section ' * row.section[0].isdigit()}{row.section}"


def _detail(row: Any, head: Any) -> str:
    testbed = row.testbed + " (stand-in)" * (row.basis == "stand-in" and bool(row.section))
    figure = f": {row.figure}" * (row.verdict != UNINFORMATIVE and not np.isnan(row.ours))
    quoted = f"Paper (quoted): {row.paper}." * (row.paper != head.paper)
    return " ".join(filter(None, [f"{testbed}{figure}.", row.reason, quoted]))


def _marked(verdict: str) -> str:
    from companion.charts import palette  # it imports Altair, for which the command has no use

    verdict = _AS_OF_A_PAPER.get(verdict, verdict)
    colour = {REPLICATES: palette.HOLDS, FAILS: palette.FAILS}.get(verdict, palette.NEUTRAL)
    return f'<span aria-hidden="true" style="color: {colour}">{_MARKS[verdict]}</span>'


def _wrapped(text: str, indent: int) -> str:
    return fill(text, _TEXT_WIDTH, initial_indent=" " * indent, subsequent_indent=" " * indent)
