"""What weights on the cells are worth in AUC, from the cells and from how visible the attributes are.

A distribution lists the cells of Y = 0 and then those of Y = 1, with the last attribute changing fastest.
`reweighted` may be a stack of distributions.
"""

from collections.abc import Sequence
from math import sqrt

import numpy as np
from scipy.special import ndtr, ndtri

from companion.theory.divergence import shortcut_left

#: The variance that a logit gains when weights halve the rows. It was chosen on a few thousand rows.
COST = 0.1


def as_seen(
    distribution: np.ndarray,
    target: np.ndarray,
    separabilities: Sequence[float],
    levels: Sequence[int] = (2, 2),
) -> np.ndarray:
    """The cells as a model sees them, when it tells each attribute with that AUC and otherwise guesses.

    A binormal score with AUC a is right Φ(Φ⁻¹(a) / √2) of the time. Guesses follow the target's shares.

    >>> as_seen(np.array([0.4, 0.1, 0.1, 0.4]), np.full(4, 0.25), [0.5], [2]).tolist()
    [0.25, 0.25, 0.25, 0.25]
    """
    table, shares = distribution.reshape(-1, *levels), target.reshape(-1, *levels)
    for axis, auc in enumerate(separabilities, start=1):
        seen = 2 * ndtr(ndtri(max(auc, 0.5)) / sqrt(2)) - 1
        guess = shares.sum(axis=tuple(set(range(shares.ndim)) - {axis}), keepdims=True)
        table = seen * table + (1 - seen) * guess * table.sum(axis=axis, keepdims=True)
    return table.reshape(distribution.shape)


def rows_lost(reweighted: np.ndarray, training: np.ndarray) -> np.ndarray:
    """By how much weights raise the variance of a difference between the classes' means: 1 doubles it."""

    def variance(shares: np.ndarray) -> np.ndarray:
        squares = shares**2 / np.where(training > 0, training, 1)
        squares, shares = (each.reshape(*each.shape[:-1], 2, -1).sum(axis=-1) for each in (squares, shares))
        return (squares / shares**2).sum(axis=-1)

    return np.maximum(variance(reweighted) / variance(training) - 1, 0)


def noise(
    reweighted: np.ndarray,
    training: np.ndarray,
    target: np.ndarray,
    separabilities: Sequence[float],
    levels: Sequence[int] = (2, 2),
) -> np.ndarray:
    """The predictor: the variance in a model's logit that the shortcut it can see, and the weights, add."""
    seen = (as_seen(each, target, separabilities, levels) for each in (reweighted, target))
    return shortcut_left(*seen) ** 2 + COST * rows_lost(reweighted, training)


def predicted_gain(erm_auc: np.ndarray, erm_noise: np.ndarray, new_noise: np.ndarray) -> np.ndarray:
    """The change in AUC when the `noise` goes from ERM's to another. It is 0 if ERM is no better than chance.

    A true logit of variance v in each class has means v apart, so the AUC is Φ(v / √(2 (v + noise))).
    ERM's AUC fixes v.
    """
    erm_auc = np.clip(erm_auc, 0.5, 1 - 1e-9)
    z = ndtri(erm_auc)
    signal = z**2 + z * np.sqrt(z**2 + 2 * erm_noise)
    return ndtr(signal / np.sqrt(2 * (signal + new_noise) + 1e-300)) - erm_auc
