"""Comparisons among the runs of one study, made within each seed."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from companion.theory.cells import CELLS, cell_of


def versus_grouping(
    table: pd.DataFrame, against: Mapping[str, str], metric: str = "test_auc"
) -> pd.DataFrame:
    """The runs on each key of `against`, with a `difference` from the same method's run on its value.

    >>> runs = pd.DataFrame({"pairing": 0, "method": "gdro", "grouping": ["S", "AY"], "test_auc": [0.5, 1]})
    >>> versus_grouping(runs, {"AY": "S"})[["grouping", "against", "difference"]].to_dict("records")
    [{'grouping': 'AY', 'against': 'S', 'difference': 0.5}]
    """
    others = table[["pairing", "method", "grouping", metric]].drop_duplicates()
    others = others.rename(columns={"grouping": "against", metric: "baseline"})
    joined = table.assign(against=table["grouping"].map(against)).dropna(subset="against").merge(others)
    return joined.assign(difference=joined[metric] - joined["baseline"])


def cell_accuracy(rows: pd.DataFrame, predictions: np.ndarray) -> np.ndarray:
    """The accuracy in each of the eight cells, over the test rows. An empty cell has NaN."""
    test = (rows["split"] == "test").to_numpy()
    right = pd.Series(predictions[test] == rows["y"].to_numpy()[test])
    return right.groupby(cell_of(rows[test])).mean().reindex(CELLS.index).to_numpy()
