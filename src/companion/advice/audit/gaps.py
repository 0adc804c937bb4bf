"""The rows of an audit, with 95% intervals: metrics, gaps, and what balancing leaves of the gaps.

Draws are a value on the data, then in each resample. Percentiles serve one metric. They fail for the least,
the range and the mean of several shares, such as the cells' accuracies: the least of noisy estimates is too
low, their range is never 0, and the smallest cells, whose resamples say least, decide the answer. For those
three, each row of `draws` is one share.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import betaincinv, ndtr, stdtrit

from companion.advice.audit.bootstrap import Bootstrap, Metrics
from companion.advice.audit.proportions import Training
from companion.advice.coding.counts import FEW_ROWS, ratio
from companion.advice.text import EVERYONE, HEADLINE_METRICS

#: The metrics that do not depend on prevalence, and so can be compared after balancing within each class.
BALANCED = ("auc", "balanced_accuracy", "true_positive_rate", "false_positive_rate")
#: The risk at each end of an interval.
TAIL = 0.025

ResultRow = dict[str, object]


def _row(group: str, metric: str, draws: np.ndarray, n: int, /, **more: object) -> ResultRow:
    """With the percentile interval, unless `more` gives another `low` and `high`."""
    low, high = _percentile_interval(draws)
    valid = 0 if np.isnan(draws[0]) else int((~np.isnan(draws[1:])).sum())
    row = {"group": group, "metric": metric, "estimate": draws[0], "low": low, "high": high}
    return row | {"n": n, "resamples": valid} | more


def group_rows(group: str, metrics: Metrics, labels: np.ndarray) -> Iterator[ResultRow]:
    positives = np.count_nonzero(labels)
    negatives = len(labels) - positives
    for metric, draws in metrics.items():
        note = None
        if np.isnan(draws[0]):
            lacking = "rows" if not len(labels) else "positive rows" if not positives else "negative rows"
            note = "no rows flagged" if metric == "precision" and len(labels) else f"no {lacking}"
        elif min(negatives, positives) < FEW_ROWS:
            note = f"only {positives} positive and {negatives} negative rows"
        yield _row(group, metric, draws, len(labels), note=note)


def attribute_rows(
    bootstrap: Bootstrap,
    codes: np.ndarray,
    levels: Sequence[str],
    others: Mapping[str, np.ndarray],
    training: Training | None,
    cell_names: Sequence[str],
) -> Iterator[ResultRow]:
    """Every row for one attribute. Gaps are from its largest group. `cell_names` go by level, then class."""
    members = [np.flatnonzero(codes == code).astype(np.int32) for code in range(len(levels))]
    measured = [bootstrap.metrics(rows) for rows in members]
    for level, rows, metrics in zip(levels, members, measured, strict=True):
        yield from group_rows(level, metrics, bootstrap.labels[rows])
    yield from summary_rows(measured, len(codes), training, cell_names)

    largest = int(np.argmax([len(rows) for rows in members]))
    for code, (level, rows) in enumerate(zip(levels, members, strict=True)):
        if code == largest or not len(rows):
            continue
        gaps = {metric: draws - measured[largest][metric] for metric, draws in measured[code].items()}
        for metric, draws in gaps.items():
            note = "undefined in one of the groups" if np.isnan(draws[0]) else None
            pair = _pair(metric, measured[code], measured[largest])
            yield _row(level, f"{metric}_gap", draws, len(rows), reference=levels[largest], note=note, **pair)
        for name, other in others.items():
            ours, theirs = bootstrap.balanced(rows, members[largest], other)
            for metric in BALANCED:
                left = ours[metric] - theirs[metric]
                about = {"reference": levels[largest], "balanced_on": name, "note": _fate(gaps[metric], left)}
                yield _row(
                    level, f"{metric}_gap_balanced", left, len(rows), **about | _pair(metric, ours, theirs)
                )


def _pair(metric: str, ours: Metrics, theirs: Metrics) -> ResultRow:
    """What `beyond_chance` needs of a gap: the two shares, and their sizes."""
    draws = np.array([ours[metric], theirs[metric]])
    if metric not in HEADLINE_METRICS or np.isnan(draws[:, 0]).any():
        return {}
    sizes = _sizes(draws)
    if metric == "auc":
        # The placements of a very few rows seem to vary little, so count each such row only once.
        rarer = np.min(
            [_sizes(np.array([ours[rate], theirs[rate]])) for rate in HEADLINE_METRICS[1:]], axis=0
        )
        sizes = np.where(rarer < FEW_ROWS, np.minimum(rarer, sizes), sizes)
    return {"pair": (draws[:, 0], sizes)}


def beyond_chance(pairs: pd.Series, resamples: int) -> pd.Series:
    """Which of these gaps leave out 0 in intervals that hold for all at once (Bonferroni, Newcombe).

    Percentiles would not do: the resamples are too few for so small a risk, and say least of small groups.
    """
    share, size = (np.array([pair[part] for pair in pairs]) for part in (0, 1))
    risk = ndtr(stdtrit(resamples - 1, TAIL / len(pairs)))  # The sizes are estimates too.
    low, high = _exact_limits(share, size, risk)
    reach = np.hypot(share - low, (high - share)[:, ::-1])
    return pd.Series((share - share[:, ::-1] > reach).any(axis=1), pairs.index)


def _side(draws: np.ndarray) -> int:
    low, high = _percentile_interval(draws)
    return 1 if low > 0 else -1 if high < 0 else 0


def _fate(gap: np.ndarray, left: np.ndarray) -> str:
    """What balancing did to a gap. To be explained, it must shrink clearly, not just grow less certain."""
    if np.isnan(left[0]):
        return "no rows to compare"
    before, after = _side(gap), _side(left)
    if not before:
        return "appears" if after else "no clear gap"
    shrinks = _side(gap - left) == before
    if after == before:
        return "partly explained" if shrinks and left[0] / gap[0] < 0.75 else "survives"
    return "reverses" if after else "explained" if shrinks and left[0] / gap[0] < 0.5 else "unclear"


def summary_rows(
    measured: list[Metrics], n: int, training: Training | None, cell_names: Sequence[str]
) -> Iterator[ResultRow]:
    """The rows that sum up the groups of one attribute: their ranges, and the worst and average cell."""
    # "Average" and "worst" accuracy mean nothing until the groups and their weights are named.
    cells = np.array([[1 - group["false_positive_rate"], group["true_positive_rate"]] for group in measured])
    present = ~np.isnan(cells[..., 0])
    for metric in measured[0]:
        draws = np.array([metrics[metric] for metrics in measured if not np.isnan(metrics[metric][0])])
        if len(draws) > 1:
            spread = np.fmax.reduce(draws) - np.fmin.reduce(draws)
            if metric == "balanced_accuracy":
                draws = np.array([_averaged(both) for both in cells[present.all(axis=1)]])
            low, high = _range_interval(draws)
            yield _row(EVERYONE, f"{metric}_range", spread, n, low=low, high=high)

    worst, cells = cell_names[int(np.nanargmin(cells[..., 0]))], cells[present]
    low, high = _least_interval(cells)
    yield _row(EVERYONE, "worst_cell_accuracy", np.fmin.reduce(cells), n, low=low, high=high, cell=worst)
    yield _mean_row("cell_balanced_accuracy", cells, np.ones(len(cells)), len(cells), n)
    if training is not None:
        yield _mean_row("train_weighted_accuracy", cells, training.cells[present], training.rows, n)


def _mean_row(metric: str, cells: np.ndarray, weights: np.ndarray, total: int, n: int) -> ResultRow:
    """The mean of `cells`. The interval allows any accuracy for the part of `total` that `weights` lack."""
    measured, note = weights.sum() / total if total else 0, None
    if measured < 1:
        note = f"{total - weights.sum():,} of {total:,} training rows are in cells with no rows here"
    if not measured:
        return _row(EVERYONE, metric, np.full(2, np.nan), n, note=note)
    mean = _averaged(cells, weights)
    (low,), (high,) = _limits(mean[None], TAIL)
    return _row(EVERYONE, metric, mean, n, low=low * measured, high=1 - (1 - high) * measured, note=note)


def _percentile_interval(draws: np.ndarray) -> tuple[float, float]:
    """The central 95% of the valid resamples, widened if need be to hold the estimate `draws[0]`."""
    valid = draws[1:][~np.isnan(draws[1:])]
    if np.isnan(draws[0]) or len(valid) < 2:
        return np.nan, np.nan
    low, high = np.quantile(valid, [TAIL, 1 - TAIL])
    return min(low, draws[0]), max(high, draws[0])


def _least_interval(draws: np.ndarray) -> tuple[float, float]:
    """The upper limit holds at once for all the shares that could be the least."""
    low, high = _limits(draws, TAIL / len(draws))
    contenders = np.count_nonzero(low <= high.min())
    return _limits(draws, TAIL)[0].min(), _limits(draws, TAIL / contenders)[1].min()


def _range_interval(draws: np.ndarray) -> tuple[float, float]:
    """The lower limit holds for all pairs at once. A pair has the limits of Newcombe (1998)."""
    share, count = draws[:, :1], len(draws)
    differences, pairs = share - share.T, ~np.eye(count, dtype=bool)

    def reach(risk: float) -> np.ndarray:
        """How far the truth may lie under each of `differences`."""
        low, high = (limit[:, None] - share for limit in _limits(draws, risk))
        return np.hypot(low, high.T)

    low = (differences - reach(2 * TAIL / pairs.sum()))[pairs].max()
    return max(low, 0.0), min((differences + reach(TAIL).T)[pairs].max(), 1.0)


def _averaged(draws: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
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
    return _exact_limits(draws[:, 0], _sizes(draws), risk)


def _exact_limits(share: np.ndarray, size: np.ndarray, risk: float) -> tuple[np.ndarray, np.ndarray]:
    """Clopper and Pearson's lower and upper limit for each share. Each fails with at most this `risk`."""
    hits, misses = size * share.clip(0, 1), size * (1 - share.clip(0, 1))
    low, high = betaincinv(hits, misses + 1, risk), betaincinv(hits + 1, misses, 1 - risk)
    return np.where(hits > 0, low, 0), np.where(misses > 0, high, 1)
