"""Whether a column earns its place in a grouping: does it add anything, given the other columns?"""

import numpy as np
from scipy.special import chdtrc, xlogy

from companion.advice.advise.counts import Counts, ratio


def moulton_factor(label_effect: float, attribute_effect: float, patient_size: float) -> float:
    """How much repeated patients inflate a χ² test of two columns, from each one's design effect.

    >>> moulton_factor(5, 5, patient_size=5), moulton_factor(5, 1, patient_size=5)
    (5.0, 1.0)
    """
    if patient_size <= 1:
        return 1.0
    shared = (label_effect - 1) * (attribute_effect - 1) / (patient_size - 1)
    return min(1 + shared, float(max(label_effect, attribute_effect)))


def earns_place(
    counts: Counts, axis: int, wanted: np.ndarray | None, *, inflation: float, risk: float
) -> bool:
    """Test one axis of the table within every combination of the others.

    Under the default target (`wanted` is None) the axis adds nothing if it is independent of the label
    there. Under a target table, it adds nothing if it already has the target's shares there.
    """
    table = counts.table
    axis, label = axis - table.ndim, -table.ndim  # Counted from the end, to fit the bundles' tables too.

    def total(array: np.ndarray, *axes: int) -> np.ndarray:
        return array.sum(axis=axes, keepdims=True)

    if wanted is None:
        stratum = total(table, label, axis)
        of_class, of_level = ratio(total(table, axis), stratum), ratio(total(table, label), stratum)
        expected = stratum * of_class * of_level
        freedom = ((total(of_class > 0, label) - 1) * (total(of_level > 0, axis) - 1))[stratum > 0].sum()
        small_strata = ratio(np.maximum(stratum - 1, 0), stratum)
    else:
        matters = total(wanted, axis) > 0
        of_level = np.where(matters, ratio(wanted, total(wanted, axis)), ratio(table, total(table, axis)))
        expected = total(table, axis) * of_level
        expected = np.where((expected == 0) & (table > 0), 0.5, expected)
        freedom = (total(expected > 0, axis) - 1)[matters & (total(table, axis) > 0)].sum()
        small_strata = np.ones(1)

    # In sparse tables Pearson's statistic has too long a tail and the likelihood ratio too high a mean.
    pearson = (small_strata * ratio((table - expected) ** 2, expected)).sum()
    statistic = min(pearson, 2 * xlogy(table, ratio(table, expected)).sum())
    if freedom < 1 or not chdtrc(freedom, statistic / inflation) < risk:
        return False
    if (bundles := counts.bundles) is None:
        return True

    # `inflation` assumes that all patients are alike. Rao and Scott's second-order correction does not.
    residuals = bundles - total(bundles, axis) * of_level
    if wanted is None:
        residuals -= total(residuals, label) * of_class
    # Each cell is scaled by its own variance, or a rare one that a single patient fills would set the scale.
    variances = np.maximum(expected, (residuals**2).sum(axis=0))
    scaled = ratio(residuals, np.sqrt(variances)).reshape(len(bundles), -1)
    gram = scaled @ scaled.T
    scale = (gram**2).sum() / gram.trace()
    pearson = (small_strata * ratio((table - expected) ** 2, variances)).sum()
    return bool(chdtrc(gram.trace() / scale, pearson / scale) < risk)
