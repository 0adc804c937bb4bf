"""Reading the named columns of a table, however it was saved."""

import base64
import bz2
import gzip
import io
import lzma
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any, TypeAlias
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from companion.errors import UserError
from companion.files import reading
from companion.tables.columns import NO_ROWS, Also, choose, gather, unequal
from companion.tables.numbers import as_text
from companion.tables.rows import MAX_MEGABYTES, read_rows

Table: TypeAlias = pd.DataFrame | pa.Table | Mapping[str, Any] | str | Path

_UNPACKERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def read_table(
    source: Table,
    columns: Sequence[str],
    *,
    sheet: str | None = None,
    also: Also = None,
    coded: bool = False,
) -> pd.DataFrame:
    """The named columns of a pandas, polars or Arrow table, a mapping of columns, or a file.

    Names match in any letter case, and come back spelt as asked. Text files stay text, so that
    `007` and `NA` survive. Every other column whose header satisfies `also` follows, under its own name.
    With `coded`, a file's text that repeats much comes as an Arrow dictionary, which takes less memory.

    >>> read_table({"Sex ": ["f", "m"], "age": [31, 58]}, ["sex"]).to_dict("list")
    {'sex': ['f', 'm']}
    """
    if not isinstance(source, str | Path):
        return _pick(_in_memory(source), columns, also)
    path = Path(source).expanduser()
    with reading(path), ExitStack() as stack:
        stream = stack.enter_context(path.open("rb"))
        if path.suffix.lower() in {".parquet", ".pq"}:
            return _read_parquet(stream, columns, also)
        names, rows = read_rows(*_unpack(stream, path, stack), columns, sheet=sheet)
        return gather(names, rows, choose(names, columns, also), coded=coded)


def _in_memory(source: Any) -> pd.DataFrame | pa.Table:
    with suppress(TypeError, ValueError, pa.ArrowException):
        if isinstance(source, pd.DataFrame | pd.Series | Mapping | list | np.ndarray):
            return pd.DataFrame(source)
        if hasattr(source, "__arrow_c_stream__"):
            return pa.table(source)
    raise UserError(
        f"This {type(source).__name__} is not a table. Give a path, a data frame (collect a lazy one first), "
        "or a mapping of columns of one length."
    )


def _unpack(stream: IO[bytes], path: Path, stack: ExitStack) -> tuple[IO[bytes], str]:
    """The bytes and the name of the file at `path`, or of the one that is packed in it."""
    if not stream.seekable():  # a pipe
        stream = io.BytesIO(stream.read(MAX_MEGABYTES["text"] * 10**6 + 1))
    if unpack := _UNPACKERS.get(path.suffix.lower()):
        return stack.enter_context(unpack(stream)), path.stem
    if path.suffix.lower() != ".zip":
        return stream, path.name
    files = [name for name in ZipFile(stream).namelist() if name.rpartition("/")[2][:1] not in ("", ".")]
    if len(files) != 1:
        raise UserError(f"{path.name} holds {len(files)} files. Unpack it, and name the table.")
    return stack.enter_context(ZipFile(stream).open(files[0])), files[0]


def _read_parquet(stream: IO[bytes], columns: Sequence[str], also: Also) -> pd.DataFrame:
    file = pyarrow.parquet.ParquetFile(stream)
    schema = file.schema_arrow
    places = {name: at for name, (at, *_) in choose(schema.names, columns, also).items()}
    table = _pick(file.read([*dict.fromkeys(schema.names[at] for at in places.values())]), columns, also)
    # Parquet gives categories of numbers back as plain numbers, but keeps the writer's schema.
    if written := (file.metadata.metadata or {}).get(b"ARROW:schema"):
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(written)))
    return table.astype(
        {n: "category" for n, at in places.items() if pa.types.is_dictionary(schema[at].type)}
    )


def _pick(table: pd.DataFrame | pa.Table, columns: Sequence[str], also: Also) -> pd.DataFrame:
    def column(at: int) -> pd.Series:
        if isinstance(table, pd.DataFrame):
            return table.iloc[:, at].reset_index(drop=True)
        return table[at].to_pandas(integer_object_nulls=True)

    names = table.columns if isinstance(table, pd.DataFrame) else table.schema.names
    kept = {}
    for name, places in choose([*map(str, names)], columns, also).items():
        kept[name], *copies = map(column, places)
        for copy in copies:
            if (differs := as_text(copy) != as_text(kept[name])).any():
                raise unequal(name, f"in data row {differs.idxmax() + 1}")
    if not len(table):
        raise UserError(NO_ROWS)
    return pd.DataFrame(kept, copy=False)
