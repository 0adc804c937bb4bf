"""A user's table made ready for counting: a label, attributes and patients, with no value missing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from companion.advice.columns import DOUBTFUL_LEVELS, MISSING_LEVEL, NEVER_LEVELS, Bins, Column, to_column
from companion.errors import UserError, unknown
from companion.streams import stream
from companion.tables.numbers import as_numbers, as_text
from companion.tables.reading import Table, read_table

MAX_ATTRIBUTES = 40
MIN_PATIENTS = 10


@dataclass(frozen=True)
class Cohort:
    """The rows that are used. `rows` holds them as read, indexed by their place in the table."""

    rows: pd.DataFrame
    label: Column
    attributes: dict[str, Column]
    #: The label before `positive` merged its classes, for reading other tables in the same way.
    classes: Column
    patients: np.ndarray | None
    scores: np.ndarray | None
    missing: dict[str, int]
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.rows)

    def codes_of(self, rows: pd.DataFrame, source: str) -> dict[str, np.ndarray]:
        """Another table's label and attributes, merged and binned as this cohort's were."""
        merged = np.zeros(len(self.classes.levels), dtype=np.int64)
        merged[self.classes.codes] = self.label.codes
        codes = {name: column.find_all(rows[name], source) for name, column in self.attributes.items()}
        return codes | {self.label.name: merged[self.classes.find_all(rows[self.label.name], source)]}

    def bundles(self, most: int, seed: int) -> np.ndarray:
        """A bundle for each row: its patient (or itself), with these dealt at random into `most` at most."""
        units = np.arange(len(self)) if self.patients is None else self.patients
        return (stream(seed, "bundles").permutation(units.max() + 1) % most)[units]


def names(given: str | Sequence[object] | None) -> list[str]:
    """One name or several, as a list without repeats."""
    several = [] if given is None else given if pd.api.types.is_list_like(given) else [given]
    return list(dict.fromkeys(map(str, several)))


def prepare(
    table: Table,
    *,
    label: str,
    attributes: str | Sequence[str],
    patient: str | None = None,
    score: str | None = None,
    positive: str | Sequence[object] | None = None,
    bins: Mapping[str, Bins] | None = None,
    missing: str = "error",
    sheet: str | None = None,
    carry: Sequence[str] = (),
) -> Cohort:
    """Read and check a table. The options are those of `advise`; columns in `carry` are kept as read."""
    attributes, bins = names(attributes), bins or {}
    _check_options(label, attributes, bins, missing)
    wanted = [name for name in (label, *attributes, patient, score, *carry) if name is not None]
    rows = read_table(table, wanted, sheet=sheet)
    classes = to_column(rows[label], is_label=True)
    columns = [to_column(rows[name], bins=bins.get(name)) for name in attributes]
    patients = _patient_codes(rows[patient]) if patient else None
    scores = as_numbers(rows[score], required=True) if score else None

    essential = {label: classes.codes < 0}
    if score and scores is not None:
        essential[score] = np.isnan(scores)
    if patient and patients is not None:
        essential[patient] = patients < 0
    absent = essential | {column.name: column.codes < 0 for column in columns}
    counts = {name: int(mask.sum()) for name, mask in absent.items() if mask.any()}
    kept = ~np.any(list((essential if missing == "keep" else absent).values()), axis=0)
    notes = [note for column in (classes, *columns) for note in column.notes]
    notes += _missing_notes(counts, missing, kept, has_level=not set(counts) <= set(essential))

    classes = classes.keep(kept)
    if len(classes.levels) < 2:
        found = f"only the class {classes.levels[0]!r}" if classes.levels else "no values"
        raise UserError(f"The label {label!r} has {found} in the rows used. It needs at least 2 classes.")
    if patients is not None:
        patients = np.unique(patients[kept], return_inverse=True)[1]
        if patients.max() + 1 < MIN_PATIENTS:
            raise UserError(
                f"Column {patient!r} names {patients.max() + 1} patients, and intervals need at least "
                f"{MIN_PATIENTS}. Give a site or device to --attributes instead."
            )
    return Cohort(
        rows=rows[kept],
        label=classes if positive is None else _merge_classes(classes, names(positive)),
        attributes={column.name: column.keep(kept) for column in columns},
        classes=classes,
        patients=patients,
        scores=None if scores is None else scores[kept],
        missing=counts,
        notes=tuple(notes),
    )


def _check_options(label: str, attributes: list[str], bins: Mapping[str, Bins], missing: str) -> None:
    if not 1 <= len(attributes) <= MAX_ATTRIBUTES:
        raise UserError(f"{len(attributes)} attributes were named. Name from 1 to {MAX_ATTRIBUTES}.")
    if label in attributes:
        raise UserError(f"{label!r} is both the label and an attribute. Take it out of --attributes.")
    if missing not in (ways := ("error", "drop", "keep")):
        raise unknown("way to treat missing values", missing, ways)
    for name in bins:
        if name not in attributes:
            raise unknown("attribute to bin", name, attributes)


def _patient_codes(values: pd.Series) -> np.ndarray:
    text = as_text(values).str.lower()
    return pd.factorize(text.mask(text.isin(NEVER_LEVELS | DOUBTFUL_LEVELS | {"none"})), sort=True)[0]


def _missing_notes(counts: dict[str, int], missing: str, kept: np.ndarray, has_level: bool) -> list[str]:
    if not counts:
        return []
    found = "Values are missing: " + ", ".join(f"{count:,} in {name!r}" for name, count in counts.items())
    if missing == "error":
        keep = f", or --missing keep to make {MISSING_LEVEL} a level of an attribute" if has_level else ""
        raise UserError(
            f"{found}, first in data row {kept.argmin() + 1:,} of {len(kept):,}. "
            f"Fill them in, or give --missing drop to leave those rows out{keep}."
        )
    level = f" Attributes have the level {MISSING_LEVEL} there." if missing == "keep" and has_level else ""
    return [f"{found}.{level} {(~kept).sum():,} of {len(kept):,} rows were left out."]


def _merge_classes(classes: Column, positive: list[str]) -> Column:
    chosen = sorted(set(classes.find_all(pd.Series(positive), "--positive").tolist())) if positive else []
    if not 0 < len(chosen) < len(classes.levels):
        raise UserError(f"--positive must name some but not all of: {', '.join(classes.levels)}.")
    name = " or ".join(classes.levels[code] for code in chosen)
    other = classes.levels[1 - chosen[0]] if len(classes.levels) == 2 else "any other class"
    return replace(classes, codes=np.isin(classes.codes, chosen).astype(np.int8), levels=(other, name))
