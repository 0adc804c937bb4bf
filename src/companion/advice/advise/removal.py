"""The divergence that reweighting one grouping removes, with intervals.

Giving the groups the shares Q removes Σ T log(Q / P) of KL(target ‖ training), where T and P are the
groups' shares in the target and in training. Q = T is optimal, and Q = 1 / groups is "equal weights".
"""

import numpy as np
from scipy.special import chdtri, chndtr, chndtrinc, ndtri, stdtrit

from companion.advice.coding.counts import Counts, ratio

Z = float(ndtri(0.975))
TINY = 1e-12


def optimal_weights(table: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The weight T / P of each group's rows, with mean 1. The target's share of empty groups is given up."""
    weights = ratio(wanted, table)
    return weights * ratio(table.sum(), (weights * table).sum())


def measure(
    counts: Counts, wanted: np.ndarray, *, fixed_target: bool, inflation: float, risk: float
) -> dict[str, float]:
    """What weights gain and cost on one grouping. Chance passes `noise_floor` with probability `risk`.

    Repeated patients are taken to inflate the noise at least `inflation` times, since the few large
    patients that matter most are those that the counts say least about.
    """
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
