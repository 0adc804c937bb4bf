"""The rows of an audit: each group's metrics, the gaps between groups, and what balancing leaves of them."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from companion.advice.audit.bootstrap import Bootstrap, Metrics
from companion.advice.audit.intervals import (
    averaged,
    least_interval,
    mean_interval,
    percentile_interval,
    range_interval,
)
from companion.advice.audit.proportions import Training
from companion.advice.coding.counts import FEW_ROWS
from companion.advice.text import EVERYONE

#: The metrics that do not depend on prevalence, and so can be compared after balancing within each class.
BALANCED = ("auc", "balanced_accuracy", "true_positive_rate", "false_positive_rate")

ResultRow = dict[str, object]


def _row(
    group: str,
    metric: str,
    draws: np.ndarray,
    n: int,
    limits: tuple[float, float] | None = None,
    /,
    **more: object,
) -> ResultRow:
    low, high = limits or percentile_interval(draws)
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
) -> Iterator[ResultRow]:
    """Every row for one attribute. Gaps are from its largest group."""
    members = [np.flatnonzero(codes == code).astype(np.int32) for code in range(len(levels))]
    measured = [bootstrap.metrics(rows) for rows in members]
    for level, rows, metrics in zip(levels, members, measured, strict=True):
        yield from group_rows(level, metrics, bootstrap.labels[rows])
    yield from summary_rows(measured, len(codes), training)

    largest = int(np.argmax([len(rows) for rows in members]))
    for code, (level, rows) in enumerate(zip(levels, members, strict=True)):
        if code == largest or not len(rows):
            continue
        gaps = {metric: draws - measured[largest][metric] for metric, draws in measured[code].items()}
        for metric, draws in gaps.items():
            note = "undefined in one of the groups" if np.isnan(draws[0]) else None
            yield _row(level, f"{metric}_gap", draws, len(rows), reference=levels[largest], note=note)
        for name, other in others.items():
            ours, theirs = bootstrap.balanced(rows, members[largest], other)
            for metric in BALANCED:
                left = ours[metric] - theirs[metric]
                about = {"reference": levels[largest], "balanced_on": name, "note": _fate(gaps[metric], left)}
                yield _row(level, f"{metric}_gap_balanced", left, len(rows), **about)


def _side(draws: np.ndarray) -> int:
    low, high = percentile_interval(draws)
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


def summary_rows(measured: list[Metrics], n: int, training: Training | None) -> Iterator[ResultRow]:
    """The rows that sum up the groups of one attribute: their ranges, and the worst and average cell."""
    # "Average" and "worst" accuracy mean nothing until the groups and their weights are named.
    cells = np.array(
        [[1 - metrics["false_positive_rate"], metrics["true_positive_rate"]] for metrics in measured]
    )
    present = ~np.isnan(cells[..., 0])
    for metric in measured[0]:
        draws = np.array([metrics[metric] for metrics in measured if not np.isnan(metrics[metric][0])])
        if len(draws) > 1:
            spread = np.fmax.reduce(draws) - np.fmin.reduce(draws)
            if metric == "balanced_accuracy":
                draws = np.array([averaged(both) for both in cells[present.all(axis=1)]])
            yield _row(EVERYONE, f"{metric}_range", spread, n, range_interval(draws))

    cells = cells[present]
    yield _row(EVERYONE, "worst_cell_accuracy", np.fmin.reduce(cells), n, least_interval(cells))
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
    low, high = mean_interval(cells, weights)
    limits = low * measured, 1 - (1 - high) * measured
    return _row(EVERYONE, metric, averaged(cells, weights), n, limits, note=note)
