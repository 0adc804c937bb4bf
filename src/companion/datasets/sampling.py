"""Drawing training, validation and test rows from any table, with no patient in two of them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from companion.errors import UserError
from companion.theory.cells import CELLS, biased, cell_of, unbiased

SPLITS = ("train", "val", "test")
UNUSED = -1
#: No size shrinks to fewer training rows than a reader may ask for.
FEWEST_UNASKED = 64


def shortcut_splits(
    table: pd.DataFrame,
    *,
    aligned: Sequence[float],
    sizes: Sequence[int],
    rng: np.random.Generator,
    words: Mapping[str, Sequence[str]] | None = None,
    shrink: bool = False,
) -> pd.DataFrame:
    """Rows of `table` with a column `split`: biased training and validation sets, and a uniform test set.

    `table` has the columns `y`, `A`, `S` and `patient`; rows whose A or S is unknown are left out.
    Whether `sizes` can be filled does not depend on `rng`. If they cannot, the error names the short cell,
    with `words` for the values 0 and 1 of y, A and S where given, and the largest sizes that can.
    With `shrink`, those largest sizes are taken.
    """
    if len(sizes) != len(SPLITS) or min(sizes) < 1:
        raise UserError(f"Sizes are the training, validation and test rows; got {list(sizes)}. Give three.")
    known = np.flatnonzero(table[["y", "A", "S"]].notna().all(axis=1))
    binary = table[["y", "A", "S"]].iloc[known]
    if not np.isin(binary.to_numpy(dtype=float), (0, 1)).all():
        raise UserError("The columns y, A and S may hold only 0, 1 or a missing value. Recode them.")
    cell, patient = cell_of(binary), _numbered(table["patient"].iloc[known])
    patients = patient.max(initial=-1) + 1
    held = np.bincount(patient * len(CELLS) + cell, minlength=patients * len(CELLS)).reshape(-1, len(CELLS))
    wanted = _quotas(aligned, sizes)

    # Patients with equal rows in each cell are interchangeable. The steady order is random among those,
    # and otherwise the same for every seed, so it settles once for all seeds whether the sizes fit.
    order = rng.permutation(patients)
    steady = order[np.lexsort(held[order].T)][np.random.default_rng(0).permutation(patients)]
    home, short = _deal(held, steady, wanted)
    if short is not None:
        largest = _largest(held, steady, aligned, sizes)
        if not (shrink and largest and largest[0] >= FEWEST_UNASKED):
            raise _too_few(held, short, wanted, largest, words or {})
        wanted = _quotas(aligned, largest)
        home, _ = _deal(held, steady, wanted)
    freer, short = _deal(held, order, wanted)
    split = (freer if short is None else home)[patient]

    shuffled = rng.permutation(np.flatnonzero(split != UNUSED))
    pool = (split * len(CELLS) + cell)[shuffled]
    chosen = np.sort(np.concatenate([shuffled[pool == i][:count] for i, count in enumerate(wanted.flat)]))
    return table.iloc[known[chosen]].assign(split=np.array(SPLITS)[split[chosen]])


def patient_splits(
    table: pd.DataFrame, *, shares: Sequence[float] = (0.8, 0.1, 0.1), rng: np.random.Generator
) -> pd.Series:
    """The name of each row's split, giving each split its share of the patients.

    >>> table = pd.DataFrame({"patient": list("aabbccddeeffgghhiijj")})
    >>> patient_splits(table, rng=np.random.default_rng(0)).value_counts().sort_index().to_dict()
    {'test': 2, 'train': 16, 'val': 2}
    """
    if len(shares) != len(SPLITS) or min(shares) <= 0 or not np.isclose(sum(shares), 1):
        raise UserError(
            f"Cannot split by the shares {list(shares)}. Give three positive shares that sum to 1."
        )
    patient = _numbered(table["patient"])
    counts = _round(np.array(shares), patient.max(initial=-1) + 1)
    if not counts.all():
        raise UserError(f"{counts.sum()} patients are too few to split {list(shares)}. Give more of them.")
    return pd.Series(rng.permutation(np.repeat(SPLITS, counts))[patient], index=table.index, name="split")


def hold_out(rows: pd.DataFrame, share: float, rng: np.random.Generator) -> np.ndarray:
    """Mark the rows of a random `share` of the patients, with the same mix of labels as the rest.

    >>> rows = pd.DataFrame({"patient": np.arange(40) // 2, "y": [0] * 30 + [1] * 10})
    >>> rows["y"][hold_out(rows, 0.2, np.random.default_rng(0))].tolist()
    [0, 0, 0, 0, 0, 0, 1, 1]
    """
    patient = pd.factorize(rows["patient"])[0]
    positives = np.bincount(patient, rows["y"]) / np.bincount(patient)
    order = np.lexsort([rng.random(len(positives)), positives])
    held = np.empty(len(order), dtype=bool)
    held[order] = np.diff(np.floor(np.arange(len(order) + 1) * share + 1e-9)) > 0
    return held[patient]


def scaled_sizes(sizes: Sequence[int], train: int) -> tuple[int, int, int]:
    """`sizes` in the same proportions, with `train` training rows.

    >>> scaled_sizes((1600, 240, 800), 400)
    (400, 60, 200)
    """
    return train, max(1, round(sizes[1] * train / sizes[0])), max(1, round(sizes[2] * train / sizes[0]))


def _numbered(patients: pd.Series) -> np.ndarray:
    if patients.isna().any():
        raise UserError("A row has no patient. Give every row one; its own id will do if it shares none.")
    return pd.factorize(patients)[0]


def _round(shares: np.ndarray, total: int) -> np.ndarray:
    """Whole numbers that sum to `total`, by largest remainder."""
    exact = (shares * total).round(6)
    counts = exact.astype(int)
    counts[np.argsort((counts - exact).round(6), kind="stable")[: total - counts.sum()]] += 1
    return counts


def _quotas(aligned: Sequence[float], sizes: Sequence[int]) -> np.ndarray:
    """The rows wanted, by split and cell."""
    return np.array(list(map(_round, (biased(aligned), biased(aligned), unbiased()), sizes)))


def _deal(held: np.ndarray, order: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, int | None]:
    """Deal whole patients, in `order`, to splits. Returns each one's split, and a cell that ran out, if any.

    `held` counts rows by patient and cell. The scarcest cell goes first, so that no other wastes its rows.
    """
    home = np.full(len(held), UNUSED)
    lacking = wanted.copy()
    for cell in np.argsort(held.sum(axis=0) / np.maximum(wanted.sum(axis=0), 1e-9), kind="stable"):
        holders = order[held[order, cell] > 0]
        for split in reversed(range(len(SPLITS))):
            while (gap := lacking[split, cell]) > 0:
                holders = holders[home[holders] == UNUSED]
                if not len(holders):
                    return home, int(cell)
                rows = held[holders, cell]
                fits = rows <= gap
                taken = holders[fits][rows[fits].cumsum() <= gap] if fits.any() else holders[[rows.argmin()]]
                home[taken] = split
                lacking[split] -= held[taken].sum(axis=0)
    return home, None


def _largest(
    held: np.ndarray, order: np.ndarray, aligned: Sequence[float], sizes: Sequence[int]
) -> tuple[int, int, int] | None:
    """The largest sizes that fit, in the proportions of `sizes`, unless they leave a test cell empty."""
    fits, fails = 0, sizes[0]
    while fails - fits > 1:
        middle = (fits + fails) // 2
        if _deal(held, order, _quotas(aligned, scaled_sizes(sizes, middle)))[1] is None:
            fits = middle
        else:
            fails = middle
    largest = scaled_sizes(sizes, fits)
    return largest if fits and largest[2] >= len(CELLS) else None


def _too_few(
    held: np.ndarray,
    short: int,
    wanted: np.ndarray,
    largest: tuple[int, int, int] | None,
    words: Mapping[str, Sequence[str]],
) -> UserError:
    cell = ", ".join(
        f"{name.upper()} = {value}" + (f" ({words[name][value]})" if name in words else "")
        for name, value in CELLS.iloc[short].items()
    )
    have, need = held[:, short].sum(), wanted[:, short].sum()
    reason = "" if have < need else ", but no patient may be in two splits"
    fix = (
        "The largest training size possible is {}, with {} validation and {} test rows.".format(*largest)
        if largest
        else "No size can fill every cell: collect more such rows, or choose other attributes."
    )
    return UserError(f"The cell {cell} is short: it has {have} rows and {need} are needed{reason}. {fix}")
