"""Turning a column into levels: spellings merged, measurements binned, ids refused."""

import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from companion.errors import UserError, unknown
from companion.tables.numbers import as_numbers, as_text

#: A number of bins of about equal size, the cut points, or 0 to keep every value as a level.
Bins = int | Sequence[float]

MAX_LEVELS = 100
MAX_UNBINNED = 12
DEFAULT_BINS = 4
MISSING_LEVEL = "(missing)"
#: What programs write for a missing value, and nobody names a level.
NEVER_LEVELS = frozenset(
    {"", MISSING_LEVEL, "nan", "<na>", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!"}
)
#: Missing in a label or a patient id; kept, with a note, in an attribute.
DOUBTFUL_LEVELS = frozenset({"na", "n/a", "null"})


@dataclass(frozen=True)
class Column:
    """Row i has the level `levels[codes[i]]`, or none if its code is -1."""

    name: str
    codes: np.ndarray
    levels: tuple[str, ...]
    cuts: tuple[float, ...] = ()
    notes: tuple[str, ...] = ()

    def keep(self, rows: np.ndarray) -> "Column":
        """These rows alone, with missing values as a level and without the levels that no row has."""
        levels = (*self.levels, MISSING_LEVEL)
        codes = self.codes[rows] % len(levels)
        used = np.bincount(codes, minlength=len(levels)) > 0
        kept = tuple(level for level, is_used in zip(levels, used, strict=True) if is_used)
        return replace(self, codes=(np.cumsum(used) - 1).astype(np.int8)[codes], levels=kept)

    def find(self, values: pd.Series) -> np.ndarray:
        """The codes that another table's values have in this column, or -1 for those that it lacks."""
        codes, spellings = pd.factorize(as_text(values))
        known = {fold(level): code for code, level in enumerate(self.levels)}
        known |= dict.fromkeys(NEVER_LEVELS, known.get(MISSING_LEVEL, -1))
        found = np.array([known.get(fold(text), -1) for text in spellings])
        numbers = as_numbers(pd.Series(spellings[found < 0], name=self.name))
        if numbers is not None:
            bins = _bin_names(self.cuts)
            for at, number in zip(np.flatnonzero(found < 0), numbers, strict=True):
                name = bins[np.digitize(number, self.cuts)] if self.cuts else _written(number)
                found[at] = known.get("" if np.isnan(number) else name, -1)
        return found[codes]

    def find_all(self, values: pd.Series, source: str) -> np.ndarray:
        """Like `find`, but a value that this column lacks is an error."""
        codes = self.find(values)
        if (codes < 0).any():
            raise unknown(f"{self.name} in {source}:", str(values.iloc[int(codes.argmin())]), self.levels)
        return codes


def tidy(text: str) -> str:
    """Text with single spaces and no control characters."""
    visible = re.sub("[\u200b\ufeff]", "", unicodedata.normalize("NFC", text))
    return " ".join(re.sub("[\x00-\x1f\x7f-\x9f]", " ", visible).split())


def fold(text: str) -> str:
    """What the spellings of one level share.

    >>> {fold(text) for text in ["Male", " MALE.", "ｍａｌｅ"]}
    {'male'}
    """
    return re.sub(r"(?<=\w)\.$", "", tidy(unicodedata.normalize("NFKC", text)).casefold())


def joined(names: Iterable[str]) -> str:
    """The name of an intersection. Different parts never give the same name.

    >>> joined(["a-b", "c"]), joined(["a × b", "c"])
    ('a-b × c', '"a × b" × c')
    """
    return " × ".join(json.dumps(n, ensure_ascii=False) if re.search('[×"]', n) else n for n in names)


def to_column(values: pd.Series, *, bins: Bins | None = None, is_label: bool = False) -> Column:
    """The levels of an attribute, or the classes of a label.

    >>> to_column(pd.Series(["Male", "male ", "Male", "NA"], name="sex")).levels
    ('Male', 'NA')
    >>> to_column(pd.Series([25, 40, 71], name="age"), bins=[40, 60]).levels
    ('under 40', '40 to under 60', '60 and over')
    """
    name = str(values.name)
    numbers = as_numbers(values, required=bins not in (None, 0))
    if numbers is None:
        return _from_words(values, NEVER_LEVELS | DOUBTFUL_LEVELS if is_label else NEVER_LEVELS)
    absent = np.isnan(numbers)
    distinct = np.unique(numbers[~absent])
    if is_label or bins == 0 or (bins is None and len(distinct) <= MAX_UNBINNED):
        _refuse_many(name, len(distinct), len(values))
        codes = np.where(absent, -1, np.searchsorted(distinct, numbers))
        return Column(name, codes.astype(np.int8), tuple(map(_written, distinct)))
    spread_out = len(distinct) > max(200, len(values) / 5) or len(distinct) == len(values)
    if bins is None and spread_out and (distinct % 1 == 0).all():
        raise UserError(
            f"Column {name!r} looks like an id: {len(distinct):,} different whole numbers in {len(values):,} "
            f"rows (the limit is 200, or a fifth of the rows). Leave it out, or bin it with --bins {name}=4."
        )
    cuts = _cut_points(name, numbers[~absent], DEFAULT_BINS if bins is None else bins)
    levels = _bin_names(cuts)
    note = f"{name} was binned: {'; '.join(levels)}. Change this with --bins."
    return Column(
        name, np.where(absent, -1, np.digitize(numbers, cuts)).astype(np.int8), levels, cuts, (note,)
    )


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
    cuts = np.quantile(numbers, np.arange(1, bins) / bins, method="higher")
    # A cut at the least value would leave nothing under it.
    above_least = numbers[numbers > numbers.min()].min(initial=numbers.max())
    return tuple(np.unique(np.maximum(cuts, above_least)).tolist())


def _refuse_many(name: str, count: int, rows: int) -> None:
    if count > MAX_LEVELS or count > max(MAX_UNBINNED, rows / 2):
        raise UserError(
            f"Column {name!r} has {count:,} different values in {rows:,} rows, like an id or free text (the "
            f"limit is {MAX_LEVELS}, or half the rows). Merge its values, or give a patient id to --patient."
        )


def _from_words(values: pd.Series, absent: frozenset[str]) -> Column:
    name = str(values.name)
    codes, spellings = pd.factorize(as_text(values), sort=True)
    if len(spellings) > 20 * MAX_LEVELS:
        _refuse_many(name, len(spellings), len(values))
    variants: dict[str, list[str]] = {}
    for commonest in np.argsort(-np.bincount(codes), kind="stable"):
        if (key := fold(spellings[commonest])) not in absent:
            variants.setdefault(key, []).append(spellings[commonest])
    _refuse_many(name, len(variants), len(values))
    order = {key: code for code, key in enumerate(sorted(variants))}
    notes = [
        f"In {name}, {' and '.join(map(repr, same))} were read as one level."
        for same in variants.values()
        if len(same) > 1
    ] + [
        f"In {name}, {variants[key][0]!r} was kept as a level. Empty those cells if it means missing."
        for key in order
        if key in DOUBTFUL_LEVELS | {"none", "unknown", "?", "-"}
    ]
    recoded = np.array([order.get(fold(text), -1) for text in spellings], dtype=np.int8)
    return Column(name, recoded[codes], tuple(tidy(variants[key][0]) for key in order), notes=tuple(notes))
