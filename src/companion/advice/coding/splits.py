"""Columns that say which rows are for training."""

import re
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np
import pandas as pd

from companion.advice.coding.spellings import fold, level_keys, spelt
from companion.errors import UserError
from companion.tables.reading import Table

#: In a file of more bytes, only columns with a likely name are looked at for splits.
SMALL_FILE = 10_000_000
_WORDS = {
    "train": r"train(ing)?(val)?",
    "val": r"val|valid|validate|validation|dev|tune|tuning",
    "test": r"test|testing|holdout|heldout|eval|evaluation",
}
#: As Waterbirds and CelebA number them.
_NUMBERS = {"0": "train", "1": "val", "2": "test"}
_SPLIT_HEADER = r".*(split|partition)(id|name|code)?|traintest|trainvaltest"
#: Headers under which numbers mean something else, but the words train and test are often found.
_VAGUE_HEADER = r"split|part|set|fold|train|test|val|hold|phase|stage|usage|use|group|cohort|mode|role|sample"


def _letters(text: object) -> str:
    return re.sub(r"[\W_]", "", fold(str(text)))


def _by_word(text: str) -> str | None:
    around = r"(id|ood|public|private|internal|external)?({})(set|data|\d+)?"
    return next((name for name, word in _WORDS.items() if re.fullmatch(around.format(word), text)), None)


def _flagged(header: object) -> str | None:
    """The split that a yes stands for, under a header such as `is_train`."""
    return _by_word(re.sub("^(is|in)|(image|row)$", "", _letters(header)))


def _meanings(header: object, spellings: list[str]) -> list[str | None]:
    keys = level_keys(spellings)
    if (flag := _flagged(header)) and {"0", "1"} == set(keys) - {""}:
        return [{"1": flag, "0": "test" if flag == "train" else "train"}.get(key) for key in keys]
    # With 0 and 1 alone, either might be the training rows.
    numbers = _NUMBERS if {"0", "2"} <= set(keys) and "3" not in keys else {}
    return [_by_word(_letters(key)) or numbers.get(key) for key in keys]


def split_names(column: pd.Series) -> np.ndarray:
    """Each row's split: "train", "val" or "test".

    >>> split_names(pd.Series(["Training", "dev", "TEST"])), split_names(pd.Series([0, 1, 2]))[1]
    (array(['train', 'val', 'test'], dtype=object), 'val')
    """
    codes, spellings = spelt(column)
    splits = np.array(_meanings(column.name, spellings), dtype=object)[codes]
    if (unnamed := pd.isna(splits)).any():
        at = int(unnamed.argmax())
        raise UserError(
            f"Column {column.name!r} holds {spellings[codes[at]][:40]!r} in data row "
            f"{column.index[at] + 1:,}. Write train, val or test in every row, or use all of 0, 1 and 2."
        )
    return splits


def worth_reading(table: Table) -> Callable[[str], bool]:
    """The `also` of `read_table` that serves `find_split`: every column, unless that is costly."""
    path = Path(table).expanduser() if isinstance(table, str | Path) else None
    costly = path and path.is_file() and path.stat().st_size > SMALL_FILE
    return lambda header: not costly or bool(re.search(_VAGUE_HEADER, _letters(header)))


def _marks_splits(column: pd.Series) -> bool:
    header = _letters(column.name)
    if len(spelt(column.head(200))[1]) > 12 or len(spellings := spelt(column)[1]) > 12:
        return False
    found = set(_meanings(header, spellings))
    if re.fullmatch(_SPLIT_HEADER, header) and len(keys := set(level_keys(spellings)) - {""}) in (2, 3):
        return "train" in found or keys <= set("0123")
    # A column of yes and no that is called `test` or `training` may well be about the patient.
    if not (_flagged(header) and re.match("is|in|train$|holdout$", header)):
        found = {_by_word(_letters(text)) for text in spellings}
    return "train" in found and bool(found & {"val", "test"})


def find_split(rows: pd.DataFrame, taken: Collection[str] = ()) -> str | None:
    """The column, other than those `taken`, that plainly marks training and held-out rows.

    One that seems to, but cannot be read in full, is refused. So are two that disagree.

    >>> find_split(pd.DataFrame({"grade": [0, 1, 2], "subset": ["train", "train", "test"]}))
    'subset'
    """
    found = [column for name, column in rows.items() if name not in taken and _marks_splits(column)]
    pooled = "To pool the rows, give --all-rows."
    try:
        marks = [split_names(column) for column in found]
    except UserError as mistake:
        raise UserError(f"The table seems to hold training and test rows. {mistake} {pooled}") from None
    if any(((other == "train") != (marks[0] == "train")).any() for other in marks[1:]):
        named = " and ".join(repr(column.name) for column in found)
        raise UserError(f"Columns {named} mark different training rows. Choose one with --split. {pooled}")
    return str(found[0].name) if found else None
