"""The advice, laid out for a terminal or a page. The whole ranking is in `--format csv` and `json`."""

from textwrap import fill

import numpy as np
import pandas as pd

from companion.advice.advise import wording
from companion.advice.advise.ranking import Advice
from companion.advice.advise.wording import decimals
from companion.advice.text import WIDTH, as_list, as_table, whole_numbers, with_interval

SHOWN = 15
CHARTED_GROUPINGS = 12
CHARTED_CELLS = 16


def ranking_view(groupings: pd.DataFrame) -> pd.DataFrame:
    rows = groupings
    places = decimals(*rows[["low", "high"]].iloc[0]) if len(rows) else 3
    number = f"{{:.{places}f}}".format
    view = pd.DataFrame(
        {
            "Grouping": rows["grouping"],
            "Status": rows["status"],
            "Removed by optimal weights": with_interval(rows["removed"], rows["low"], rows["high"], places),
            "By equal weights": with_interval(
                rows["equal_removed"], rows["equal_low"], rows["equal_high"], places
            ),
            "Noise floor": rows["noise_floor"].map(number),
            "Left": rows["remaining"].map(number),
            "Effective rows": whole_numbers(rows["effective_rows"]),
            "Smallest cell": whole_numbers(rows["smallest_cell"]),
        }
    )
    return view if np.isfinite(rows["remaining"]).all() else view.drop(columns="Left")


def advice_text(advice: Advice) -> str:
    summary, hidden = advice.summary(), len(advice.groupings) - SHOWN
    more = [f"{hidden:,} lower groupings are not shown; --format csv gives them all."] if hidden > 0 else []
    return "\n\n".join(
        [
            fill(summary["advice"], WIDTH),
            fill(f"Assumption: {summary['assumption']}", WIDTH),
            as_table(ranking_view(advice.groupings.head(SHOWN))),
            as_list(summary["notes"] + more),
        ]
    )


def advice_page(advice: Advice, *, source: str) -> str:
    """The page for the result of `rank`. `source` names the data."""
    from companion.advice.advise import charts
    from companion.advice.pages import render

    summary, top = advice.summary(), advice.groupings.head(CHARTED_GROUPINGS)
    cells = wording.cells(advice, advice.candidates[0])
    furthest = (cells["target_rows"] - cells["rows"]).abs().nlargest(CHARTED_CELLS).index.sort_values()
    return render(
        "advice.html",
        source=source,
        **summary,
        removed=charts.removed(top),
        first=top["grouping"].iloc[0],
        cells=charts.cell_sizes(cells.loc[furthest]),
        hidden_cells=len(cells) - len(furthest),
        top=ranking_view(top),
        rest=ranking_view(advice.groupings.iloc[len(top) :]),
    )
