"""The distribution that the weights aim at: the default one, or the user's table."""

from dataclasses import dataclass
from math import prod

import numpy as np
from scipy.special import rel_entr

from companion.advice.coding.counts import Candidate, combinations_seen, ratio
from companion.advice.coding.table import CodedTable
from companion.errors import UserError
from companion.tables.numbers import as_numbers
from companion.tables.reading import Table, read_table

SHARE_COLUMNS = ("share", "weight", "count", "probability", "proportion", "p", "n")


@dataclass(frozen=True)
class Target:
    """A target table, as the coded table's codes and a share for each of its rows."""

    codes: dict[str, np.ndarray]
    shares: np.ndarray


def read_target(table: Table | None, coded: CodedTable) -> Target | None:
    """Read a table with the label, every attribute and a `share` column on any scale. None stays None."""
    if table is None:
        return None
    named = [coded.label.name, *coded.attributes]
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
    return Target(coded.codes_of(rows, "the target"), shares / shares.sum())


def target_shares(
    target: Target | None, coded: CodedTable, candidate: Candidate, table: np.ndarray
) -> np.ndarray:
    """The target's share of each group of `table`. By default it is P(y)·P(b)."""
    if target is None:
        return (
            np.multiply.outer(table.reshape(len(table), -1).sum(axis=1), table.sum(axis=0)) / table.sum() ** 2
        )
    groups = candidate.groups(coded, target.codes)
    return np.bincount(groups, target.shares, minlength=prod(table.shape)).reshape(table.shape)


def keeping_classes(table: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """`wanted`, with the groups that have rows scaled so that no class pays for its own empty groups.

    >>> keeping_classes(np.array([[6, 0], [1, 3]]), np.array([[0.42, 0.18], [0.28, 0.12]])).round(3).tolist()
    [[0.492, 0.18], [0.23, 0.098]]
    """
    reached, within = wanted * (table > 0), tuple(range(1, table.ndim))
    scale = ratio(wanted.sum(axis=within, keepdims=True), reached.sum(axis=within, keepdims=True))
    return np.where(table > 0, reached * scale * ratio(reached.sum(), (reached * scale).sum()), wanted)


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
    columns = [coded.label, *coded.attributes.values()]
    cells = combinations_seen([np.r_[column.codes, target.codes[column.name]] for column in columns])
    ours = np.bincount(cells[: len(coded)], minlength=cells.max() + 1) / len(coded)
    wanted = np.bincount(cells[len(coded) :], target.shares, minlength=len(ours))
    return max(0.0, float(rel_entr(wanted, ours).sum()))
