"""Reading a publisher's table strictly, and putting every loader's result in one form."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Self

import pandas as pd
from pyarrow import csv as arrow_csv

from companion.datasets.stored import Stored
from companion.errors import UserError
from companion.tables.headers import HEADER_ROWS, SEPARATORS, find_header, name_key

#: Group 1 is female. Every source's spelling of "not recorded" is no group.
SEXES = {"male": 0, "m": 0, "female": 1, "f": 1, "unknown": None, "": None}
OLDEST = 120
HEADER_BYTES = 1 << 16
RACES = r"\b(white|black|asian)\b"  # whole words, since "caucasian" ends in "asian"


@dataclass(frozen=True)
class Sheet:
    """Some columns of one file, as text. A value that the publisher never writes is an error."""

    file: Stored
    cells: pd.DataFrame

    @classmethod
    def read(cls, file: Stored, *columns: str | Sequence[str]) -> Self:
        """Read `columns` of a text table. A column with several spellings is given as a list of them."""
        with file.open() as stream:
            cells = _read_columns(stream, [name for column in columns for name in _spellings(column)])
        return cls.of(file, cells, *columns)

    @classmethod
    def of(cls, file: Stored, cells: pd.DataFrame, *columns: str | Sequence[str]) -> Self:
        """Keep `columns` of a table already read, under their first spelling, without its empty rows."""
        headers = {name_key(header): header for header in cells.columns}
        kept = {}
        for names in map(_spellings, columns):
            header = next((headers[key] for key in map(name_key, names) if key in headers), None)
            if header is None:
                raise UserError(f"{file} has no column {names[0]!r}. Use the file as it is published.")
            kept[names[0]] = cells[header].fillna("")
        frame = pd.DataFrame(kept)
        frame = frame[frame.ne("").any(axis=1)].reset_index(drop=True)
        if frame.empty:
            raise UserError(f"{file} has no rows. Replace it with the original file.")
        return cls(file, frame)

    @staticmethod
    def workbook(file: Stored, *, header: int | None) -> pd.DataFrame:
        """The first sheet of an Excel workbook, as text, for `Sheet.of`."""
        with file.open() as stream:
            return pd.read_excel(stream, header=header, dtype=str, engine="openpyxl")

    def where(self, keep: pd.Series) -> Self:
        return type(self)(self.file, self.cells[keep])

    def refuse(self, column: str, bad: pd.Series, expected: str) -> None:
        """Raise for the first row where `bad` holds."""
        if bad.any():
            row = bad.idxmax()
            raise UserError(
                f"{self.file} has {self.cells[column][row][:60]!r} in column {column!r}, data row {row + 1}; "
                f"expected {expected}. Correct it, or use the file as it is published."
            )

    def words(self, column: str) -> pd.Series:
        return self.cells[column].str.strip().str.lower()

    def ids(self, column: str, *, unique: bool = True) -> pd.Series:
        ids = self.cells[column].str.strip()
        self.refuse(column, ids == "", "an id")
        if unique:
            self.refuse(column, ids.duplicated(), "an id that no earlier row has")
        return ids

    def coded(self, column: str, codes: Mapping[str, int | None]) -> pd.Series:
        """Each value's code, in any letter case. A code of None means unknown."""
        words = self.words(column)
        self.refuse(column, ~words.isin(list(codes)), f"one of {', '.join(map(repr, codes))}")
        return words.map(codes).astype("Int8")

    def numbers(self, column: str, low: float, high: float, *, blank: bool = False) -> pd.Series:
        """Numbers from `low` to `high`. With `blank`, an empty cell is allowed and is missing."""
        words = self.words(column)
        numbers = pd.to_numeric(words, errors="coerce").astype(float)
        allowed = numbers.between(low, high) | ((words == "") & blank)
        self.refuse(column, ~allowed, f"a number from {low} to {high}")
        return numbers.astype("Float64")

    def positive(self, column: str) -> pd.Series:
        """Whether a CheXpert-style label is 1. Uncertain (-1), absent (0) and blank are all negative."""
        return self.numbers(column, -1, 1, blank=True).eq(1).fillna(False)


def _read_columns(stream: IO[bytes], wanted: list[str]) -> pd.DataFrame:
    """Those of the `wanted` columns that are there. A row of the wrong width, as in a cut file, raises."""
    top = stream.read(HEADER_BYTES).splitlines(keepends=True)[:HEADER_ROWS] or [b""]
    lines = [line.decode("utf-8-sig", "replace") for line in top]
    header = find_header(lines, wanted)
    keys = set(map(name_key, wanted))
    found = {str(at): name for at, name in enumerate(header.names) if name_key(name) in keys}
    if not found:
        return pd.DataFrame()
    # Some releases end the header with a separator, some the rows, and some both.
    first = next(filter(any, csv.reader(lines[header.line + 1 :], delimiter=header.separator)), [])
    width = max(len(first), *(at + 1 for at, name in enumerate(header.names) if name.strip()))
    stream.seek(sum(map(len, top[: header.line + 1])))
    if not first:
        return pd.DataFrame(columns=list(found.values()))
    table = arrow_csv.read_csv(
        stream,
        arrow_csv.ReadOptions(column_names=list(map(str, range(width))), use_threads=False),
        arrow_csv.ParseOptions(
            delimiter=header.separator,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip(f"{SEPARATORS} ") else "skip",
        ),
        arrow_csv.ConvertOptions(include_columns=list(found), column_types=dict.fromkeys(found, "string")),
    )
    return table.to_pandas().rename(columns=found)


def _spellings(column: str | Sequence[str]) -> Sequence[str]:
    return [column] if isinstance(column, str) else column


def race_group(words: pd.Series) -> pd.Series:
    """0 for White, 1 for Black or Asian, and missing for anything else."""
    return words.str.extract(RACES, expand=False).map({"white": 0, "black": 1, "asian": 1}).astype("Int8")


def finish(table: pd.DataFrame, images: Mapping[str, Stored] | None, listed_in: Stored) -> pd.DataFrame:
    """Give a loader's columns their types and order, and find each row's image by its `id`."""
    words = [column for column in ("id", "patient", "text", "split") if column in table]
    types = dict.fromkeys(table, "Int8") | {"y": "int8"} | dict.fromkeys(words, "str")
    table = table.astype(types).sort_values("id", ignore_index=True)
    if table.empty:
        raise UserError(f"No row of {listed_in} can be used. Check that the data set's files are complete.")
    if "split" in table and (table.groupby("patient")["split"].nunique() > 1).any():
        raise UserError(
            f"The split files put one patient of {listed_in} in two splits. "
            "Use both as they are published, or remove the split files to split by patient."
        )
    if images is None:
        return table
    ids = table["id"].tolist()
    if missing := [name for name in ids if name not in images]:
        raise UserError(
            f"{len(missing):,} of the {len(ids):,} images needed from {listed_in} are missing, "
            f"such as {missing[0]!r}. Finish downloading or unpacking them."
        )
    return table.assign(path=[images[i].path for i in ids], member=[images[i].member for i in ids])
