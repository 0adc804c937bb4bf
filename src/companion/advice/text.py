"""The results as a terminal shows them. The whole tables are in `--format csv` and `json`."""

from textwrap import fill

import pandas as pd

from companion.advice import views
from companion.advice.advise.ranking import Advice

WIDTH = 110
SHOWN = 15


def as_table(view: pd.DataFrame) -> str:
    lines = [list(view.columns), *view.to_numpy().tolist()]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def as_list(notes: list[str]) -> str:
    return "\n".join(
        fill(note, WIDTH, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)
        for note in notes
    )


def advice_text(advice: Advice) -> str:
    summary, hidden = advice.summary(), len(advice.groupings) - SHOWN
    more = [f"{hidden:,} lower groupings are not shown; --format csv gives them all."] if hidden > 0 else []
    return "\n\n".join(
        [
            fill(summary["advice"], WIDTH),
            fill(f"Assumption: {summary['assumption']}", WIDTH),
            as_table(views.ranking_view(advice.groupings.head(SHOWN))),
            as_list(summary["notes"] + more),
        ]
    )


def audit_text(result: pd.DataFrame) -> str:
    gaps = views.clear_gaps(result)
    return "\n\n".join(
        [
            as_table(views.group_view(result)),
            "Gaps whose interval leaves out 0:" if len(gaps) else views.NO_GAPS,
            *([as_table(views.gap_view(gaps))] if len(gaps) else []),
            as_table(views.accuracy_view(result)),
            as_list([*result.attrs["notes"], "--format csv gives every metric and gap."]),
        ]
    )
