"""The eight cells of label Y and attributes S and A, and distributions over them."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from companion.errors import UserError

#: One row a cell, in the paper's order 4Y + 2S + A.
CELLS = pd.DataFrame(product((0, 1), repeat=3), columns=["y", "S", "A"])
PAPER_RATES = (0.95, 0.8)
WEAKER_RATES = (0.85, 0.7)


def cell_of(rows: pd.DataFrame) -> np.ndarray:
    """The cell number of each row of a table with the columns `y`, `S` and `A`."""
    return rows[["y", "S", "A"]].to_numpy(dtype=np.int64) @ np.array([4, 2, 1])


def check_rates(aligned: Sequence[float]) -> tuple[float, float]:
    if len(aligned) != 2 or not all(0 <= rate <= 1 for rate in aligned):
        raise UserError(
            "Alignment rates are two probabilities, P(A = Y) where S = 0 and where S = 1; "
            f"got {list(aligned)}. Give two numbers from 0 to 1, such as 0.95 and 0.8."
        )
    return float(aligned[0]), float(aligned[1])


def biased(aligned: Sequence[float] = PAPER_RATES) -> np.ndarray:
    """The training distribution, in which A equals Y with probability `aligned[S]`.

    >>> biased().round(4).tolist()
    [0.2375, 0.0125, 0.2, 0.05, 0.0125, 0.2375, 0.05, 0.2]
    """
    rate = np.array(check_rates(aligned))[CELLS["S"]]
    return np.where(CELLS["A"] == CELLS["y"], rate, 1 - rate) / 4


def unbiased() -> np.ndarray:
    """The test distribution: all cells equally likely."""
    return np.full(len(CELLS), 1 / len(CELLS))
