"""A user's table made ready for training: its cohort and inputs, with the test rows set apart."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from companion.advice import inputs
from companion.advice.cohort import Cohort, names, prepare
from companion.advice.columns import fold
from companion.datasets.own import hold_out
from companion.errors import UserError
from companion.streams import stream
from companion.tables.numbers import as_text
from companion.tables.reading import Table, read_table

TEST_SHARE = 0.3
#: Each class needs this many patients in a split, or in a group that is measured.
FEWEST = {"train": 10, "val": 2, "test": 5}
_SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validate", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing", "holdout"], "test"),
}


@dataclass(frozen=True)
class Divided:
    """`coded` has a row for each of the cohort's: `split`, `patient`, `y`, and attributes as a0, a1, …"""

    cohort: Cohort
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
    split: str | None = None,
    patient: str | None = None,
    missing: str = "error",
    sheet: str | None = None,
    **options: Any,
) -> Divided:
    """Read and check a table and its inputs. The options are those of `sweep`."""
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
    roles = [name for name in (label, *names(attributes), patient, split) if name is not None]
    read = read_table(table, [*roles, *plain], sheet=sheet, others=any("*" in n for n in names(features)))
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
        seen = inputs.from_features(read, names(features), roles)
    cohort = _with_inputs(cohort, seen, missing)
    if seen.modality == "image":
        inputs.check_images(seen.values[cohort.rows.index])
    return Divided(cohort, seen, _coded(cohort, split, patient))


def subset(cohort: Cohort, rows: np.ndarray) -> Cohort:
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


def _with_inputs(cohort: Cohort, seen: inputs.Inputs, missing: str) -> Cohort:
    absent = seen.absent[cohort.rows.index]
    if not absent.any():
        return cohort
    found = f"Values of {seen.name} are missing in {absent.sum():,} of {len(absent):,} rows"
    if missing == "error" or absent.all():
        raise UserError(
            f"{found}, first in data row {cohort.rows.index[absent][0] + 1:,}. "
            f"Fill them in{'' if absent.all() else ', or give --missing drop to leave those rows out'}."
        )
    return replace(subset(cohort, ~absent), notes=(*cohort.notes, f"{found}, which were left out."))


def _coded(cohort: Cohort, split: str | None, patient: str | None) -> pd.DataFrame:
    patients = np.arange(len(cohort)) if cohort.patients is None else pd.factorize(cohort.patients)[0]
    codes = {f"a{at}": column.codes for at, column in enumerate(cohort.attributes.values())}
    coded = pd.DataFrame({"patient": patients, "y": cohort.label.codes, **codes})
    if split is None:
        coded["split"] = np.where(hold_out(coded, TEST_SHARE, stream(0, "test rows")), "test", "train")
    else:
        coded["split"] = _named_splits(cohort.rows[split])
    if (torn := coded.groupby("patient")["split"].transform("nunique") > 1).any():
        first = coded[coded["patient"] == coded["patient"][torn.idxmax()]]
        raise UserError(
            f"Patient {as_text(cohort.rows[patient]).iloc[first.index[0]]!r} is in the splits "
            f"{' and '.join(first['split'].unique())}, and {coded['patient'][torn].nunique() - 1:,} others "
            "are in several too. Keep each patient in one, or leave out --split."
        )
    for name, fewest in FEWEST.items():
        here = coded[coded["split"] == name]
        found = rarer_class(here["y"].to_numpy(), here["patient"].to_numpy())
        if found < fewest and (len(here) or name != "val"):
            raise UserError(
                f"The {name} split has {found} {'patients' if patient else 'rows'} of its rarer class, and "
                f"needs {fewest}. Give more rows{f', or change column {split!r}' if split else ''}."
            )
    return coded


def _named_splits(column: pd.Series) -> np.ndarray:
    written = as_text(column)
    splits = written.map({text: _SPLIT_NAMES.get(fold(text)) for text in written.unique()})
    if splits.isna().any():
        row = splits.isna().idxmax()
        raise UserError(
            f"Column {column.name!r} holds {written[row][:40]!r} in data row {row + 1:,}. "
            "Write train, val or test in every row."
        )
    return splits.to_numpy()
