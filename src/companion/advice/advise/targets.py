"""The target, the training rows' divergence from it, and how much of that the weights of a grouping remove.

Giving the groups the shares Q removes Σ T log(Q / P) of KL(target ‖ training), where T and P are the
groups' shares in the target and in training. Q = T is optimal, and Q = 1 / groups is "equal weights".
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, chndtr, chndtrinc, ndtri, rel_entr, stdtrit

from companion.advice.coding.columns import MAX_LEVELS
from companion.advice.coding.counts import Candidate, Counts, combinations_seen, ratio
from companion.advice.coding.table import CodedTable
from companion.errors import UserError, unknown
from companion.tables.numbers import as_numbers
from companion.tables.reading import Table, read_table

SHARE_COLUMNS = ("share", "weight", "count", "probability", "proportion", "p", "n")
Z = float(ndtri(0.975))
TINY = 1e-12


@dataclass(frozen=True)
class Target:
    """A target table, as the coded table's codes and a share for each of its rows."""

    codes: dict[str, np.ndarray]
    shares: np.ndarray

    def of(self, candidate: Candidate, coded: CodedTable) -> np.ndarray:
        """The target's share of each group."""
        return candidate.table(coded, self.codes, self.shares)


def read_target(table: Table | None, coded: CodedTable) -> Target | None:
    """Read a table with the label, every attribute and a `share` column on any scale. None stays None."""
    if table is None:
        return None
    named = [column.name for column in coded.columns]
    try:
        rows = read_table(table, named, also=lambda name: name.strip().casefold() in SHARE_COLUMNS)
    except UserError as mistake:
        raise UserError(
            f"In the target table, which needs the label and every attribute: {mistake}"
        ) from None
    found = [name for name in rows.columns if name not in named]
    if len(found) != 1:
        raise UserError("The target table needs one column called 'share', with each row's share or count.")
    shares = as_numbers(rows[found[0]], required=True)
    if shares is None or not (shares >= 0).all() or not shares.any():
        raise UserError(f"The target's {found[0]!r} is empty, negative or all 0. Give each row 0 or more.")
    codes = {}
    for column in (*coded.attributes.values(), coded.classes):
        codes[column.name] = column.find(rows[column.name])
        if len(lacking := rows[column.name][codes[column.name] < 0]):
            raise unknown(f"{column.name} in the target:", str(lacking.iloc[0]), column.levels[:MAX_LEVELS])
    merged = np.zeros(len(coded.classes.levels), dtype=np.int64)
    merged[coded.classes.codes] = coded.label.codes
    codes[coded.label.name] = merged[codes[coded.label.name]]
    return Target(codes, shares / shares.sum())


def whole_divergence(target: Target | None, coded: CodedTable) -> float:
    """KL(target ‖ training) over the label and all attributes at once; infinite if a needed cell is empty."""
    if target is None:
        profiles = combinations_seen([column.codes for column in coded.attributes.values()])
        classes, count = len(coded.label.levels), profiles.max() + 1
        if classes * count > len(coded):
            return np.inf
        profiles *= classes
        profiles += coded.label.codes
        cells = np.bincount(profiles, minlength=classes * count)
        shares = cells.reshape(count, classes) / len(coded)
        return max(0.0, float(rel_entr(np.outer(shares.sum(axis=1), shares.sum(axis=0)), shares).sum()))
    cells = combinations_seen([np.r_[column.codes, target.codes[column.name]] for column in coded.columns])
    ours = np.bincount(cells[: len(coded)], minlength=cells.max() + 1) / len(coded)
    wanted = np.bincount(cells[len(coded) :], target.shares, minlength=len(ours))
    return max(0.0, float(rel_entr(wanted, ours).sum()))


def independent(table: np.ndarray) -> np.ndarray:
    """The default target's share of each group: P(y)·P(b)."""
    return np.multiply.outer(table.reshape(len(table), -1).sum(axis=1), table.sum(axis=0)) / table.sum() ** 2


def keeping_classes(table: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """`wanted`, with the groups that have rows scaled so that no class pays for its own empty groups.

    >>> keeping_classes(np.array([[6, 0], [1, 3]]), np.array([[0.42, 0.18], [0.28, 0.12]])).round(3).tolist()
    [[0.492, 0.18], [0.23, 0.098]]
    """
    reached, within = wanted * (table > 0), tuple(range(1, table.ndim))
    scale = ratio(wanted.sum(axis=within, keepdims=True), reached.sum(axis=within, keepdims=True))
    return np.where(table > 0, reached * scale * ratio(reached.sum(), (reached * scale).sum()), wanted)


def optimal_weights(table: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The weight T / P of each group's rows, with mean 1. The target's share of empty groups is given up."""
    weights = ratio(wanted, table)
    return weights * ratio(table.sum(), (weights * table).sum())


def measure(counts: Counts, target: np.ndarray | None, *, inflation: float, risk: float) -> dict[str, float]:
    """What weights gain and cost on one grouping. Chance passes `noise_floor` with probability `risk`.

    Repeated patients are taken to inflate the noise at least `inflation` times, since the few large
    patients that matter most are those that the counts say least about.
    """
    fixed_target = target is not None
    wanted = keeping_classes(counts.table, independent(counts.table) if target is None else target)
    table, wanted = (array.reshape(len(array), -1) for array in (counts.table, wanted))
    rows, seen = table.sum(), table > 0
    shares, weights = table / rows, optimal_weights(table, wanted)
    reached, unreachable = shares * weights, wanted[~seen]
    equal_weights = ratio(seen / seen.sum(), shares)
    by_class, by_level = shares.sum(axis=1, keepdims=True), shares.sum(axis=0, keepdims=True)
    deviations = None if counts.bundles is None else counts.deviations()

    def gain(of: np.ndarray) -> tuple[float, float]:
        """The divergence that these weights remove, and its variance by the delta method."""
        logs = np.log(np.where(of > 0, of, 1))
        value = (reached * logs).sum()
        influence = -weights
        if not fixed_target:  # The default target is estimated from the same rows.
            centred = (logs - value) * seen / (1 - unreachable.sum())
            influence = influence + centred @ by_level.T + by_class.T @ centred
        if deviations is None:
            return value, (shares * (influence - (shares * influence).sum()) ** 2).sum() / rows
        few_bundles = (stdtrit(len(deviations) - 1, 0.975) / Z) ** 2
        return value, few_bundles * ((deviations * influence).sum(axis=(1, 2)) ** 2).sum()

    # Sampling noise alone adds about χ²/2n to the optimal gain, and more where weights are large.
    margins = 0 if fixed_target else len(table) + np.count_nonzero(by_level) - 2
    freedom = np.count_nonzero(wanted + shares) - 1 - margins
    bias = max(weights.sum() - 1 - margins, 0) / (2 * rows)
    clustering = inflation
    if deviations is not None and bias > TINY:
        change = ratio(deviations, shares)
        if not fixed_target:
            change -= ratio(deviations.sum(axis=2, keepdims=True), by_class)
            change -= ratio(deviations.sum(axis=1, keepdims=True), by_level)
        clustering = max(inflation, (reached * change**2).sum() / 2 / bias)
    bias, unit = bias * clustering, clustering / (2 * rows)

    removed, variance = gain(weights)
    removed = removed if removed > TINY else 0.0
    low, high = _interval(removed, variance, bias, unit) if freedom > 0 else (0.0, 0.0)
    equal, equal_variance = gain(equal_weights)
    centre, reach = equal - bias + margins * unit, Z * np.sqrt(equal_variance)
    return {
        "removed": removed,
        "low": low,
        "high": high,
        "noise_floor": unit * chdtri(freedom, risk) if freedom > 0 else 0.0,
        "effective_rows": float(ratio(rows, (shares * weights**2).sum())),
        "equal_removed": equal if abs(equal) > TINY else 0.0,
        "equal_low": min(centre - reach, equal),
        "equal_high": max(centre + reach, equal),
        "equal_effective_rows": rows / (shares * equal_weights**2).sum(),
        "groups": int(seen.sum()),
        "smallest_cell": int(table[wanted > 0].min()),
        "empty_cells": np.count_nonzero(unreachable),
        "unreachable": unreachable.sum(),
        "bias": bias,
        # An empty group's divergence is infinite. To compare groupings, count it as holding half a row.
        "beyond_reach": (unreachable * np.log(np.maximum(2 * rows * unreachable, 1))).sum(),
    }


def _interval(estimate: float, variance: float, bias: float, unit: float) -> tuple[float, float]:
    """A 95% interval for a divergence, which is biased upwards and far from normal near 0.

    The estimate is taken to be a scaled non-central χ² with its own bias and variance, and that is
    inverted. Near 0 the interval cannot fall short, so all 5% of the risk goes to the lower limit.
    """
    scale = variance / (4 * estimate) if estimate > 0 and variance > TINY**2 else unit
    observed, freedom = estimate / scale, max(bias / scale, 0.5)
    if observed > 1e4:
        reach = Z * np.sqrt(variance)
        return max(estimate - bias - reach, 0.0), max(estimate - bias + reach, estimate)

    def limit(below: float) -> float:
        return 0.0 if chndtr(observed, freedom, 0) <= below else float(chndtrinc(observed, freedom, below))

    one_sided = limit(0.95)
    falls_short = min(0.025, chndtr(max(one_sided - Z**2, 0), freedom, one_sided))
    return min(scale * limit(0.95 + falls_short), estimate), scale * max(limit(0.025), observed + Z**2)
