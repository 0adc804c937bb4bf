"""The advice, laid out for a terminal or a page. The whole ranking is in `--format csv` and `json`."""

import json

import numpy as np
import pandas as pd

from companion.advice.coding.columns import joined
from companion.advice.text import as_report, whole_numbers
from companion.analysis.words import decimals, interval

SHOWN = 15
CHARTED_GROUPINGS = 12
SHOWN_CELLS = 40
CHARTED_CELLS = 16
_OF_LABELS = ["Removed by optimal weights", "Noise floor", "Effective rows"]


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


def _weight_view(cells: pd.DataFrame) -> pd.DataFrame:
    weights = ["–" if weight is None else f"{weight:.3f}" for weight in cells["weight"]]
    sizes = {"Rows": whole_numbers(cells["rows"]), "In the target": whole_numbers(cells["target_rows"])}
    return pd.DataFrame({"Group": cells["group"], **sizes, "Weight": weights})


def _label_view(result: pd.DataFrame) -> pd.DataFrame:
    """The result of `advise` on several labels."""
    advice = ("no: " + result["status"]).mask(result["verdict_alone"] == "mitigate", "perhaps")
    advice = advice.mask(result["verdict"] == "mitigate", "yes")
    view = {
        "Label": result["label"],
        "Positives": [count.replace("nan", "–") for count in whole_numbers(result["positives"])],
        "Mitigate?": advice.where(result["repairable"], "yes, but not with weights"),
        "Attributes": result["attributes"].map(joined),
    }
    return pd.DataFrame(view).join(ranking_view(result)[_OF_LABELS])


def _cells(result: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(result.attrs["weights"], columns=["group", "rows", "target_rows", "weight"])


def _furthest(cells: pd.DataFrame, most: int) -> pd.DataFrame:
    """The groups that are furthest from their target, in their own order."""
    distance = (cells["target_rows"] - cells["rows"]).abs().astype(float)
    return cells.loc[distance.nlargest(most).index.sort_values()]


def advice_tables(result: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The main tables, by heading."""
    if "label" in result:
        return {
            "Each label, with the recommended attributes, or else the one that came nearest:": _label_view(
                result
            )
        }
    cells, tables = _cells(result), {}
    if len(shown := _furthest(cells, SHOWN_CELLS)):
        some = f", for the {len(shown)} of {len(cells):,} groups furthest from the target" * (
            len(shown) < len(cells)
        )
        tables[f"The weights of {result.attrs['weighted']}{some}:"] = _weight_view(shown)
    best = (
        f"The best {SHOWN} of {len(result):,} groupings:"
        if len(result) > SHOWN
        else "The groupings, best first:"
    )
    return tables | {best: ranking_view(result.head(SHOWN))}


def advice_text(result: pd.DataFrame) -> str:
    """The result of `advise`, for a terminal."""
    about = result.attrs
    words = [about["advice"], about["action"], f"Assumption: {about['assumption']}"]
    return as_report(words, advice_tables(result), about["notes"])


def advice_json(result: pd.DataFrame) -> str:
    """The result of `advise`, whole. JSON has no infinity, so that is null."""
    fields = {"labels" if "label" in result else "groupings": json.loads(result.to_json(orient="records"))}
    if np.isinf(result.attrs.get("divergence", 0)):
        fields["divergence"] = None
    return json.dumps(result.attrs | fields, indent=2)


def advice_page(result: pd.DataFrame, *, source: str) -> str:
    """The page for the result of `advise`. `source` names the data."""
    from companion.advice.advise import charts
    from companion.advice.pages import render

    if "label" in result:
        view = _label_view(result)
        status = result["status"].mask(view["Mitigate?"] == "perhaps", "perhaps")
        chart = charts.removed(result.assign(status=status), "label")
        return render("labels.html", source=source, **result.attrs, removed=chart, labels=view)
    top, cells = result.head(CHARTED_GROUPINGS), _cells(result)
    furthest = _furthest(cells, CHARTED_CELLS)
    return render(
        "advice.html",
        source=source,
        **result.attrs,
        removed=charts.removed(top),
        sizes=charts.cell_sizes(furthest) if len(cells) else None,
        hidden_cells=len(cells) - len(furthest),
        cells=_weight_view(cells),
        top=ranking_view(top),
        rest=ranking_view(result.iloc[len(top) :]),
    )
