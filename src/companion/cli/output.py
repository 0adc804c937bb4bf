"""Printing a result table in the format that was asked for."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    import pandas as pd


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]


def print_table(table: "pd.DataFrame", style: Format) -> None:
    if style is Format.json:
        print(table.to_json(orient="records", indent=2))
    elif style is Format.csv:
        print(table.to_csv(index=False, lineterminator="\n"), end="")
    else:
        print(table.to_string(index=False, float_format="{:.3f}".format, na_rep=""))
