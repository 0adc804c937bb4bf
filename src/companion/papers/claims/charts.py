"""The table of claims as one picture, and as a list for a page."""

from collections.abc import Mapping
from html import escape
from typing import Any

import altair as alt
import pandas as pd

from companion.charts import PANEL, palette
from companion.papers.claims.listing import ours
from companion.papers.claims.rules import NOT_RUN, VERDICTS

_SIDES = ["On the papers' own terms", "On stand-ins"]
_MARKS = dict(zip(VERDICTS, "▲▼●✚", strict=True))


def verdict_marks(table: pd.DataFrame, topics: Mapping[str, str]) -> alt.FacetChart:
    """A mark for each claim, in a row for the topic of its chapter. Stand-ins have a panel of their own."""
    rows = table[["id", "claim", "verdict"]].assign(
        topic=table["chapter"].map(topics), side=[_SIDES[basis == "stand-in"] for basis in table["basis"]]
    )
    rows = rows.sort_values("verdict", key=lambda verdicts: verdicts.map(VERDICTS.index), kind="stable")
    rows["place"] = rows.groupby(["side", "topic"]).cumcount()
    order = list(dict.fromkeys(topics.values()))
    legend = alt.Legend(title=None, columns=2)
    marks = alt.Chart(rows, width=PANEL - 20, height=22 * len(order)).mark_point(size=90)
    return marks.encode(
        alt.X("place:O", axis=None),
        alt.Y("topic:N", title=None, sort=order, axis=alt.Axis(ticks=False, domain=False, labelPadding=6)),
        alt.Color("verdict:N", scale=palette.VERDICT.colours(), legend=legend),
        alt.Shape("verdict:N", scale=palette.VERDICT.shapes(), legend=legend),
        opacity=alt.when(alt.datum.verdict == NOT_RUN).then(alt.value(0.4)).otherwise(alt.value(1)),
        tooltip=["id:N", "claim:N", "verdict:N"],
    ).facet(alt.Facet("side:N", title=None, sort=_SIDES), columns=2)


def verdict_list(table: pd.DataFrame) -> str:
    """HTML: each claim with its rule, then a line for each body of evidence on which it was judged."""
    blocks = []
    for _, family in table.groupby(table["id"].str.partition("/")[0], sort=False):
        rows = list(family.itertuples())
        head: Any = rows[0]
        blocks.append(
            f'<div class="mathjax_ignore" style="margin: 1rem 0; padding-left: 0.75rem; '
            f'border-left: 3px solid {palette.VERDICT[head.verdict].colour}">'
            f"<div><strong>{escape(head.claim)}</strong></div>"
            f"<div>Paper (quoted): {escape(head.paper)}</div>"
            f"{''.join(_line(row, head) for row in rows)}"
            f'<p class="source"><small>Rule: {escape(head.rule)}</small></p></div>'
        )
    return "\n".join(blocks)


def _line(row: Any, head: Any) -> str:
    mark = f'<span aria-hidden="true" style="color: {palette.VERDICT[row.verdict].colour}">'
    verdict = f"{mark}{_MARKS[row.verdict]}</span>&nbsp;<strong>{row.verdict}</strong>."
    figure = "" if row.verdict == NOT_RUN else f" Ours: {ours(row)}."
    summary = escape(row.claim.removesuffix(head.claim)) + verdict + escape(figure)
    quoted = f" Paper (quoted): {row.paper}." * (row.paper != head.paper)
    details = f"{row.evidence}{quoted} Section {row.section}; id {row.id}."
    return f"<details><summary>{summary}</summary><small>{escape(details)}</small></details>"
