"""Choosing columns by name, and gathering them from those rows of a file that are data."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from companion.errors import UserError, unknown
from companion.tables.rows import NUMBER, Row, name_key

Also: TypeAlias = Callable[[str], bool] | None

NO_ROWS = "The table has no rows under its header. Give a table with one row for each example."
FOOTER_ROWS = 50
_TOTAL = re.compile(r"\W*((grand |sub-?)?totals?|sum)\b.{0,30}", re.IGNORECASE)
_STATISTIC = re.compile(r"\W*(mean|average|median|count|all|overall)\W*", re.IGNORECASE)


def choose(names: list[str], columns: Sequence[str], also: Also = None) -> dict[str, list[int]]:
    """Where each column to keep is among `names`, with any copies. "" asks for the first that has no name."""
    if not "".join(names).strip():
        raise UserError("The table is empty. Give one with a header and a row for each example.")
    exact: dict[str, list[int]] = {}
    for at, name in enumerate(names):
        exact.setdefault(name, []).append(at)
    chosen = {}
    for column in columns:
        found = exact.get(column) or [at for at, n in enumerate(names) if name_key(n) == name_key(column)]
        if not found:
            raise unknown("column", column, [" ".join(n.split())[:60] for n in names[:100] if n.strip()])
        chosen[column] = found if column else found[:1]
    if len(taken := {*chain(*chosen.values())}) < sum(map(len, chosen.values())):
        raise UserError(f"Two of {', '.join(chosen)} name the same column. Name each column once.")
    spare = [name for name, places in exact.items() if name.strip() and places[0] not in taken]
    return chosen | {name: exact[name] for name in spare if also and also(name)}


def gather(header: list[str], rows: Iterator[Row], chosen: dict[str, list[int]]) -> pd.DataFrame:
    """The `chosen` columns as text. Only one batch of whole rows is ever in memory."""
    rows = _data(header, rows)
    if not (batch := list(islice(rows, 1))):
        raise UserError(NO_ROWS)
    first = batch[0][1]
    # A separator may end the header, or every row, or both.
    width = len(first) if not any(header[len(first) :] + first[len(header) :]) else len(header)
    parts: dict[str, list[pa.Array]] = {name: [] for name in chosen}

    def keep(batch: list[Row]) -> None:
        for line, cells in batch:
            if len(cells) != width or (width > len(header) and any(cells[len(header) :])):
                raise UserError(
                    f"Expected {width} columns, got {len(cells)} on line {line}. Put quotes round values "
                    "that hold the separator, close every quote, and check that the file is not cut short."
                )
        for name, (at, *copies) in chosen.items():
            for line in (n for copy in copies for n, cells in batch if cells[copy] != cells[at]):
                raise unequal(name, f"on line {line}")
            grown = pa.array([cells[at] for _, cells in batch], pa.large_string())
            parts[name].append(pa.concat_arrays([grown], pa.system_memory_pool()))  # a copy with no slack

    while more := list(islice(rows, 200 + 2000 // len(header))):
        keep(batch[:-FOOTER_ROWS])
        batch = batch[-FOOTER_ROWS:] + more
    while len(batch) > 1 and _is_footer(batch):
        batch.pop()
    keep(batch)
    table = pd.DataFrame({name: pd.array(pa.chunked_array(part), "str") for name, part in parts.items()})
    for name in filter(lambda name: _ends_in_sum(table[name]), table):
        raise UserError(f"On line {batch[-1][0]}, {name!r} is the sum of the rows above. Remove that line.")
    return table


def unequal(name: str, where: str) -> UserError:
    return UserError(f"Columns called {name!r} differ {where}. Rename or remove all but one.")


def _data(header: list[str], rows: Iterator[Row]) -> Iterator[Row]:
    """Leave out rows that are empty or all dashes, and the header where pasting has repeated it."""
    names = [key for key in map(name_key, header) if key]
    starts = {"", *(key for key in names if not key.isdigit())}
    for row in rows:
        if row[1] and name_key(row[1][0][:200]) not in starts:
            yield row
        elif (keys := [key for key in map(name_key, row[1]) if key]) and keys != names:
            if 2 * len(starts.intersection(keys)) > max(len(names), 3):
                raise UserError(f"Line {row[0]} is another header, with other columns. Give one table.")
            yield row


def _is_footer(batch: list[Row]) -> bool:
    """Whether the last row is a total or a note. Words that its column also holds above are data."""
    *above, (_, cells) = batch
    words = [(at, cell) for at, cell in enumerate(cells) if not NUMBER.fullmatch(cell)]
    if not words:
        return False
    at, word = words[0]
    column = [row[at] for _, row in above if at < len(row)]
    if len(words) == 1 and (_TOTAL.fullmatch(word) or (len(above) > 30 and _STATISTIC.fullmatch(word))):
        return name_key(word) not in map(name_key, column) and not any(map(_TOTAL.fullmatch, column[:-5]))
    sparse = len(cells) < len(above[0][1]) or sum(bool(cell.strip()) for cell in cells) == 1
    prose = re.compile(r"\S\s+\S|^[#*]|:$").search
    return sparse and bool(prose(word)) and not any(map(prose, column[: (len(column) + 1) // 2]))


def _ends_in_sum(column: pd.Series) -> bool:
    tail = pd.to_numeric(column.tail(100), errors="coerce").fillna(0).to_numpy()
    if len(tail) <= 20 or (last := tail[-1]) <= 2 * max(1, tail[:-1].max()):
        return False
    return bool(np.isclose(pd.to_numeric(column, errors="coerce").sum(), 2 * last, rtol=1e-4))
