"""The advice, laid out for a terminal or a page. The whole ranking is in `--format csv` and `json`."""

import json
from textwrap import fill

import numpy as np
import pandas as pd

from companion.advice.text import WIDTH, as_list, as_table, whole_numbers
from companion.analysis.words import decimals, interval

SHOWN = 15
CHARTED_GROUPINGS = 12
CHARTED_CELLS = 16


def ranking_view(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows of the result of `advise` as text, all to the decimals that the first needs."""
    places = decimals(*rows[["low", "high"]].iloc[0]) if len(rows) else 3
    number = f"{{:.{places}f}}".format
    optimal, equal = (
        [interval(gain, low, high, f"z.{places}f") for gain, low, high in rows[columns].to_numpy()]
        for columns in (["removed", "low", "high"], ["equal_removed", "equal_low", "equal_high"])
    )
    view = pd.DataFrame(
        {
            "Grouping": rows["grouping"],
            "Status": rows["status"],
            "Removed by optimal weights": optimal,
            "By equal weights": equal,
            "Noise floor": rows["noise_floor"].map(number),
            "Left": rows["remaining"].map(number),
            "Effective rows": whole_numbers(rows["effective_rows"]),
            "Smallest cell": whole_numbers(rows["smallest_cell"]),
        }
    )
    return view if np.isfinite(rows["remaining"]).all() else view.drop(columns="Left")


def advice_text(result: pd.DataFrame) -> str:
    """The result of `advise`, for a terminal."""
    summary, hidden = result.attrs, len(result) - SHOWN
    more = [f"{hidden:,} lower groupings are not shown; --format csv gives them all."] if hidden > 0 else []
    return "\n\n".join(
        [
            fill(summary["advice"], WIDTH),
            fill(f"Assumption: {summary['assumption']}", WIDTH),
            as_table(ranking_view(result.head(SHOWN))),
            as_list(summary["notes"] + more),
        ]
    )


def advice_json(result: pd.DataFrame) -> str:
    """The result of `advise`, whole. JSON has no infinity, so that is null."""
    divergence = result.attrs["divergence"]
    fields = {
        "divergence": divergence if np.isfinite(divergence) else None,
        "groupings": json.loads(result.to_json(orient="records")),
    }
    return json.dumps(result.attrs | fields, indent=2)


def advice_page(result: pd.DataFrame, cells: pd.DataFrame, *, source: str) -> str:
    """The page for the result of `advise`, and the `cells` of its first grouping. `source` names the data."""
    from companion.advice.advise import charts
    from companion.advice.pages import render

    top = result.head(CHARTED_GROUPINGS)
    furthest = (cells["target_rows"] - cells["rows"]).abs().nlargest(CHARTED_CELLS).index.sort_values()
    return render(
        "advice.html",
        source=source,
        **result.attrs,
        removed=charts.removed(top),
        first=top["grouping"].iloc[0],
        cells=charts.cell_sizes(cells.loc[furthest]),
        hidden_cells=len(cells) - len(furthest),
        top=ranking_view(top),
        rest=ranking_view(result.iloc[len(top) :]),
    )
