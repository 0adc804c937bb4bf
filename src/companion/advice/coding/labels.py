"""Turning a column into the classes of a label."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from companion.advice.coding import columns
from companion.advice.coding.columns import MAX_LEVELS, MAX_UNBINNED, Column
from companion.advice.coding.spellings import MAYBE_NO_VALUE, NEVER_LEVELS, in_order, level_keys, plain, spelt
from companion.errors import UserError
from companion.errors import unknown as unknown_name
from companion.tables.numbers import as_numbers, as_text

#: The most classes, or combinations of findings, that `positive` may merge.
MAX_MERGED = 50_000
#: So few values from 0 to 1, such as 0, 0.5 and 1, may be classes.
MAX_GRADES = 3


def to_classes(
    values: pd.Series, unknown: Sequence[str], blank_is_negative: bool, cut: float | None, *, merged: bool
) -> Column:
    """The classes as written, or 0 and 1 under a `cut`. If they will be `merged`, there may be many."""
    name = str(values.name)

    def recode(written: pd.Series) -> pd.Series:
        known = columns.without(written, unknown)
        if cut is not None and (numbers := as_numbers(known, required=True)) is not None:
            known = pd.Series(np.where(np.isnan(numbers), np.nan, numbers >= cut), known.index, name=name)
        return as_text(known).mask(_blank(written), "0") if blank_is_negative else known

    recoded = recode(values)
    numbers = as_numbers(recoded)
    distinct = columns.distinct_numbers(numbers)
    if len(distinct) > (MAX_UNBINNED if merged else MAX_GRADES) and distinct[0] >= 0 and distinct[-1] <= 1:
        raise UserError(
            f"The label {name!r} holds {len(distinct):,} different fractions, which are not classes. "
            "Give the value from which it is positive with --cut, such as --cut 0.5."
        )
    classes = columns.to_levels(recoded, numbers, is_label=True, most=MAX_MERGED)
    if not merged and columns.too_many(len(classes.levels), len(values)):
        raise UserError(
            f"The label {name!r} has {len(classes.levels):,} classes in {len(values):,} rows (the limit is "
            f"{MAX_LEVELS}, or half the rows). Name the positive ones with --positive, or give --cut. "
            "For advice on every finding in turn, give advise --each."
        )
    notes = list(classes.notes)
    if cut is not None:
        notes.append(f"{name} is 1 from {cut:g} up, and 0 below.")
    if blank_is_negative and (blank := _blank(values)).any():
        has_negative = "0" in level_keys(spelt(values)[1], is_label=True)
        if len(classes.levels) > 2 and not (merged or has_negative):
            raise UserError(
                f"--blank-is-negative cannot tell which class of {name!r} is negative. "
                "Name the positive ones with --positive."
            )
        notes.append(f"{name} is blank in {blank.sum():,} rows, which were read as negative.")
    return replace(classes, notes=tuple(notes), recode=recode)


def merge_classes(classes: Column, positive: list[str]) -> Column:
    """Two classes: all that are `positive` or list such a finding, and the rest."""
    chosen, found = _positives(classes.levels, positive)
    for wanted in positive:
        if wanted not in found:
            raise unknown_name(f"{classes.name} in --positive:", wanted, every_finding(classes)[:MAX_LEVELS])
    if not chosen.any() or chosen.all():
        raise UserError(
            f"--positive must name some but not all of: {', '.join(classes.levels[:MAX_LEVELS])}."
        )
    name = " or ".join(sorted(set(found.values())))
    other = classes.levels[chosen.argmin()] if len(chosen) == 2 else "any other class"
    notes = []
    if listing := len({classes.levels[at] for at in np.flatnonzero(chosen)} - set(found.values())):
        notes.append(
            f"{classes.name} lists findings. The {listing:,} lists that hold {name} are positive too."
        )

    no_value = (NEVER_LEVELS | MAYBE_NO_VALUE) - set(map(plain, classes.levels))

    def recode(written: pd.Series) -> pd.Series:
        codes, spellings = spelt(classes.recode(written))
        absent = [plain(text) in no_value for text in spellings]
        merged = np.where(absent, "", np.where(_positives(spellings, positive)[0], name, other))
        return pd.Series(merged[codes], written.index, name=written.name)

    codes = chosen.astype(np.int8)[classes.codes]
    return Column(classes.name, codes, (other, name), notes=tuple(notes), recode=recode)


def every_finding(classes: Column) -> list[str]:
    """The findings that the classes list, or the classes themselves, each in one spelling."""
    parts = [part for each in _findings(classes.levels) for part in each if part]
    spelling = dict(zip(level_keys(parts, is_label=True)[::-1], parts[::-1], strict=True))
    return [spelling[key] for key in in_order(spelling)]


def _blank(values: pd.Series) -> np.ndarray:
    return as_text(values).str.lower().isin(["", "nan"]).to_numpy()


def _findings(classes: Sequence[str]) -> list[list[str]]:
    """The parts of each class.

    >>> _findings(["Mass|Edema, mild", "['Mass', 'Edema']"]), _findings(["Mass, Edema"])
    ([['Mass', 'Edema, mild'], ['Mass', 'Edema']], [['Mass', 'Edema']])
    """
    mark = next((mark for mark in "|;" if any(mark in text for text in classes)), ",")
    return [
        [part.strip() for _, part in re.findall(r"""(['"])(.*?)\1""", text)]
        if re.fullmatch(r"""[\[{(]['"].*[\]})]""", text)
        else [part.strip() for part in text.strip("[]{}").split(mark)]
        for text in classes
    ]


def _positives(classes: Sequence[str], positive: list[str]) -> tuple[np.ndarray, dict[str, str]]:
    """Which classes are positive, and how the classes spell each of `positive` that they hold."""
    parts = [[whole, *each] for whole, each in zip(classes, _findings(classes), strict=True)]
    texts = list(dict.fromkeys(part for each in parts for part in each))
    key = dict(zip([*texts, *positive], level_keys([*texts, *positive], is_label=True), strict=True))
    spelling, wanted = {key[text]: text for text in reversed(texts)}, {key[text] for text in positive}
    chosen = np.array([any(key[part] in wanted for part in each) for each in parts])
    return chosen, {text: spelling[key[text]] for text in positive if key[text] in spelling}
