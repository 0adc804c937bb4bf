"""Looking inside a numeric attribute's default bins for a shortcut: in a tail, a band, or codes.

A bin is split only if the label differs within it, in a test that allows for every split that was tried.
So the search changes nothing in a table without a shortcut, except with probability `SEARCH_RISK`.
"""

from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import chdtrc, xlogy

from companion.advice.coding.columns import MAX_LEVELS, Column, binned, by_value, steps_of
from companion.advice.coding.counts import Candidate, Counter, Counts, earns_place, moulton_factor, ratio
from companion.errors import UserError

if TYPE_CHECKING:
    from companion.advice.coding.table import CodedTable

#: The chance, over all attributes together, of splitting a bin for noise.
SEARCH_RISK = 0.002
MAX_BANDS = 3
#: Up to this many different values, a cut is tried at each. Beyond it, at quantiles that crowd to the tails.
MAX_STEPS = 200
MAX_CODES = 2000
#: What a band, or a level for each value, must add to what the bins say of the label. A trend adds less.
BAND_ADDS, CODES_ADD = 0.1, 0.25
MIN_BAND_ROWS = 10


def search(coded: "CodedTable", training: np.ndarray, labels: int) -> dict[str, Column]:
    """The attributes that need other levels, coded for every row. Only `training` labels are read.

    The risk is shared with the searches for other labels, of which there are `labels` in all.
    """
    numeric = [column for column in coded.attributes.values() if column.numbers is not None]
    # Half of an attribute's risk goes to its bands, and half to its values.
    found = {c.name: _search(coded, c, training, SEARCH_RISK / labels / len(numeric) / 2) for c in numeric}
    every = np.ones(len(coded), dtype=bool)
    return {
        name: replace(column, recode=coded.attributes[name].recode).keep(every)
        for name, column in found.items()
        if column is not None
    }


def _search(coded: "CodedTable", column: Column, training: np.ndarray, risk: float) -> Column | None:
    assert column.numbers is not None
    rows = training & ~np.isnan(column.numbers)
    numbers, labels = column.numbers if rows.all() else column.numbers[rows], coded.label.codes[rows]
    if len(numbers) < 2 * MIN_BAND_ROWS:
        return None
    classes, distinct = len(coded.label.levels), np.unique(numbers)

    def counted(starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's step, and the table of steps by classes."""
        steps = steps_of(numbers, starts)
        cells = np.ravel_multi_index((steps, labels), (len(starts), classes))
        return steps, np.bincount(cells, minlength=len(starts) * classes).reshape(-1, classes)

    cuts = set(column.cuts)
    starts = np.union1d(distinct if len(distinct) <= MAX_STEPS else _quantiles(numbers), column.cuts)
    steps, table = counted(starts)
    for _ in range(MAX_BANDS):
        bins = np.digitize(starts, sorted(cuts)).astype(np.int16)
        deviance, first, end, tried = _best_band(table, bins)
        inside = (first <= steps) & (steps < end)
        worthwhile = deviance > BAND_ADDS * _deviance(_summed(table, bins))
        if not (worthwhile and chdtrc(classes - 1, deviance) < risk / tried):
            break
        if not _confirmed(coded, rows, bins[steps], inside, risk / tried):
            break
        cuts |= {starts[at] for at in (first, end) if 0 < at < len(starts) and bins[at - 1] == bins[at]}

    if len(distinct) <= min(MAX_CODES, len(numbers) / 5):
        steps, table = counted(distinct)
        bins = np.digitize(distinct, sorted(cuts)).astype(np.int16)
        of_bins, freedom = _deviance(_summed(table, bins)), (len(distinct) - len(set(bins))) * (classes - 1)
        within = np.arange(len(distinct)) - np.searchsorted(bins, bins)
        if _deviance(table) - of_bins - freedom > CODES_ADD * of_bins and _confirmed(
            coded, rows, bins[steps], within[steps], risk
        ):
            return _as_codes(column.name, column.numbers)
    if cuts == set(column.cuts):
        return None
    added = " and ".join(f"{cut:g}" for cut in sorted(cuts - set(column.cuts)))
    found = binned(column.name, column.numbers, cuts)
    note = f"Quarters of {column.name} hid a change in {coded.label.name}, so it was also cut at {added}."
    return replace(found, notes=(*found.notes, note))


def _confirmed(
    coded: "CodedTable", rows: np.ndarray, bins: np.ndarray, parts: np.ndarray, risk: float
) -> bool:
    """Whether the label of these rows differs between the parts of a bin, allowing for repeated patients."""
    columns = {
        name: Column(name, codes.astype(np.int16), ("",) * (int(codes.max()) + 1))
        for name, codes in (("bin", bins), ("part", parts))
    }
    patients = None if coded.patients is None else pd.factorize(coded.patients[rows], sort=True)[0]
    label = replace(coded.label, name="label", codes=coded.label.codes[rows])
    within = replace(
        coded, rows=pd.DataFrame(index=range(len(bins))), label=label, attributes=columns, patients=patients
    )
    count, both = Counter(within), Candidate(("bin", "part"))
    if patients is not None:
        # A tail has few patients. Counting each as one row is always safe, and often the stronger test.
        risk, once = risk / 2, both.table(within, weights=1 / np.bincount(patients)[patients])
        if earns_place(Counts(once), 2, None, inflation=1, risk=risk):
            return True
    inflation = moulton_factor(count.design_effect(), count.design_effect("part"), count.patient_size)
    return earns_place(count(both)[1], 2, None, inflation=inflation, risk=risk)


def _as_codes(name: str, numbers: np.ndarray) -> Column:
    column = by_value(name, numbers)
    if len(column.levels) > MAX_LEVELS:
        raise UserError(
            f"The label differs from one value of {name!r} to the next, as if they were codes, but there are "
            f"{len(column.levels):,} and the limit is {MAX_LEVELS}. Merge them, or give --bins {name}=4."
        )
    note = f"Each value of {name} is a level, since the label differs between them more than bins can show."
    return replace(column, notes=(note,))


def _quantiles(numbers: np.ndarray) -> np.ndarray:
    tail = np.geomspace(MIN_BAND_ROWS / len(numbers), 0.25, MAX_STEPS // 3)
    places = np.r_[np.linspace(0, 1, MAX_STEPS // 4, endpoint=False), tail, 1 - tail] * len(numbers)
    return np.sort(numbers)[places.astype(int)]


def _summed(table: np.ndarray, bins: np.ndarray) -> np.ndarray:
    return np.add.reduceat(table, np.unique(bins, return_index=True)[1])


def _deviance(table: np.ndarray) -> np.ndarray:
    """The likelihood ratio statistic of independence, for each table in the last two axes."""
    by_row, by_class = table.sum(axis=-1, keepdims=True), table.sum(axis=-2, keepdims=True)
    expected = by_row * ratio(by_class, by_class.sum(axis=-1, keepdims=True))
    return 2 * xlogy(table, ratio(table, expected)).sum(axis=(-2, -1))


def _best_band(table: np.ndarray, bins: np.ndarray) -> tuple[float, int, int, int]:
    """The deviance, first step and end of the run most unlike the rest of its bin, and the runs tried."""
    below = np.cumsum(np.r_[np.zeros_like(table[:1]), table], axis=0)
    edges = [*np.unique(bins, return_index=True)[1], len(bins)]
    runs = [(*np.add(np.triu_indices(high - low + 1, 1), low), low, high) for low, high in pairwise(edges)]
    first, end, low, high = np.hstack([np.broadcast_arrays(*run) for run in runs])
    inside = below[end] - below[first]
    halves = np.stack([inside, below[high] - below[low] - inside], axis=1)
    deviances = _deviance(halves) * (halves.sum(axis=2).min(axis=1) >= MIN_BAND_ROWS)
    # A band within the bin costs a second cut, which must not be spent on a few rows at the end of a tail.
    best = (deviances - 2 * np.log(len(first)) * ((first > low) & (end < high))).argmax()
    return float(deviances[best]), int(first[best]), int(end[best]), len(first)
