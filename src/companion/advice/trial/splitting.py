"""A user's table made ready for training: its cohort and inputs, with the test rows set apart."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from companion.advice.coding.splits import find_split, split_names, worth_reading
from companion.advice.coding.table import CodedTable, names, prepare
from companion.advice.trial import inputs
from companion.advice.trial.copies import joined_patients
from companion.datasets.sampling import hold_out
from companion.errors import UserError
from companion.streams import stream
from companion.tables.numbers import as_text
from companion.tables.reading import Table, read_table

TEST_SHARE = 0.3
#: Each class needs this many patients in a split, or in a group that is measured.
FEWEST = {"train": 10, "val": 2, "test": 5}


@dataclass(frozen=True)
class Divided:
    """`coded` has a row for each of the cohort's: `split`, `patient`, `y`, and attributes as a0, a1, …

    Patients, or rows, that have copies of one input count as one patient. `inputs` has the cohort's rows too.
    """

    cohort: CodedTable
    inputs: inputs.Inputs
    coded: pd.DataFrame

    def rows(self, split: str) -> np.ndarray:
        return (self.coded["split"] == split).to_numpy()

    def column(self, name: str) -> str:
        """What `coded` calls the label or an attribute. The store never learns the user's own words."""
        return "y" if name == self.cohort.label.name else f"a{list(self.cohort.attributes).index(name)}"


def divide(
    table: Table,
    *,
    label: str,
    attributes: str | Sequence[str] = (),
    features: str | Sequence[str] | None = None,
    embeddings: str | Path | np.ndarray | None = None,
    images: str | None = None,
    image_folder: str | Path | None = None,
    text: str | None = None,
    split: str | Literal[False] | None = None,
    search: bool = True,
    patient: str | None = None,
    missing: str = "error",
    sheet: str | None = None,
    **options: Any,
) -> Divided:
    """Read and check a table and its inputs. The options are those of `sweep`.

    With `search`, numeric attributes get the levels that the training rows show to matter.
    """
    if sum(given is not None for given in (names(features) or None, embeddings, images, text)) != 1:
        raise UserError("Say what the model sees: give one of --features, --embeddings, --images or --text.")
    if image_folder is not None and images is None:
        raise UserError("--image-folder is where the paths of --images start. Give both, or leave it out.")
    is_file = isinstance(table, str | Path)
    if sheet is not None and not (is_file and str(table).casefold().endswith((".xlsx", ".xlsm"))):
        raise UserError("--sheet chooses a sheet of a workbook, and this table is not one. Leave it out.")
    plain = [name for name in (*names(features), images, text) if name is not None and "*" not in name]
    if label in plain:
        raise UserError(f"{label!r} is the label, so the model must not see it. Take it out of the inputs.")
    roles = [label, *names(attributes), *names(patient), *names(split or None)]
    wanted = [inputs.matcher(name) for name in names(features) if "*" in name]
    wanted += [worth_reading(table)] if split is None else []
    read = read_table(table, [*roles, *plain], sheet=sheet, also=lambda name: any(w(name) for w in wanted))
    split = find_split(read, [*roles, *plain]) if split is None else split or None
    cohort = prepare(
        read,
        label=label,
        attributes=attributes,
        patient=patient,
        missing=missing,
        carry=names(split),
        **options,
    )
    if len(cohort.label.levels) > 2:
        raise UserError(
            f"A sweep needs two classes, and {label!r} has {', '.join(cohort.label.levels)}. "
            "Name those that count as positive with --positive."
        )
    if images is not None:
        beside = Path(str(table)).parent if is_file else Path()
        seen = inputs.from_images(read[images], Path(image_folder or beside))
    elif text is not None:
        seen = inputs.from_text(read[text])
    elif embeddings is not None:
        seen = inputs.from_embeddings(embeddings, len(read))
    else:
        seen = inputs.from_features(read, names(features), [*roles, *names(split)])
    del read
    cohort = _with_inputs(cohort, seen, missing)
    seen = seen.keep(cohort.rows.index.to_numpy())
    if seen.modality == "image":
        inputs.check_images(seen.values)
    cohort, seen, splits = _set_apart(cohort, seen, split, patient)
    cohort = cohort.searched(splits == "train") if search else cohort
    codes = {f"a{at}": column.codes for at, column in enumerate(cohort.attributes.values())}
    coded = pd.DataFrame({"patient": _patients(cohort), "y": cohort.label.codes, **codes, "split": splits})
    return Divided(cohort, seen, coded)


def subset(cohort: CodedTable, rows: np.ndarray) -> CodedTable:
    """The cohort of the marked rows alone."""
    return replace(
        cohort,
        rows=cohort.rows[rows],
        label=replace(cohort.label, codes=cohort.label.codes[rows]),
        classes=replace(cohort.classes, codes=cohort.classes.codes[rows]),
        attributes={name: column.keep(rows) for name, column in cohort.attributes.items()},
        patients=None if cohort.patients is None else pd.factorize(cohort.patients[rows])[0],
    )


def rarer_class(labels: np.ndarray, patients: np.ndarray) -> int:
    """How many patients have a row of the class that fewer have."""
    return min(len(np.unique(patients[labels == label])) for label in (0, 1))


def _with_inputs(cohort: CodedTable, seen: inputs.Inputs, missing: str) -> CodedTable:
    absent = seen.absent[cohort.rows.index]
    if not absent.any():
        return cohort
    found = f"Values of {seen.name} are missing in {absent.sum():,} of {len(absent):,} rows"
    if missing == "error" or absent.all():
        raise UserError(
            f"{found}, first in data row {cohort.rows.index[absent][0] + 1:,}. "
            f"Fill them in{'' if absent.all() else ', or give --missing drop to leave those rows out'}."
        )
    return _noted(subset(cohort, ~absent), f"{found}, which were left out.")


def _noted(cohort: CodedTable, note: str) -> CodedTable:
    return replace(cohort, notes=(*cohort.notes, note))


def _patients(cohort: CodedTable) -> np.ndarray:
    return np.arange(len(cohort)) if cohort.patients is None else pd.factorize(cohort.patients)[0]


def _set_apart(
    cohort: CodedTable, seen: inputs.Inputs, split: str | None, patient: str | None
) -> tuple[CodedTable, inputs.Inputs, np.ndarray]:
    """The rows that can be used, and the split of each. No patient, and no copy of an input, is in two."""
    patients, units = _patients(cohort), "patients" if patient else "rows"
    sets, equal = joined_patients(seen, patients)
    fix = f"Give more rows{f', or change column {split!r}' if split else ''}."
    if (merged := patients.max() - sets.max()) > 0:
        note = f"{merged:,} {units} repeat the input of another, and count as one patient with it."
        cohort, units, fix = _noted(replace(cohort, patients=sets), note), "patients", f"{note} {fix}"
    if split is None:
        rows = pd.DataFrame({"patient": sets, "y": cohort.label.codes})
        splits = np.where(hold_out(rows, TEST_SHARE, stream(0, "test rows")), "test", "train")
    else:
        cohort, splits = _named_splits(cohort, split, patient, patients)
        # Of a set that is in several splits, the test rows stay, or else the validation rows.
        stage = pd.Series(splits).map(list(FEWEST).index)
        if not (kept := (stage == stage.groupby(sets).transform("max")).to_numpy()).all():
            note = (
                f"{(~kept).sum():,} training or validation rows were left out, as column {split!r} holds "
                f"out a copy of their input{', or of one of the same patient' if patient else ''}."
            )
            cohort, seen = _noted(subset(cohort, kept), note), seen.keep(np.flatnonzero(kept))
            splits, sets, equal, fix = splits[kept], sets[kept], equal[kept], f"{note} Mend that column."
    for name, fewest in FEWEST.items():
        here = splits == name
        found = rarer_class(cohort.label.codes[here], sets[here])
        if found < fewest and (here.any() or name != "val"):
            raise UserError(
                f"The {name} split has {found} {units} of its rarer class, and needs {fewest}. {fix}"
            )
    if alike := np.isin(equal[splits == "test"], equal[splits != "test"]).sum():
        cohort = _noted(
            cohort,
            f"{alike:,} test rows have the input of a training or validation row. Those inputs repeat by "
            "chance, or too widely to keep on one side. If the rows are copies, remove them.",
        )
    return cohort, seen, splits


def _named_splits(
    cohort: CodedTable, split: str, patient: str | None, patients: np.ndarray
) -> tuple[CodedTable, np.ndarray]:
    splits = pd.Series(split_names(cohort.rows[split]))
    if (torn := (splits.groupby(patients).transform("nunique") > 1).to_numpy()).any():
        raise UserError(
            f"Patient {as_text(cohort.rows[patient]).iloc[torn.argmax()]!r} is in the splits "
            f"{' and '.join(splits[patients == patients[torn.argmax()]].unique())} of column {split!r}, and "
            f"{len(set(patients[torn])) - 1:,} others are in several too. Keep each patient in one, or give "
            "--all-rows, without --split, to split them afresh."
        )
    note = f"The rows are split as column {split!r} marks them."
    if not (splits == "test").any():
        splits, note = splits.replace("val", "test"), f"{note} Its validation rows are the test rows."
    return _noted(cohort, note), splits.to_numpy()
