"""Printing a result table in the format that was asked for."""

import io
import json
import re
import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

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
