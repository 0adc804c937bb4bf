"""How much of one column others predict, judged on rows that the fit has not seen."""

from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import ArrayLike


def held_out_r2(predictors: ArrayLike, outcome: ArrayLike, *, ties: ArrayLike, folds: int = 5) -> float:
    """Cross-validated R² of a quadratic in `predictors`, which has a row for each value of `outcome`.

    Rows with the same value of `ties` are held out together, so that a row is never predicted from its
    twin. The values are dealt to the folds in order, so each fold spans their range.

    >>> x = np.arange(20.0)
    >>> round(held_out_r2(x[:, None], 3 - x**2, ties=x), 6)
    1.0
    """
    y = np.asarray(outcome, dtype=float)
    columns = [np.ones(len(y)), *np.asarray(predictors, dtype=float).T]
    terms = np.column_stack([first * second for first, second in combinations_with_replacement(columns, 2)])
    fold = np.unique(np.round(np.asarray(ties, dtype=float), 9), return_inverse=True)[1] % folds
    if not fold.any() or not np.ptp(y):
        return np.nan
    guess = np.empty(len(y))
    for held in (fold == number for number in np.unique(fold)):
        guess[held] = terms[held] @ np.linalg.lstsq(terms[~held], y[~held])[0]
    return float(1 - np.mean((y - guess) ** 2) / y.var())
