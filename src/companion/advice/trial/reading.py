"""A reader's table made ready for training: its rows coded, with what the model sees of each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from companion.advice.coding.columns import Bins, Column
from companion.advice.coding.spellings import MISSING_LEVEL
from companion.advice.coding.splits import find_split, worth_reading
from companion.advice.coding.table import CodedTable, Unknown, names, one_name, prepare
from companion.advice.trial import inputs
from companion.console import notice
from companion.datasets.dataset import Dataset
from companion.errors import UserError
from companion.errors import unknown as unknown_name
from companion.settings import digest
from companion.tables.reading import Table, read_table

#: The options that say how to read a table.
READING = (
    *("label", "attributes", "features", "embeddings", "images", "image_folder", "text"),
    *("patient", "positive", "bins", "missing", "unknown", "blank_is_negative", "cut", "sheet"),
)
#: The shares of the rows that the design `Shortcut` tries to fill for training, validation and testing.
_SHARES = (5 / 8, 1 / 8, 2 / 8)


def table_dataset(
    table: Table,
    *,
    label: str,
    attributes: str | Sequence[str],
    features: str | Sequence[str] | None = None,
    embeddings: str | Path | np.ndarray | None = None,
    images: str | None = None,
    image_folder: str | Path | None = None,
    text: str | None = None,
    patient: str | None = None,
    positive: str | Sequence[object] | None = None,
    bins: Mapping[str, Bins] | None = None,
    missing: str = "error",
    unknown: Unknown | None = None,
    blank_is_negative: bool = False,
    cut: float | None = None,
    sheet: str | None = None,
    name: str = "your table",
) -> Dataset:
    """Make a data set of your own table, for `sweep` and the chapters. A design then draws its splits.

    Give one of `features`, `embeddings`, `images` and `text`. Rows whose inputs are copies count as one
    patient. Runs know the attributes as a0, a1 and so on, so that no store learns your names for them.

    Args:
        table: A DataFrame, or the path of a CSV, TSV, Excel or Parquet file. One row is one example.
        label: The column to predict. It must come to two classes.
        attributes: Columns of two levels each. The first two play A and S.
        features: Numeric columns, or columns of lists. In a name, `*` stands for anything.
        embeddings: An array or a `.npy` file, with a row for each of the table's.
        images: A column of paths.
        image_folder: Where those paths start: by default beside the table.
        text: A column of text.
        patient: The column whose rows must stay in one split.
        positive: The label's classes that count as positive.
        bins: For a numeric attribute, 2 to cut it at its median, or a list that holds the cut.
        missing: `error`, `drop` such rows, or `keep` them for any design that needs no attribute they lack.
        unknown: Codes for no value: a list, or one for each column.
        blank_is_negative: Read an empty label as negative.
        cut: A numeric label is positive from this value up.
        sheet: The sheet of a workbook.
        name: What tables of runs, charts and stores call the data set.

    >>> rows = pd.DataFrame({"ill": [0, 1] * 40, "sex": list("ffmm") * 20, "age": range(80), "x": range(80)})
    >>> table_dataset(rows, label="ill", attributes=["sex", "age"], features="x", bins={"age": [60]}).sizes
    (50, 10, 20)
    """
    reading = {option: value for option, value in dict(locals()).items() if option in READING}
    coded, seen, split = read_examples(table, **reading)
    columns = {
        attribute_column(each, list(coded.attributes)): column for each, column in coded.attributes.items()
    }
    words = {key: _two_levels(column) for key, column in columns.items()}
    coded, _ = with_copies_joined(coded, seen)
    if split:
        coded = noted(coded, f"A design draws its own splits, so column {split!r} is not followed.")
    for note in coded.notes:
        notice(note)
    rows = as_numbered(coded)
    identity = digest([seen.identity(), content(rows)])
    rows = rows.assign(**{key: rows[key].astype("Int8").mask(rows[key] > 1) for key in columns})
    train, val, test = (max(int(share * len(rows)), 1) for share in _SHARES)
    return seen.dataset(
        name,
        rows,
        identity=identity,
        label=f"{coded.label.name} = {coded.label.levels[1]}",
        attributes=words,
        shortcut=("a0", "a1") if len(columns) > 1 else None,
        sizes=(train, val, test),
    )


def _two_levels(column: Column) -> tuple[str, str]:
    levels = [level for level in column.levels if level != MISSING_LEVEL]
    if len(levels) != 2:
        raise UserError(
            f"A design needs attributes of two levels, and {column.name!r} has {len(levels)}. Cut a number "
            f"in two with --bins {column.name}=2, or else recode the column."
        )
    return f"{column.name} = {levels[0]}", f"{column.name} = {levels[1]}"


def read_examples(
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
    patient: str | None = None,
    missing: str = "error",
    sheet: str | None = None,
    id: str | None = None,
    **coding: Any,
) -> tuple[CodedTable, inputs.TableInputs, str | None]:
    """The usable rows, their inputs, and the name of any column of splits.

    The rows keep the column `id` as it was read. `coding` goes to `prepare`.
    """
    if sum(given is not None for given in (names(features) or None, embeddings, images, text)) != 1:
        raise UserError("Say what the model sees: give one of --features, --embeddings, --images or --text.")
    if image_folder is not None and images is None:
        raise UserError("--image-folder is where the paths of --images start. Give both, or leave it out.")
    label = one_name(label, "label")
    images = None if images is None else one_name(images, "images")
    text = None if text is None else one_name(text, "text")
    split = one_name(split, "split") if split else split
    check_sheet(table, sheet)
    plain = [name for name in (*names(features), images, text) if name is not None and "*" not in name]
    if label in plain:
        raise UserError(f"{label!r} is the label, so the model must not see it. Take it out of the inputs.")
    roles = [label, *names(attributes), *names(patient), *names(split or None), *names(id)]
    wanted = [inputs.matcher(name) for name in names(features) if "*" in name]
    wanted += [worth_reading(table)] if split is None else []
    read = read_table(table, [*roles, *plain], sheet=sheet, also=lambda name: any(w(name) for w in wanted))
    split = find_split(read, [*roles, *plain]) if split is None else split or None
    coded = prepare(
        read,
        label=label,
        attributes=attributes,
        patient=patient,
        missing=missing,
        carry=[*names(split), *names(id)],
        **coding,
    )
    if len(coded.label.levels) > 2:
        raise UserError(
            f"A sweep needs two classes, and {label!r} has {', '.join(coded.label.levels)}. "
            "Name those that count as positive with --positive."
        )
    if images is not None:
        seen = inputs.from_images(read[images], image_folder, table)
    elif text is not None:
        seen = inputs.from_text(read[text])
    elif embeddings is not None:
        seen = inputs.from_embeddings(embeddings, len(read))
    else:
        seen = inputs.from_features(read, names(features), [*roles, *names(split)])
    del read
    coded = _with_inputs(coded, seen, missing)
    seen = seen.keep(coded.rows.index.to_numpy())
    if seen.modality == "image":
        inputs.check_images(seen.values)
    return coded, seen, split


def check_sheet(table: object, sheet: str | None) -> None:
    is_workbook = isinstance(table, str | Path) and str(table).casefold().endswith((".xlsx", ".xlsm"))
    if sheet is not None and not is_workbook:
        raise UserError("--sheet chooses a sheet of a workbook, and this table is not one. Leave it out.")


def attribute_column(name: str, attributes: Sequence[str]) -> str:
    """What runs call one of the `attributes`. It cannot clash with their other columns, and says nothing."""
    if name not in attributes:
        raise unknown_name("attribute", name, attributes)
    return f"a{attributes.index(name)}"


def as_numbered(coded: CodedTable) -> pd.DataFrame:
    """The columns `patient`, `y`, a0, a1 and so on, as whole numbers."""
    every = list(coded.attributes)
    codes = {attribute_column(name, every): column.codes for name, column in coded.attributes.items()}
    return pd.DataFrame({"patient": patient_numbers(coded), "y": coded.label.codes, **codes})


def content(numbers: pd.DataFrame) -> str:
    """A hash of a table of whole numbers."""
    return sha256(np.ascontiguousarray(numbers, dtype="<i8").data).hexdigest()[:24]


def with_copies_joined(coded: CodedTable, seen: inputs.TableInputs) -> tuple[CodedTable, np.ndarray]:
    """The table with patients who share an input as one, and each row's code among the equal inputs."""
    patients, units = patient_numbers(coded), "rows" if coded.patients is None else "patients"
    sets, equal = inputs.joined_patients(seen, patients)
    if (merged := patients.max() - sets.max()) > 0:
        note = f"{merged:,} {units} repeat the input of another, and count as one patient with it."
        coded = noted(replace(coded, patients=sets), note)
    return coded, equal


def subset(coded: CodedTable, rows: np.ndarray) -> CodedTable:
    """The marked rows alone."""
    return replace(
        coded,
        rows=coded.rows[rows],
        label=replace(coded.label, codes=coded.label.codes[rows]),
        classes=replace(coded.classes, codes=coded.classes.codes[rows]),
        attributes={name: column.keep(rows) for name, column in coded.attributes.items()},
        patients=None if coded.patients is None else pd.factorize(coded.patients[rows])[0],
    )


def _with_inputs(coded: CodedTable, seen: inputs.TableInputs, missing: str) -> CodedTable:
    absent = seen.absent[coded.rows.index]
    if not absent.any():
        return coded
    found = f"Values of {seen.name} are missing in {absent.sum():,} of {len(absent):,} rows"
    if missing == "error" or absent.all():
        raise UserError(
            f"{found}, first in data row {coded.rows.index[absent][0] + 1:,}. "
            f"Fill them in{'' if absent.all() else ', or give --missing drop to leave those rows out'}."
        )
    return noted(subset(coded, ~absent), f"{found}, which were left out.")


def noted(coded: CodedTable, note: str) -> CodedTable:
    return replace(coded, notes=(*coded.notes, note))


def patient_numbers(coded: CodedTable) -> np.ndarray:
    return np.arange(len(coded)) if coded.patients is None else pd.factorize(coded.patients)[0]
