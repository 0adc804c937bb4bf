"""Printing a result in the format that was asked for."""

import io
import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from companion.writing import to_csv

if TYPE_CHECKING:
    import pandas as pd


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    latex = "latex"


FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]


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
    elif style is Format.latex:
        from companion.charts.export import latex

        emit(latex(table.reset_index(drop=True)))
    else:
        emit(table.to_string(index=False, float_format="{:.3f}".format, na_rep=""))
