"""Printing a result in the format that was asked for, and writing files, never over an input."""

import io
import json
import re
import sys
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from companion.console import notice
from companion.errors import UserError
from companion.files import atomic

if TYPE_CHECKING:
    import pandas as pd


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]

_FORMULA = re.compile(r"(?![+-]\d*\.?\d+\Z)(\s*[=+\-@]|[\t\r])")


def inert(cell: Any) -> Any:
    """A cell that a spreadsheet will not run: text that could start a formula gets a leading apostrophe.

    >>> inert("=1+1"), inert("-0.5"), inert(-0.5), inert(["a", "b"])
    ("'=1+1", '-0.5', -0.5, '["a", "b"]')
    """
    if isinstance(cell, list):
        return json.dumps(cell, ensure_ascii=False)
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def to_csv(table: "pd.DataFrame") -> str:
    safe = table.apply(lambda column: column if column.dtype.kind in "biuf" else column.map(inert))
    return safe.rename(columns=inert).to_csv(index=False, lineterminator="\n")


def emit(text: str) -> None:
    """Print a result as UTF-8, which a redirected Windows console would not choose."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    print(text.removesuffix("\n"))


def print_table(table: "pd.DataFrame", style: Format) -> None:
    if style is Format.json:
        emit(table.to_json(orient="records", indent=2))
    elif style is Format.csv:
        emit(to_csv(table))
    else:
        emit(table.to_string(index=False, float_format="{:.3f}".format, na_rep=""))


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


def write(path: Path, content: bytes) -> None:
    try:
        with atomic(path.expanduser()) as partial:
            partial.write_bytes(content)
    except OSError as problem:
        raise UserError(f"Cannot write {path}: {problem.strerror}. Choose another folder.") from None
    notice(f"Wrote {path}")
