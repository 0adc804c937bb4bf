"""The proportions of a model's training table, for an audit's accuracy weighted as in training."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from companion.advice.coding.columns import Column, without
from companion.advice.coding.counts import Candidate, Codes
from companion.advice.coding.spellings import MISSING_LEVEL, UNKNOWN_WORDS
from companion.advice.coding.splits import find_split, split_names, worth_reading
from companion.advice.coding.table import CodedTable
from companion.tables.reading import Table, read_table

#: The codes of a level that the audited rows lack, and of a missing value where that is no level of theirs.
OTHER, NO_VALUE = -1, -2


class Training(NamedTuple):
    """The training rows in each level × class of an attribute, out of `rows`. The rest have other levels."""

    cells: np.ndarray
    rows: int


def training_cells(codes: Codes, coded: CodedTable, attributes: tuple[str, ...]) -> Training:
    """Count the rows of `read_training` in the groups of some attributes."""
    least = np.min([codes[name] for name in (coded.label.name, *attributes)], axis=0)
    cells = Candidate(attributes).table(coded, {name: found[least >= 0] for name, found in codes.items()})
    return Training(cells.reshape(2, -1).T, int((least != NO_VALUE).sum()))


def read_training(table: Table, coded: CodedTable, attributes: Sequence[str]) -> tuple[Codes, list[str]]:
    """A table's label and attributes in the codes of `coded`, and notes. Only its training rows count."""
    columns = [coded.label, *(coded.attributes[name] for name in attributes)]
    named, notes = [column.name for column in columns], []
    rows = read_table(table, named, also=worth_reading(table))
    if split := find_split(rows, named):
        rows = rows[split_names(rows[split]) == "train"]
        notes.append(f"Of the training table, the {len(rows):,} rows that {split!r} marks train were used.")
    codes = {column.name: _codes(column, rows[column.name]) for column in columns}
    for name, found in codes.items():
        if absent := (found == NO_VALUE).sum():
            notes.append(f"{absent:,} training rows have no {name}, and take no part in its proportions.")
        if (other := found == OTHER).any():
            example = str(rows[name].iloc[other.argmax()])[:40]
            notes.append(
                f"{other.sum():,} of {len(rows):,} training rows have a value of {name} that no row here "
                f"has, such as {example!r}. Accuracy weighted as in training leaves them out, and its "
                "interval allows them any accuracy."
            )
    return codes, notes


def _codes(column: Column, values: pd.Series) -> np.ndarray:
    values = without(values, [*UNKNOWN_WORDS]) if column.cuts else values
    if MISSING_LEVEL in column.levels:
        return column.find(values)
    codes = replace(column, levels=(*column.levels, MISSING_LEVEL)).find(values)
    return np.where(codes == len(column.levels), NO_VALUE, codes)
