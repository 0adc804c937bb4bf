"""Writing results: never over an input, and with text that a spreadsheet will not run."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

from companion.console import notice
from companion.errors import UserError
from companion.files import atomic

if TYPE_CHECKING:
    import pandas as pd

TABLE_SUFFIXES = (".csv", ".parquet")
_FORMULA = re.compile(r"(?![+-]\d*\.?\d+\Z)(\s*[=+\-@]|[\t\r])")


def inert(cell: Any) -> Any:
    """A cell that a spreadsheet will not run: text that could start a formula gets a leading apostrophe.

    >>> inert("=1+1"), inert("-0.5"), inert(-0.5), inert(["a", "b"])
    ("'=1+1", '-0.5', -0.5, '["a", "b"]')
    """
    if isinstance(cell, list):
        return json.dumps(cell, ensure_ascii=False)
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def to_csv(table: "pd.DataFrame", *, keyed: bool = False) -> str:
    """With every cell `inert`. If it is `keyed` to the reader's table, a notice counts those altered."""
    safe, altered = table.rename(columns=inert), 0
    for at, (_, column) in enumerate(table.items()):
        is_harmless = column.dtype == "str" and column.str.match("[0-9A-Za-z]|$", na=True).all()
        if column.dtype.kind not in "biuf" and not is_harmless:
            safe.isetitem(at, cells := column.map(inert))
            altered += (
                (cells.astype("str").fillna("") != column.astype("str").fillna("")).sum() if keyed else 0
            )
    if altered:
        notice(
            f"{altered:,} values like formulas got a leading apostrophe. A .parquet file keeps them exact."
        )
    return safe.to_csv(index=False, lineterminator="\n")


def check_destination(path: Path | None, suffixes: tuple[str, ...], inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work, a path that is an input by any name or link, or is of the wrong kind."""
    if path is None:
        return
    # Resolved first: in `new/../data.csv` the folder `new` does not exist until the file is written.
    place = path.expanduser().resolve()
    for source in (given.expanduser() for given in inputs if given):
        if place.exists() and source.exists() and place.samefile(source):
            raise UserError(
                f"{path} is the input file {source}, which is never overwritten. Give another name."
            )
    if place.is_dir() or path.suffix.casefold() not in suffixes:
        raise UserError(f"Cannot write to {path}. Give a file name that ends in {' or '.join(suffixes)}.")
    check_writable(path.parent)


def write(path: Path, content: bytes, *, private: bool = False) -> None:
    """A `private` file is for this user alone, unless it replaces one that they have shared."""
    with writing(path), atomic(path.expanduser()) as partial:
        partial.touch(0o600 if private else 0o666)
        partial.write_bytes(content)
    notice(f"Wrote {path}")


def write_table(path: Path, table: "pd.DataFrame") -> None:
    """Rows of the reader's data, as a private file of one of the `TABLE_SUFFIXES`."""
    is_parquet = path.suffix.casefold() == ".parquet"
    write(
        path,
        table.to_parquet(index=False) if is_parquet else to_csv(table, keyed=True).encode(),
        private=True,
    )


def check_writable(folder: Path) -> None:
    """Refuse now, and not after the work, a folder that cannot be made or written to."""
    with writing(folder):
        place = folder.expanduser().resolve()
        TemporaryFile(dir=next(filter(Path.exists, (place, *place.parents)))).close()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as problem:
        raise UserError(f"Cannot write {path}: {problem.strerror}. Choose another folder.") from None
