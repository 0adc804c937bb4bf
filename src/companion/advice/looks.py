"""What the colours of the reports' charts mean. Red is only ever a clear harm, and green a clear gain."""

from typing import Any

import altair as alt
import pandas as pd

from companion.charts.estimates import by_category
from companion.charts.palette import FAILS, HOLDS, NEUTRAL, OURS, Key, Look

_MARKED, _PLAIN, _HARM = Look(OURS, "diamond"), Look(NEUTRAL), Look(FAILS, "triangle-down")
_FAINT = Look(NEUTRAL, "cross")
#: By the column that holds the words.
_KEYS = {
    "finding": {"gain": Look(HOLDS, "triangle-up"), "loss": _HARM, "unclear": _PLAIN, "negligible": _FAINT},
    "standing": {"recommended": _MARKED, "helps": _PLAIN, "perhaps": Look(OURS), "not advised": _FAINT},
    "among": {"in training": _PLAIN, "in the target": _MARKED},
    "fares": {"clearly worse than another": _HARM, "not clearly worse": _PLAIN},
    "stage": {"ERM": _FAINT, "mitigated": _MARKED, "as measured": _PLAIN, "balanced": _MARKED},
    "seen": {"clearly visible": _MARKED, "not clearly visible": _PLAIN},
}


def keyed(rows: pd.DataFrame, category: str, series: str, **layout: Any) -> alt.typing.ChartType:
    """`by_category`, with a legend for the column `series`, and by default one panel."""
    layout.setdefault("panel", None)
    return by_category(rows, category, series=series, looks=Key(_KEYS[series]), **layout)
