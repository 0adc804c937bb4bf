"""Finding a table's header and separator, by the names of the columns that are wanted from it."""

import csv
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

HEADER_ROWS = 50
SEPARATORS = ",;\t|"


class Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


def name_key(name: object) -> str:
    """What two spellings of one column's name share."""
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", unicodedata.normalize("NFKC", str(name))).casefold()


def likeness(row: Sequence[object], columns: Sequence[str]) -> tuple[int, int]:
    """How like the header a row is: the names that it holds, then its width."""
    shared = {*map(name_key, row)} & {*map(name_key, columns)}
    return len(shared), sum(bool(str(cell).strip()) for cell in row)


def find_header(lines: Sequence[str], columns: Sequence[str]) -> Header:
    """The first of `lines` that, split by some separator, is most like the header.

    >>> find_header(["Lesions, 2018", "ID;Sex", "7;f"], ["sex"])
    Header(line=1, separator=';', names=['ID', 'Sex'])
    """
    guesses = (
        Header(at, mark, next(csv.reader(lines[at:], delimiter=mark)))
        for at in range(len(lines))
        for mark in SEPARATORS
    )
    return max(guesses, key=lambda guess: likeness(guess.names, columns))
