"""Which of the measured groupings to recommend, and why not the others."""

from typing import Any

import numpy as np
import pandas as pd

from companion.advice.coding.counts import Candidate
from companion.advice.coding.spellings import MISSING_LEVEL
from companion.advice.coding.table import CodedTable

#: A grouping is costly if it keeps less of the effective sample, or cannot reach more of the target.
MIN_EFFECTIVE = 0.1
MAX_UNREACHABLE = 0.05
#: A level is small if it has under this share of the rows that the average level has.
SMALL = 0.25
STATUSES = (
    "recommended",
    "helps",
    "too costly",
    "no better than a simpler one",
    "negligible",
    "within noise",
    "gains nothing",
)


def statuses(
    table: pd.DataFrame, coded: CodedTable, candidates: list[Candidate], enough: float, least: float
) -> pd.Series:
    """Recommend the fewest columns with the share `enough` of the best net gain, if that exceeds `least`."""
    gain, clear = table["removed"] + table["beyond_reach"], table["clear"]
    useful = clear & table["earned"] & (table["net"] > least)
    columns = pd.Series([set(candidate.columns(coded)) for candidate in candidates])
    has_simpler = columns.map(lambda own: any(other < own for other in columns[useful]))
    costly = (table["effective_rows"] < MIN_EFFECTIVE * len(coded)) | (table["unreachable"] > MAX_UNREACHABLE)
    # A costly grouping stays in the running when no part of it would do instead.
    running = useful & ~(costly & has_simpler)
    reasons = [running, useful, clear & (table["net"] <= least), clear & has_simpler, gain > 0]
    words = ["helps", "too costly", "negligible", "no better than a simpler one", "within noise"]
    status = pd.Series(np.select(reasons, words, "gains nothing"))
    if running.any():
        net = table["net"][running]
        finalists = net.index[net >= enough * net.max()]
        status[min(finalists, key=lambda at: (len(columns[at]), -net[at]))] = "recommended"
    return status


def small_groups(coded: CodedTable) -> list[dict[str, Any]]:
    """The `attribute`, `group` and `rows` of each level with far fewer rows than the rest, smallest first."""
    found: list[dict[str, Any]] = [
        {"attribute": name, "group": level, "rows": rows}
        for name, column in coded.attributes.items()
        for level, rows in zip(column.levels, np.bincount(column.codes).tolist(), strict=True)
        if rows < SMALL * len(coded) / len(column.levels) and level != MISSING_LEVEL
    ]
    return sorted(found, key=lambda group: group["rows"])
