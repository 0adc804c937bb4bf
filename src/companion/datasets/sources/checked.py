"""What the sources share: checking a publisher's table, and the groups that its codes stand for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd

from companion.datasets.stored import Stored
from companion.errors import UserError
from companion.tables.columns import choose, gather
from companion.tables.rows import name_key, read_rows

#: Attributes, each with its groups 0 and 1 in words.
SEX = {"sex": ("male", "female")}
SEX_AGE = SEX | {"age": ("under 60", "60 or over")}
SEX_AGE_RACE = SEX_AGE | {"race": ("White", "Black or Asian")}
OLDEST = 120
RACES = r"\b(white|black|asian)\b"  # whole words, since "caucasian" ends in "asian"


def race_group(words: pd.Series) -> pd.Series:
    """0 for White, 1 for Black or Asian, and missing for anything else."""
    return words.str.extract(RACES, expand=False).map({"white": 0, "black": 1, "asian": 1}).astype("Int8")


@dataclass(frozen=True)
class Checked:
    """Some columns of one file, as text."""

    file: Stored
    cells: pd.DataFrame

    @classmethod
    def read(cls, file: Stored, *columns: str | Sequence[str], header: Sequence[str] = ()) -> Self:
        """A column with several spellings is given as a list of them, and takes the first as its name."""
        spellings = [[column] if isinstance(column, str) else column for column in columns]
        wanted = [name for names in spellings for name in names]
        with file.open() as stream:
            try:
                names, rows = read_rows(stream, file.name.removesuffix(".gz"), wanted, header=header)
                found = {name: each[0] for each in spellings if (name := _among(each, names)) is not None}
                absent = [each[0] for each in spellings if each[0] not in found.values()]
                cells = pd.DataFrame() if absent else gather(names, rows, choose(names, list(found)))
            except UserError as mistake:
                raise UserError(f"Cannot read {file}: {mistake}") from None
        if absent:
            raise UserError(f"{file} has no column {absent[0]!r}. Use the file as it is published.")
        return cls(file, cells[cells.ne("").any(axis=1)].rename(columns=found))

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

    def sexes(self, column: str) -> pd.Series:
        """Group 1 is female. Every source's spelling of "not recorded" is no group."""
        return self.coded(column, {"male": 0, "m": 0, "female": 1, "f": 1, "unknown": None, "": None})

    def ages(self, column: str) -> pd.Series:
        return self.numbers(column, 0, OLDEST, blank=True)

    def positive(self, column: str) -> pd.Series:
        """Whether a CheXpert-style label is 1. Uncertain (-1), absent (0) and blank are all negative."""
        return self.numbers(column, -1, 1, blank=True).eq(1).fillna(False)


def _among(spellings: Sequence[str], names: list[str]) -> str | None:
    return next((name for name in spellings if name_key(name) in map(name_key, names)), None)
