"""A user's table made ready for counting: a label, attributes and patients, with no value missing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from companion.advice.coding.columns import Bins, Column, to_column, without
from companion.advice.coding.labels import merge_classes, to_classes
from companion.advice.coding.searching import search
from companion.advice.coding.spellings import MISSING_LEVEL, level_keys, patient_codes
from companion.advice.coding.splits import find_split, split_names, worth_reading
from companion.errors import UserError
from companion.errors import unknown as unknown_name
from companion.streams import stream
from companion.tables.numbers import as_numbers
from companion.tables.reading import Table, read_table

MAX_ATTRIBUTES = 40
MIN_PATIENTS = 10
#: Codes that mean "no value": by column, or for the label and every attribute (as is the key "*").
Unknown = Mapping[str, Any] | Sequence[object]


@dataclass(frozen=True)
class CodedTable:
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

    @property
    def columns(self) -> list[Column]:
        return [self.label, *self.attributes.values()]

    def searched(self, training: np.ndarray, labels: int = 1) -> "CodedTable":
        """All the rows, with default bins replaced where the marked rows show that they hide a shortcut.

        Do not search under a target table, which is written for the bins that its author knew.
        """
        found = search(self, training, labels)
        outdated = {self.attributes[name].notes[0] for name in found}
        notes = [note for note in self.notes if note not in outdated]
        notes += [note for column in found.values() for note in column.notes]
        return replace(self, attributes=self.attributes | found, notes=tuple(notes))

    def bundles(self, most: int, seed: int) -> np.ndarray:
        """A bundle for each row: its patient (or itself), with these dealt at random into `most` at most."""
        units = len(self) if self.patients is None else self.patients.max() + 1
        dealt = np.resize(np.arange(most, dtype=np.int16), units)
        stream(seed, "bundles").shuffle(dealt)
        return dealt if self.patients is None else dealt[self.patients]


def names(given: Any) -> list[str]:
    """One name or several, as a list without repeats."""
    several = [] if given is None else given if pd.api.types.is_list_like(given) else [given]
    return list(dict.fromkeys(map(str, several)))


def one_name(given: object, role: str) -> str:
    """The name of a single column, which may come in a list."""
    if len(found := names(given)) != 1:
        raise UserError(f"The {role} is one column, but {len(found)} were named. Give one at a time.")
    return found[0]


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
    unknown: Unknown | None = None,
    blank_is_negative: bool = False,
    cut: float | None = None,
    split: str | Literal[False] | None = None,
    only: Literal["training", "held out"] | None = None,
    each: bool = False,
) -> CodedTable:
    """Read and check a table. The options are those of `advise`.

    No level depends on the label, as an audit needs, until the result is `searched`. Columns in `carry` are
    kept as read in `rows`. `only` leaves out all other rows before anything is checked. They are marked by
    `split`, or else by any column that `find_split` finds. With `split=False`, every row is kept.
    With `each`, the caller will merge the classes, so there may be many.
    """
    label, attributes, bins = one_name(label, "label"), names(attributes), bins or {}
    patient = None if patient is None else one_name(patient, "patient")
    others = [*names(patient), *names(score)]
    marks = one_name(split, "split") if split else None
    finds_split = only is not None and split is None
    _check_options(label, attributes, bins, missing)
    if cut is not None and (positive is not None or not np.isfinite(cut)):
        raise UserError("--cut takes a number, from which the label is positive. Give it without --positive.")
    if blank_is_negative and "0" in level_keys(names(positive), is_label=True):
        raise UserError("--blank-is-negative reads a blank as 0 or no, so --positive cannot name that class.")
    codes = _unknown_codes(unknown, [label, *attributes], others)
    wanted = [label, *attributes, *others, *names(marks), *carry]
    also = worth_reading(table) if finds_split else None
    rows, notes = read_table(table, wanted, sheet=sheet, also=also, coded=True), []
    if isinstance(table, str | Path):
        rows = rows.astype({name: "str" for name in carry if isinstance(rows[name].dtype, pd.ArrowDtype)})
    if finds_split:
        marks = find_split(rows, [label, *attributes, *others])
    if only and marks:
        everyone = rows
        rows, note = _rows_of_split(rows, marks, training=only == "training")
        notes.append(note)
        if patient and (torn := _in_two_splits(without(everyone[patient], codes[patient]), everyone[marks])):
            notes.append(f"{torn:,} patients are in several splits, so held-out scores will flatter a model.")
    many = each or positive is not None
    classes = to_classes(rows[label], codes[label], blank_is_negative, cut, merged=many)
    columns = [to_column(rows[name], bins=bins.get(name), unknown=codes[name]) for name in attributes]
    patients = patient_codes(without(rows[patient], codes[patient])) if patient else None
    scores = as_numbers(without(rows[score], codes[score]), required=True) if score else None

    essential = {label: classes.codes < 0}
    if score and scores is not None:
        essential[score] = np.isnan(scores)
    if patient and patients is not None:
        essential[patient] = patients < 0
    absent = essential | {column.name: column.codes < 0 for column in columns}
    counts = {name: int(mask.sum()) for name, mask in absent.items() if mask.any()}
    kept = ~np.any(list((essential if missing == "keep" else absent).values()), axis=0)
    notes += [note for column in (classes, *columns) for note in column.notes]
    if counts:
        has_level = not counts.keys() <= essential.keys()
        notes.append(_missing_note(counts, missing, pd.Series(kept, rows.index), has_level))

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
    merged = replace(classes, notes=()) if positive is None else merge_classes(classes, names(positive))
    return CodedTable(
        rows=rows if kept.all() else rows[kept],
        label=merged,
        attributes={column.name: column.keep(kept) for column in columns},
        classes=classes,
        patients=patients,
        scores=scores if scores is None or kept.all() else scores[kept],
        missing=counts,
        notes=(*notes, *merged.notes),
    )


def _in_two_splits(patients: pd.Series, marks: pd.Series) -> int:
    seen = pd.DataFrame({"patient": patient_codes(patients), "split": split_names(marks)}).drop_duplicates()
    return seen.loc[seen["patient"].duplicated() & (seen["patient"] >= 0), "patient"].nunique()


def _rows_of_split(rows: pd.DataFrame, marks: str, *, training: bool) -> tuple[pd.DataFrame, str]:
    """The training rows, or else the test rows (without any, the validation rows), and a note of that."""
    splits = split_names(rows[marks])
    name = "train" if training else "test" if "test" in splits else "val"
    if not (used := splits == name).any():
        raise UserError(
            f"Column {marks!r} marks no row as train. Give the training rows."
            if training
            else f"Column {marks!r} marks no row as test or val. Give the scores of held-out rows."
        )
    return rows[used], (
        f"Only the {used.sum():,} of {len(rows):,} rows that {marks!r} marks "
        f"{'for training' if training else name} were used. --all-rows would pool them with the rest."
    )


def _check_options(label: str, attributes: list[str], bins: Mapping[str, Bins], missing: str) -> None:
    if not 1 <= len(attributes) <= MAX_ATTRIBUTES:
        raise UserError(f"{len(attributes)} attributes were named. Name from 1 to {MAX_ATTRIBUTES}.")
    if label in attributes:
        raise UserError(f"{label!r} is both the label and an attribute. Take it out of --attributes.")
    if missing not in (ways := ("error", "drop", "keep")):
        raise unknown_name("way to treat missing values", missing, ways)
    for name in bins:
        if name not in attributes:
            raise unknown_name("attribute to bin", name, attributes)


def _unknown_codes(unknown: Unknown | None, levelled: list[str], others: list[str]) -> dict[str, list[str]]:
    """Each column's codes. Those given for all columns are not looked for among ids and scores."""
    given = unknown if isinstance(unknown, Mapping) else {"*": unknown}
    for name in given:
        if name not in ("*", *levelled, *others):
            raise unknown_name("column in --unknown", str(name), [*levelled, *others])
    shared = dict.fromkeys(others, ()) | dict.fromkeys(levelled, given.get("*"))
    return {name: names(given.get(name)) + names(codes) for name, codes in shared.items()}


def _missing_note(counts: dict[str, int], missing: str, kept: pd.Series, has_level: bool) -> str:
    found = "Values are missing: " + ", ".join(f"{count:,} in {name!r}" for name, count in counts.items())
    if missing == "error":
        keep = f", or --missing keep to make {MISSING_LEVEL} a level of an attribute" if has_level else ""
        raise UserError(
            f"{found}, first in data row {kept.index[kept.argmin()] + 1:,}. "
            f"Fill them in, or give --missing drop to leave those rows out{keep}."
        )
    level = f" Attributes have the level {MISSING_LEVEL} there." if missing == "keep" and has_level else ""
    return f"{found}.{level} {(~kept).sum():,} of {len(kept):,} rows were left out."
