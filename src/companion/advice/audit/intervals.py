"""95% intervals from the bootstrap's draws: a value on the data, then in each resample.

Percentiles serve one metric. They fail for the least, the range and the mean of several shares, such as the
cells' accuracies: the least of noisy estimates is too low, their range is never 0, and the smallest cells,
whose resamples say least, decide the answer. For those three, each row of `draws` is one share.
"""

import numpy as np
from scipy.special import betaincinv

from companion.advice.coding.counts import ratio

#: The risk at each end of an interval.
TAIL = 0.025


def percentile_interval(draws: np.ndarray) -> tuple[float, float]:
    """The central 95% of the valid resamples, widened if need be to hold the estimate `draws[0]`."""
    valid = draws[1:][~np.isnan(draws[1:])]
    if np.isnan(draws[0]) or len(valid) < 2:
        return np.nan, np.nan
    low, high = np.quantile(valid, [TAIL, 1 - TAIL])
    return min(low, draws[0]), max(high, draws[0])


def least_interval(draws: np.ndarray) -> tuple[float, float]:
    """The upper limit holds at once for all the shares that could be the least."""
    low, high = _limits(draws, TAIL / len(draws))
    contenders = np.count_nonzero(low <= high.min())
    return _limits(draws, TAIL)[0].min(), _limits(draws, TAIL / contenders)[1].min()


def range_interval(draws: np.ndarray) -> tuple[float, float]:
    """The lower limit holds for all pairs at once. A pair has the limits of Newcombe (1998)."""
    share, count = draws[:, :1], len(draws)
    differences, pairs = share - share.T, ~np.eye(count, dtype=bool)

    def reach(risk: float) -> np.ndarray:
        """How far the truth may lie under each of `differences`."""
        low, high = (limit[:, None] - share for limit in _limits(draws, risk))
        return np.hypot(low, high.T)

    low = (differences - reach(2 * TAIL / pairs.sum()))[pairs].max()
    return max(low, 0.0), min((differences + reach(TAIL).T)[pairs].max(), 1.0)


def mean_interval(draws: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    (low,), (high,) = _limits(averaged(draws, weights)[None], TAIL)
    return low, high


def averaged(draws: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The draws of the shares' mean, with each share centred on its value and as uncertain as its size."""
    share, size = draws[:, :1], _sizes(draws)[:, None]
    deviations = np.nan_to_num(draws[:, 1:] - np.nanmean(draws, axis=1, keepdims=True))
    cautious = (size * share + 1) / (size + 2)  # Laplace's rule, so that one right answer is not certain
    scale = ratio(np.sqrt(cautious * (1 - cautious) / size), deviations.std(axis=1, keepdims=True))
    return np.average(np.c_[share, share + scale * deviations], axis=0, weights=weights)


def _sizes(draws: np.ndarray) -> np.ndarray:
    """How many independent rows would vary as much as each share does (Korn and Graubard, 1998)."""
    mean = np.nanmean(draws, axis=1)
    # Each of these seems to add a row: Jeffreys's prior, a beta variance's n + 1, skipping empty resamples.
    return np.maximum(ratio(mean * (1 - mean), np.nanvar(draws, axis=1)) - 3, 1)


def _limits(draws: np.ndarray, risk: float) -> tuple[np.ndarray, np.ndarray]:
    """Clopper and Pearson's lower and upper limit for each share. Each fails with at most this `risk`."""
    share, size = draws[:, 0].clip(0, 1), _sizes(draws)
    hits, misses = size * share, size * (1 - share)
    low, high = betaincinv(hits, misses + 1, risk), betaincinv(hits + 1, misses, 1 - risk)
    return np.where(hits > 0, low, 0), np.where(misses > 0, high, 1)
