"""Turning a column into levels: spellings merged, measurements binned, ids refused."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

from companion.advice.coding import spellings as words
from companion.advice.coding.spellings import MISSING_LEVEL, NEVER_LEVELS, fold, level_keys, plain, spelt
from companion.errors import UserError
from companion.tables.numbers import as_numbers, as_text

#: A number of bins of about equal size, the cut points, or 0 to keep every value as a level.
Bins = int | Sequence[float]

MAX_LEVELS = 100
MAX_UNBINNED = 12
DEFAULT_BINS = 4
#: So few whole numbers, with so many rows for each on average, are kept as levels whatever their header.
FEW_CODES, ROWS_A_CODE = 24, 20
_CODE_HEADER = (
    r"(.*[\W_])?(code|id|site|cent(re|er)|hospital|clinic|institution|ward|region|scanner|device|batch)"
    r"[\W_]?(code|id|no|number)?"
)


def without(values: pd.Series, codes: Sequence[str] = ()) -> pd.Series:
    """The column with no value where it holds one of `codes`, however that is spelt."""
    if not codes:
        return values
    rows, spellings = spelt(values)
    keys = set(map(plain, codes))
    exact = values.convert_dtypes() if values.dtype.kind in "iu" else values  # NaN would make them floats
    exact = as_text(exact) if isinstance(exact.dtype, pd.ArrowDtype) and exact.dtype.kind == "O" else exact
    return exact.mask(np.array([plain(text) in keys for text in spellings])[rows])


@dataclass(frozen=True)
class Column:
    """Row i has the level `levels[codes[i]]`, or none if its code is -1."""

    name: str
    codes: np.ndarray
    levels: tuple[str, ...]
    cuts: tuple[float, ...] = ()
    notes: tuple[str, ...] = ()
    #: Each row's value, if the bins are the default ones and so may be searched for better.
    numbers: np.ndarray | None = None
    #: What the options, such as `unknown`, did to the values before they became levels.
    recode: Callable[[pd.Series], pd.Series] = without

    def keep(self, rows: np.ndarray) -> "Column":
        """These rows alone, with missing values as a level and without the levels that no row has."""
        levels = (*self.levels, MISSING_LEVEL)
        codes = self.codes[rows] % len(levels)
        used = np.zeros(len(levels), dtype=bool)
        used[codes] = True
        return replace(
            self,
            codes=_small(np.cumsum(used) - 1)[codes],
            levels=tuple(level for level, is_used in zip(levels, used, strict=True) if is_used),
            numbers=self.numbers if self.numbers is None or rows.all() else self.numbers[rows],
        )

    def find(self, values: pd.Series) -> np.ndarray:
        """The codes that another table's values have in this column, or -1 for those that it lacks."""
        codes, spellings = spelt(self.recode(values))
        keys = level_keys([*self.levels, *spellings], is_label=True)
        known = {key: code for code, key in enumerate(keys[: len(self.levels)])}
        known |= {fold(level): code for code, level in enumerate(self.levels)}
        known |= dict.fromkeys(NEVER_LEVELS, known.get(MISSING_LEVEL, -1))
        pairs = zip(spellings, keys[len(self.levels) :], strict=True)
        found = np.array([known.get(fold(text), known.get(key, -1)) for text, key in pairs])
        lacking = np.flatnonzero(found < 0)
        numbers = as_numbers(pd.Series([spellings[at] for at in lacking], name=self.name, dtype="str"))
        if numbers is not None:
            bins = _bin_names(self.cuts)
            for at, number in zip(lacking, numbers, strict=True):
                name = bins[np.digitize(number, self.cuts)] if self.cuts else _written(number)
                found[at] = known.get("" if np.isnan(number) else name, -1)
        return found[codes]


def joined(names: Iterable[str]) -> str:
    """The name of an intersection. Different parts never give the same name.

    >>> joined(["a-b", "c"]), joined(["a × b", "c"])
    ('a-b × c', '"a × b" × c')
    """
    return " × ".join(json.dumps(n, ensure_ascii=False) if re.search('[×"]', n) else n for n in names)


def to_column(values: pd.Series, *, bins: Bins | None = None, unknown: Sequence[str] = ()) -> Column:
    """The levels of an attribute, which do not depend on the label.

    >>> to_column(pd.Series(["Male", "male ", "Male", "NA"], name="sex")).levels
    ('Male', 'NA')
    >>> to_column(pd.Series([25, 40, 71], name="age"), bins=[40, 60]).levels
    ('under 40', '40 to under 60', '60 and over')
    """
    recode = partial(without, codes=unknown)
    values, name = recode(values), str(values.name)
    numbers = as_numbers(values, required=bins not in (None, 0))
    distinct = distinct_numbers(numbers)
    if numbers is None or bins == 0 or (bins is None and _are_names(values, distinct)):
        column = to_levels(values, numbers)
        if too_many(len(column.levels), len(values)):
            raise _like_an_id(name, len(column.levels), len(values))
        return replace(column, recode=recode)
    spread_out = len(distinct) > max(200, len(values) / 5) or len(distinct) == len(values)
    if bins is None and spread_out and (distinct % 1 == 0).all():
        raise UserError(
            f"Column {name!r} looks like an id: {len(distinct):,} different whole numbers in {len(values):,} "
            f"rows (the limit is 200, or a fifth of the rows). Leave it out, or bin it with --bins {name}=4."
        )
    apart = _placeholders(distinct)
    measured = ~np.isnan(numbers) & ~np.isin(numbers, list(apart))
    cuts = set(_cut_points(name, numbers[measured], DEFAULT_BINS if bins is None else bins))
    notes = []
    for code, (below, above) in apart.items():
        if not any(below < cut <= above for cut in cuts):
            cuts.add(above)
        notes.append(
            f"In {name}, {code:g} may be a code for no value, so it has a bin to itself. "
            f"If it is, give --unknown {name}={code:g}."
        )
    column = binned(name, numbers, cuts)
    return replace(
        column, notes=(*column.notes, *notes), numbers=numbers if bins is None else None, recode=recode
    )


def binned(name: str, numbers: np.ndarray, cuts: Iterable[float]) -> Column:
    """A level for each range between the `cuts`."""
    cuts = tuple(sorted(map(float, cuts)))
    levels = _bin_names(cuts)
    note = f"{name} was binned: {'; '.join(levels)}. Change this with --bins."
    return Column(name, steps_of(numbers, np.r_[-np.inf, cuts]), levels, cuts, (note,))


def by_value(name: str, numbers: np.ndarray) -> Column:
    """A level for each number."""
    distinct = distinct_numbers(numbers)
    return Column(name, steps_of(numbers, distinct), tuple(map(_written, distinct)))


def distinct_numbers(numbers: np.ndarray | None) -> np.ndarray:
    """The different numbers in order, without NaN."""
    found = np.empty(0) if numbers is None else np.sort(pd.unique(numbers))
    return found[~np.isnan(found)]


def steps_of(numbers: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The place of the last of `starts` that each number reaches, or -1 for NaN."""
    steps = np.searchsorted(starts, numbers, side="right")
    steps -= 1
    steps[np.isnan(numbers)] = -1
    return _small(steps)


def to_levels(
    values: pd.Series, numbers: np.ndarray | None, *, is_label: bool = False, most: int = 20 * MAX_LEVELS
) -> Column:
    """A level for each value. `numbers` are the values, if they are numbers."""
    name = str(values.name)
    if numbers is not None and not (np.abs(numbers) >= 1e15).any():  # A float would round longer codes.
        if (count := len(pd.unique(numbers))) > most:
            raise _like_an_id(name, count, len(values))
        return by_value(name, numbers)
    codes, spellings = spelt(values)
    if len(spellings) > most:
        raise _like_an_id(name, len(spellings), len(values))
    keys = level_keys(spellings, is_label=is_label)
    absent = NEVER_LEVELS | words.DOUBTFUL_LEVELS if is_label else NEVER_LEVELS
    if is_label and set(keys) - absent - words.UNKNOWN_WORDS == {"0", "1"}:
        absent |= words.UNKNOWN_WORDS
    counts = np.bincount(codes)
    variants: dict[str, list[str]] = {}
    for at in sorted(range(len(keys)), key=lambda at: (-counts[at], spellings[at])):
        if keys[at] not in absent and spellings[at] not in variants.setdefault(keys[at], []):
            variants[keys[at]].append(spellings[at])
    names = {key: words.tidy(variants[key][0]) for key in words.in_order(variants)}
    if {"0", "1"} <= names.keys():
        written = {fold(text) for key in "01" for text in variants[key]}
        names |= {} if written in map(set, words.NO_AND_YES) else {"0": "0", "1": "1"}
    notes = [
        f"In {name}, {' and '.join(map(repr, same))} were read as one level."
        for same in variants.values()
        if len(same) > 1
    ][:MAX_UNBINNED] + [
        f"In {name}, {names[key]!r} was kept as a level. If it means no value, name it with --unknown."
        for key in names
        if key in words.MAYBE_NO_VALUE
    ]
    order = {key: code for code, key in enumerate(names)}
    recoded = _small(np.array([order.get(key, -1) for key in keys]))
    return Column(name, recoded[codes], tuple(names.values()), notes=tuple(notes))


def too_many(levels: int, rows: int) -> bool:
    return levels > min(MAX_LEVELS, max(MAX_UNBINNED, rows / 2))


def _like_an_id(name: str, count: int, rows: int) -> UserError:
    return UserError(
        f"Column {name!r} has {count:,} different values in {rows:,} rows, like an id or free text (the "
        f"limit is {MAX_LEVELS}, or half the rows). Merge its values, or give a patient id to --patient."
    )


def _small(codes: np.ndarray) -> np.ndarray:
    return codes.astype(np.int8 if codes.max(initial=0) <= MAX_LEVELS else np.int32)


def _are_names(values: pd.Series, distinct: np.ndarray) -> bool:
    """Whether numbers are kept as levels, judged by the column alone."""
    if isinstance(values.dtype, pd.CategoricalDtype) or len(distinct) <= MAX_UNBINNED:
        return True
    if (distinct % 1).any() or too_many(len(distinct), len(values)):
        return False
    if re.fullmatch(_CODE_HEADER, fold(str(values.name))) or np.abs(distinct).max() >= 1e15:
        return True
    # Numbers in steps of 5 or 10 are a rounded measurement.
    stepped = np.gcd.reduce(np.diff(distinct[1:]).astype(np.int64)) > 1
    return len(distinct) <= min(FEW_CODES, len(values) / ROWS_A_CODE) and not stepped


def _placeholders(distinct: np.ndarray) -> dict[float, tuple[float, float]]:
    """End values that look like codes for "unknown", each with the two values that a cut must part.

    >>> list(_placeholders(np.array([-1.0, 1, 2, 6, 999]))), list(_placeholders(np.array([-2.0, -1, 95, 99])))
    ([-1.0, 999.0], [])
    """
    if len(distinct) < 3:
        return {}
    (least, second), (last_but_one, most) = distinct[:2].tolist(), distinct[-2:].tolist()
    found = {}
    if re.fullmatch("-(1|9+)", _written(least)) and least < 3 * min(second, 0):
        found[least] = (least, second)
    if re.fullmatch("99+", _written(most)) and most > 2 * last_but_one:
        found[most] = (last_but_one, most)
    return found


def _written(number: float) -> str:
    return f"{number + 0.0:.15g}"


def _bin_names(cuts: tuple[float, ...]) -> tuple[str, ...]:
    ends = [_written(cut) for cut in cuts]
    between = [f"{low} to under {high}" for low, high in pairwise(ends)]
    return (f"under {ends[0]}", *between, f"{ends[-1]} and over") if ends else ()


def _cut_points(name: str, numbers: np.ndarray, bins: Bins) -> tuple[float, ...]:
    count = bins if isinstance(bins, int) else len(bins) + 1
    if not 2 <= count < MAX_LEVELS or not np.isfinite(bins).all() or not len(numbers):
        raise UserError(
            f"Cannot bin {name!r} by {bins}. Give 2 to {MAX_LEVELS - 1} bins, or their cut points."
        )
    if not isinstance(bins, int):
        return tuple(sorted(set(map(float, bins))))
    cuts = np.quantile(numbers, np.arange(1, bins) / bins, method="higher", overwrite_input=True)
    # A cut at the least value would leave nothing under it.
    above_least = numbers.min(where=numbers > numbers.min(), initial=numbers.max())
    return tuple(np.unique(np.maximum(cuts, above_least)).tolist())
