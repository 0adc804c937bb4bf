"""How close reweighting the groups can bring a training distribution to a target.

A `distribution` or `target` gives each cell a probability. A `membership` matrix has one row a cell and
one column a group, and holds P(group | cell). All but `best_weights` also take stacks of matrices.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from companion.errors import unknown
from companion.plugins import several
from companion.theory.cells import PAPER_RATES, biased, unbiased
from companion.theory.groupings import REWEIGHTING, GroupingLike, grouping

#: `reported` is KL(target ‖ reweighted), as in the paper's numbers; `written` is the reverse, as in its text.
DIRECTIONS = ("reported", "written")


def _is_reported(direction: str) -> bool:
    if direction not in DIRECTIONS:
        raise unknown("direction", direction, DIRECTIONS)
    return direction == "reported"


def _normalised(masses: np.ndarray, axis: int = -1) -> np.ndarray:
    """Masses scaled to sum to 1, or left at 0 where there are none."""
    total = masses.sum(axis=axis, keepdims=True)
    return masses / np.where(total > 0, total, 1)


def within_groups(distribution: np.ndarray, membership: np.ndarray) -> np.ndarray:
    """P(cell | group), one column a group. An empty group's column is all zeros."""
    return _normalised(distribution[:, None] * membership, axis=-2)


def equal_weights(distribution: np.ndarray, membership: np.ndarray) -> np.ndarray:
    """Resampling's weights: the same for each group that has any rows."""
    return _normalised((distribution @ membership > 0).astype(float))


def reweight(
    distribution: np.ndarray, membership: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """The cells' distribution when group g is drawn with probability `weights[g]`, by default equal.

    >>> reweight(biased(), grouping("AY").membership(biased())).round(3).tolist()
    [0.136, 0.05, 0.114, 0.2, 0.05, 0.136, 0.2, 0.114]
    """
    if weights is None:
        weights = equal_weights(distribution, membership)
    return _normalised((within_groups(distribution, membership) * weights[..., None, :]).sum(axis=-1))


def divergence(reweighted: np.ndarray, target: np.ndarray, *, direction: str = "reported") -> np.ndarray:
    """The KL divergence in nats. It is infinite if the second distribution lacks a cell of the first.

    >>> print(f"{divergence(biased(), unbiased()):.4f}")
    0.5268
    """
    first, second = (target, reweighted) if _is_reported(direction) else (reweighted, target)
    return np.maximum(rel_entr(first, second).sum(axis=-1), 0)


def total_variation(reweighted: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The largest difference between the probabilities that the two distributions give to an event."""
    return np.abs(reweighted - target).sum(axis=-1) / 2


def offsets(reweighted: np.ndarray, target: np.ndarray) -> np.ndarray:
    """What training adds to the Bayes logit at each value of the attributes. The cells of Y = 0 come first.

    >>> offsets(biased(), unbiased()).round(2).tolist()
    [-2.94, 2.94, -1.39, 1.39]
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        negative, positive = np.split(np.log(reweighted / target), 2, axis=-1)
        return positive - negative


def shortcut_left(reweighted: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The standard deviation of the `offsets` over the target's rows. An empty cell makes it infinite.

    An offset that all rows share changes no ranking, so only this spread can cost AUC.
    """
    offset, share = offsets(reweighted, target), target.reshape(2, -1).sum(axis=0)
    offset, share = offset[..., share > 0], share[share > 0]
    finite = np.isfinite(offset)
    offset = np.where(finite, offset, 0)
    spread = np.sqrt((offset - (offset @ share)[..., None]) ** 2 @ share)
    return np.where(finite.all(axis=-1), spread, np.inf)


def effective_share(
    distribution: np.ndarray, membership: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Kish's effective sample size as a share of the rows: 1 if reweighting changes no row's weight."""
    if weights is None:
        weights = equal_weights(distribution, membership)
    sizes = distribution @ membership
    weights = _normalised(weights * (sizes > 0))
    return 1 / (weights**2 / np.where(sizes > 0, sizes, 1)).sum(axis=-1)


def partition_weights(
    distribution: np.ndarray, membership: np.ndarray, target: np.ndarray, *, direction: str = "reported"
) -> np.ndarray:
    """The weights of least divergence in closed form, when each cell lies in exactly one group."""
    if _is_reported(direction):
        masses = (target * (distribution > 0)) @ membership
    else:
        mismatch = rel_entr(within_groups(distribution, membership), target[:, None]).sum(axis=-2)
        masses = np.exp(-mismatch) * (distribution @ membership > 0)
    hopeless = masses.sum(axis=-1, keepdims=True) == 0
    return np.where(hopeless, equal_weights(distribution, membership), _normalised(masses))


def solved_weights(
    distribution: np.ndarray, membership: np.ndarray, target: np.ndarray, *, direction: str = "reported"
) -> np.ndarray:
    """The weights of least divergence for any grouping, by convex optimisation."""
    import cvxpy as cp

    reported = _is_reported(direction)
    within = within_groups(distribution, membership)
    shared = (distribution > 0) & (target > 0)
    usable = within.any(axis=0) & (reported | ~within[~shared].any(axis=0))
    if not (shared.any() and usable.any()):
        return equal_weights(distribution, membership)

    free = cp.Variable(int(usable.sum()), nonneg=True)
    reweighted = within[shared][:, usable] @ free
    terms = cp.rel_entr(target[shared], reweighted) if reported else cp.rel_entr(reweighted, target[shared])
    cp.Problem(cp.Minimize(cp.sum(terms)), [cp.sum(free) == 1]).solve(solver=cp.CLARABEL)
    weights = np.zeros(membership.shape[1])
    weights[usable] = np.maximum(np.asarray(free.value), 0)
    return _normalised(weights)


def best_weights(
    distribution: np.ndarray, membership: np.ndarray, target: np.ndarray, *, direction: str = "reported"
) -> np.ndarray:
    """The best weights that gDRO could learn. If an empty cell makes the KL infinite, the best for the rest.

    Cells with equal rows of `membership` move together under any weights. So no weights beat the closed
    form for the partition into such blocks, and the solver is needed only if none can match it.

    >>> noisy = grouping("noisy_AY_0.5").membership(biased())
    >>> (16 * best_weights(biased(), noisy, unbiased())).round(6).tolist()
    [1.0, 7.0, 7.0, 1.0]
    """
    rows, block = np.unique(membership, axis=0, return_inverse=True)
    blocks = np.eye(len(rows))[block.ravel()]
    ideal = reweight(
        distribution, blocks, partition_weights(distribution, blocks, target, direction=direction)
    )
    within = within_groups(distribution, membership)
    weights = np.linalg.lstsq(within, ideal)[0]
    weights = np.where(within.any(axis=0) & (weights > 1e-14), weights, 0)
    if np.allclose(within @ weights, ideal, rtol=1e-10, atol=0):
        return _normalised(weights)
    return solved_weights(distribution, membership, target, direction=direction)


def kl(
    *,
    aligned: Sequence[float] = PAPER_RATES,
    direction: str = "reported",
    groupings: GroupingLike | Sequence[GroupingLike] = REWEIGHTING,
) -> pd.DataFrame:
    """The paper's Table 3: the divergence from the unbiased test distribution that each grouping leaves.

    `resampling` weights the groups equally, and `gdro` has the best weights there are. `aligned` is
    P(A = Y) where S = 0 and where S = 1, and `direction` is one of `DIRECTIONS`. `shortcut_left` is no
    divergence: it is how far S and A still move the Bayes logit after resampling, as a standard deviation.

    >>> kl(groupings=["S", "AY", "noisy_AY_0.5"]).round(3)
           grouping  resampling   gdro  shortcut_left
    0             S       0.527  0.527          2.301
    1            AY       0.113  0.113          0.809
    2  noisy_AY_0.5       0.189  0.113          1.274
    """
    training, target = biased(aligned), unbiased()
    rows = []
    for rule in map(grouping, several(groupings)):
        membership = rule.membership(training)
        resampling, gdro = (
            float(divergence(reweight(training, membership, weights), target, direction=direction))
            for weights in (None, best_weights(training, membership, target, direction=direction))
        )
        gdro = min(gdro, resampling)  # rounding must not rank them wrongly
        rows.append(
            (rule.name, resampling, gdro, float(shortcut_left(reweight(training, membership), target)))
        )
    return pd.DataFrame(rows, columns=["grouping", "resampling", "gdro", "shortcut_left"])
