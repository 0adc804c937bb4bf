"""Choosing columns by name, and gathering them from those rows of a file that are data."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, count, islice
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from companion.errors import UserError, unknown
from companion.tables.rows import NUMBER, Row, name_key

Also: TypeAlias = Callable[[str], bool] | None

NO_ROWS = "The table has no rows under its header. Give a table with one row for each example."
_TEXT = pa.large_string()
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
    for name, places in exact.items():
        for at in places if also and name.strip() and places[0] not in taken and also(name) else ():
            suffixed = (new for n in count(1) if (new := f"{name}.{n}") not in exact and new not in chosen)
            chosen[next(suffixed) if name in chosen else name] = [at]
    return chosen


def gather(
    header: list[str], rows: Iterator[Row], chosen: dict[str, list[int]], *, coded: bool = False
) -> pd.DataFrame:
    """The `chosen` columns as text. Only one batch of whole rows is ever in memory."""
    parts: dict[str, list[pa.Array]] = {name: [] for name in chosen}
    pieces = ((batch[-1][0], _columns(batch, chosen)) for batch in _batches(header, _data(header, rows)))
    while group := list(islice(pieces, 40)):
        line = group[-1][0]
        for part, *arrays in zip(parts.values(), *(arrays for _, arrays in group), strict=True):
            text = pa.concat_arrays(arrays)
            part.append(_indexed(text.dictionary_encode()) if coded else text)
    table = pd.DataFrame({name: _joined(parts.pop(name), coded) for name in chosen}, copy=False)
    pa.default_memory_pool().release_unused()  # so that NumPy can use it
    for name in filter(lambda name: _ends_in_sum(table[name]), chosen):
        raise UserError(f"On line {line}, {name!r} is the sum of the rows above. Remove that line.")
    return table


def _joined(parts: list[pa.Array], coded: bool) -> pd.api.extensions.ExtensionArray:
    if not coded or 2 * (most := sum(len(part.dictionary) for part in parts)) > sum(map(len, parts)):
        return pd.array(pa.chunked_array([part.cast(_TEXT) for part in parts]), "str")
    whole = pa.concat_arrays([_indexed(part, most) for part in parts])
    return pd.arrays.ArrowExtensionArray(_indexed(whole))


def _indexed(coded: pa.DictionaryArray, most: int = 0) -> pa.DictionaryArray:
    """With the smallest codes that serve its values, or `most` values."""
    index = pa.from_numpy_dtype(np.min_scalar_type(-1 - (most or len(coded.dictionary))))
    return coded.cast(pa.dictionary(index, _TEXT))


def _columns(batch: list[Row], chosen: dict[str, list[int]]) -> list[pa.Array]:
    for name, (at, *copies) in chosen.items():
        for line in (n for copy in copies for n, cells in batch if cells[copy] != cells[at]):
            raise unequal(name, f"on line {line}")
    return [pa.array([cells[at] for _, cells in batch], _TEXT) for at, *_ in chosen.values()]


def _batches(header: list[str], rows: Iterator[Row]) -> Iterator[list[Row]]:
    """The rows above any totals and notes, a few hundred at a time. They must all be of one width."""
    size = 200 + 1200 // len(header)
    if not (ahead := list(islice(rows, size))):
        raise UserError(NO_ROWS)
    first = ahead[0][1]  # A separator may end the header, or every row, or both.
    width = len(header) if any(header[len(first) :] + first[len(header) :]) else len(first)
    while batch := ahead:
        if len(ahead := list(islice(rows, size))) < size:
            batch, ahead = batch + ahead, []
        while not ahead and len(batch) > 1 and _is_footer(batch):
            batch.pop()
        for line, cells in batch:
            if len(cells) != width or any(cells[len(header) :]):
                raise UserError(
                    f"Expected {width} columns, got {len(cells)} on line {line}. Put quotes round values "
                    "that hold the separator, close every quote, and check that the file is not cut short."
                )
        yield batch


def unequal(name: str, where: str) -> UserError:
    return UserError(f"Columns called {name!r} differ {where}. Rename or remove all but one.")


def _data(header: list[str], rows: Iterator[Row]) -> Iterator[Row]:
    """Leave out rows that are empty or all dashes, and the header where pasting has repeated it."""
    names = [key for key in map(name_key, header) if key]
    starts = {"", *(key for key in names if not key.isdigit())}
    for line, cells in rows:
        if cells and name_key(cells[0][:200]) not in starts:
            yield line, cells
        elif (keys := [key for key in map(name_key, cells) if key]) not in ([], names):
            if 2 * len(starts.intersection(keys)) > max(len(names), 3):
                raise UserError(f"Line {line} is another header, with other columns. Give one table.")
            yield line, cells


def _is_footer(batch: list[Row]) -> bool:
    """Whether the last row is a total or a note. Words that its column also holds above are data."""
    *above, (_, cells) = batch
    words = [(at, cell) for at, cell in enumerate(cells) if not NUMBER.fullmatch(cell)]
    if not words or len(above[0][1]) == 1:  # a lone column of texts or paths may end in anything
        return False
    at, word = words[0]
    column = [row[at] for _, row in above if at < len(row)]
    if len(words) == 1 and (_TOTAL.fullmatch(word) or (len(above) > 30 and _STATISTIC.fullmatch(word))):
        return name_key(word) not in map(name_key, column) and not any(map(_TOTAL.fullmatch, column[:-5]))
    sparse = len(cells) < len(above[0][1]) or sum(bool(cell.strip()) for cell in cells) == 1
    prose = re.compile(r"\S\s+\S|^[#*]|:$").search
    return sparse and bool(prose(word)) and not any(map(prose, column[: (len(column) + 1) // 2]))


def _ends_in_sum(column: pd.Series) -> bool:
    tail = pd.to_numeric(column.tail(100).astype("str"), errors="coerce").fillna(0).to_numpy()
    if len(tail) <= 20 or (last := tail[-1]) <= 2 * max(1, tail[:-1].max()):
        return False
    return bool(np.isclose(pd.to_numeric(column.astype("str"), errors="coerce").sum(), 2 * last, rtol=1e-4))
