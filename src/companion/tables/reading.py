"""Reading a user's table, however it was saved. The columns asked for tell us where the header is."""

import csv
import io
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from charset_normalizer import from_bytes

from companion.errors import UserError, unknown
from companion.tables.headers import HEADER_ROWS, find_header, likeness, name_key

Table: TypeAlias = pd.DataFrame | Mapping[str, Any] | str | Path

MAX_MEGABYTES = {"text": 1000, "workbook": 100}


def read_table(
    source: Table,
    columns: Sequence[str],
    *,
    sheet: str | None = None,
    others: bool = False,
    also: Callable[[str], bool] | None = None,
) -> pd.DataFrame:
    """The named columns of a DataFrame, a mapping of columns, or a CSV, TSV, Excel or Parquet file.

    Names match in any letter case, and come back spelt as asked. Text files stay text, so that
    `007` and `NA` survive. Every other column whose header satisfies `also` follows, under its own name.

    >>> read_table({"Sex ": ["f", "m"], "age": [31, 58]}, ["sex"]).to_dict("list")
    {'sex': ['f', 'm']}
    """
    if isinstance(source, str | Path):
        table = _read_file(Path(source).expanduser(), columns, sheet, others or also is not None)
    else:
        table = pd.DataFrame(source)
    names = [str(name) for name in table.columns]
    asked = {_position(column, names): column for column in columns}
    if len(asked) < len(set(columns)):
        raise UserError(f"Two of {', '.join(columns)} name the same column. Name each column once.")
    if table.empty:
        raise UserError("The table has a header but no rows. Give a table with one row for each example.")
    table = table.set_axis([asked.get(at, name) for at, name in enumerate(names)], axis=1)
    extra = [at for at, name in enumerate(names) if at not in asked and also and also(name)]
    return (table if others else table.iloc[:, [*asked, *extra]]).reset_index(drop=True)


def _position(column: str, names: list[str]) -> int:
    found = [at for at, name in enumerate(names) if name == column]
    found = found or [at for at, name in enumerate(names) if name_key(name) == name_key(column)]
    if not found:
        raise unknown("column", column, [" ".join(name.split())[:60] for name in names[:100] if name.strip()])
    if len(found) > 1:
        raise UserError(f"{len(found)} columns are called {column!r}. Rename or remove all but one.")
    return found[0]


def _read_file(path: Path, columns: Sequence[str], sheet: str | None, others: bool) -> pd.DataFrame:
    suffix = path.suffix.casefold()
    if suffix in {".xls", ".ods", ".numbers", ".gz", ".zip", ".json"}:
        raise UserError(f"{suffix} files are not read. Save {path.name} as .csv, .tsv, .xlsx or .parquet.")
    try:
        if suffix in {".parquet", ".pq"}:
            names = pyarrow.parquet.read_schema(path).names
            wanted = names if others else [names[_position(column, names)] for column in columns]
            stored = pyarrow.parquet.read_table(path, columns=list(dict.fromkeys(wanted)))
            return stored.to_pandas(ignore_metadata=True, integer_object_nulls=True)
        kind = "workbook" if suffix in {".xlsx", ".xlsm"} else "text"
        if path.stat().st_size > MAX_MEGABYTES[kind] * 1e6:
            raise UserError(
                f"{path.name} is over the limit of {MAX_MEGABYTES[kind]:,} MB. Save it as Parquet instead."
            )
        cells = _read_workbook(path, columns, sheet) if kind == "workbook" else _read_text(path, columns)
    except OSError as problem:
        raise UserError(f"Cannot read {path}: {problem.strerror or problem}. Check the path.") from None
    except (pa.ArrowInvalid, BadZipFile, KeyError, ParseError, csv.Error) as problem:
        reason = " ".join(str(problem).split())[:200]
        raise UserError(f"{path.name} is damaged or is not a table ({reason}). Save it again.") from None
    return _under_header(cells)


def _under_header(cells: pd.DataFrame) -> pd.DataFrame:
    """Make the first row the header. Drop empty rows, and the header where pasting has repeated it."""
    header, body = cells.iloc[0].tolist(), cells.iloc[1:]
    for filler in ([""] * len(header), header):
        suspects = body
        for at, text in enumerate(filler):
            suspects = suspects[suspects.iloc[:, at].str.strip() == text.strip()]
            if suspects.empty:
                break
        body = body.drop(suspects.index) if len(suspects) else body
    return body.set_axis(header, axis=1)


def _read_workbook(path: Path, columns: Sequence[str], sheet: str | None) -> pd.DataFrame:
    with pd.ExcelFile(path, engine="openpyxl") as book:
        if sheet is not None and sheet not in book.sheet_names:
            raise unknown("sheet", sheet, book.sheet_names)
        headers = {}
        for name in book.sheet_names if sheet is None else [sheet]:
            top = pd.read_excel(book, name, header=None, nrows=HEADER_ROWS, na_filter=False).to_numpy()
            if len(top):
                headers[name] = max((likeness(row, columns), -at) for at, row in enumerate(top))
        if not headers:
            raise UserError(f"{path.name} is empty. Give a table with a header and a row for each example.")
        fitting = [name for name, ((found, _), _) in headers.items() if found == len(set(columns))]
        if len(fitting) > 1:
            raise UserError(
                f"The sheets {', '.join(fitting)} all have these columns. Choose one with --sheet."
            )
        name = max(headers, key=headers.__getitem__)
        cells = pd.read_excel(book, name, header=None, dtype=object, na_filter=False)
    return cells.iloc[-headers[name][1] :].astype("str").fillna("")


def _read_text(path: Path, columns: Sequence[str]) -> pd.DataFrame:
    decoded = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise UserError(f"{path.name} has null bytes or an unknown encoding. Save it as CSV UTF-8.")
    lines = list(islice(io.StringIO(text[:2_000_000], newline=""), HEADER_ROWS))
    if not "".join(lines).strip():
        raise UserError(f"{path.name} is empty. Give a table with a header and a row for each example.")
    start, separator, names = find_header(lines, columns)
    text = text[sum(map(len, lines[:start])) :]
    try:
        return pd.read_csv(
            io.BytesIO(text.encode()),
            sep=separator,
            header=None,
            dtype="str",
            na_filter=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as problem:
        reason = str(problem).strip().rpartition("error: ")[2]
        raise UserError(
            f"{path.name} has a row that does not fit its {len(names)} columns ({reason}, counting from the "
            f"header). Put quotes round values that hold {separator!r}, and close every quote."
        ) from None
