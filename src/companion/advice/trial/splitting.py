"""A reader's table with its test rows set apart."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from companion.advice.coding.splits import split_names
from companion.advice.coding.table import CodedTable, one_name
from companion.advice.trial.inputs import TableInputs
from companion.advice.trial.reading import (
    as_numbered,
    attribute_column,
    noted,
    patient_numbers,
    read_examples,
    subset,
    with_copies_joined,
)
from companion.datasets.sampling import hold_out
from companion.errors import UserError
from companion.streams import stream
from companion.tables.numbers import as_text
from companion.tables.reading import Table

TEST_SHARE = 0.3
#: Each class needs this many patients in a split, or in a group that is measured.
FEWEST = {"train": 10, "val": 2, "test": 5}


@dataclass(frozen=True)
class SplitTable:
    """`numbered` is `coded` as the runs see it: `patient`, `y`, the attributes as a0, a1, … and `split`.

    Patients, or rows, that have copies of one input count as one patient.
    """

    coded: CodedTable
    inputs: TableInputs
    numbered: pd.DataFrame

    def rows(self, split: str) -> np.ndarray:
        return (self.numbered["split"] == split).to_numpy()

    def column(self, name: str) -> str:
        """What `numbered` calls an attribute."""
        return attribute_column(name, list(self.coded.attributes))


def divide(table: Table, *, search: bool = True, patient: str | None = None, **reading: Any) -> SplitTable:
    """Read a table as `read_examples` does, and split it.

    With `search`, numeric attributes get the levels that the training rows show to matter.
    """
    patient = None if patient is None else one_name(patient, "patient")
    coded, seen, splits = _set_apart(*read_examples(table, patient=patient, **reading), patient)
    coded = coded.searched(splits == "train") if search else coded
    return SplitTable(coded, seen, as_numbered(coded).assign(split=splits))


def rarer_class(labels: np.ndarray, patients: np.ndarray) -> int:
    """How many patients have a row of the class that fewer have."""
    return min(len(np.unique(patients[labels == label])) for label in (0, 1))


def _set_apart(
    coded: CodedTable, seen: TableInputs, split: str | None, patient: str | None
) -> tuple[CodedTable, TableInputs, np.ndarray]:
    """The rows that can be used, and the split of each. No patient, and no copy of an input, is in two."""
    patients, before = patient_numbers(coded), len(coded.notes)
    coded, equal = with_copies_joined(coded, seen)
    sets, units = patient_numbers(coded), "rows" if coded.patients is None else "patients"
    fix = " ".join(
        [*coded.notes[before:], f"Give more rows{f', or change column {split!r}' if split else ''}."]
    )
    if split is None:
        rows = pd.DataFrame({"patient": sets, "y": coded.label.codes})
        splits = np.where(hold_out(rows, TEST_SHARE, stream(0, "test rows")), "test", "train")
    else:
        coded, splits = _named_splits(coded, split, patient, patients)
        # Of a set that is in several splits, the test rows stay, or else the validation rows.
        stage = pd.Series(splits).map(list(FEWEST).index)
        if not (kept := (stage == stage.groupby(sets).transform("max")).to_numpy()).all():
            note = (
                f"{(~kept).sum():,} training or validation rows were left out, as column {split!r} holds "
                f"out a copy of their input{', or of one of the same patient' if patient else ''}."
            )
            coded, seen = noted(subset(coded, kept), note), seen.keep(np.flatnonzero(kept))
            splits, sets, equal, fix = splits[kept], sets[kept], equal[kept], f"{note} Mend that column."
    for name, fewest in FEWEST.items():
        here = splits == name
        found = rarer_class(coded.label.codes[here], sets[here])
        if found < fewest and (here.any() or name != "val"):
            raise UserError(
                f"The {name} split has {found} {units} of its rarer class, and needs {fewest}. {fix}"
            )
    if alike := np.isin(equal[splits == "test"], equal[splits != "test"]).sum():
        coded = noted(
            coded,
            f"{alike:,} test rows have the input of a training or validation row. Those inputs repeat by "
            "chance, or too widely to keep on one side. If the rows are copies, remove them.",
        )
    return coded, seen, splits


def _named_splits(
    coded: CodedTable, split: str, patient: str | None, patients: np.ndarray
) -> tuple[CodedTable, np.ndarray]:
    splits = pd.Series(split_names(coded.rows[split]))
    if (torn := (splits.groupby(patients).transform("nunique") > 1).to_numpy()).any():
        raise UserError(
            f"Patient {as_text(coded.rows[patient]).iloc[torn.argmax()]!r} is in the splits "
            f"{' and '.join(splits[patients == patients[torn.argmax()]].unique())} of column {split!r}, and "
            f"{len(set(patients[torn])) - 1:,} others are in several too. Keep each patient in one, or give "
            "--all-rows, without --split, to split them afresh."
        )
    note = f"The rows are split as column {split!r} marks them."
    if not (splits == "test").any():
        splits, note = splits.replace("val", "test"), f"{note} Its validation rows are the test rows."
    return noted(coded, note), splits.to_numpy()
