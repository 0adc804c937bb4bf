"""The part of `sweep` that is about the reader's own table."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from companion.cli.options import HTML, listed, parse_bins, parse_split, parse_unknown
from companion.cli.output import Format, check_destination, emit, print_table, write
from companion.console import notice
from companion.errors import UserError

if TYPE_CHECKING:
    import pandas as pd


def _with_file(metavar: str, words: str) -> Any:
    return Option(metavar=metavar, help=f"With FILE: {words}")


File = Annotated[Path | None, Argument(help="Your own table, in place of --dataset. One row an example.")]
Label = Annotated[str | None, _with_file("COLUMN", "the column to predict.")]
Attributes = Annotated[str | None, _with_file("A,B", "the attribute columns.")]
Features = Annotated[str | None, _with_file("A,B*", "the model sees these numeric or list columns.")]
Embeddings = Annotated[Path | None, _with_file("FILE.npy", "it sees this matrix, a row for each row.")]
Images = Annotated[str | None, _with_file("COLUMN", "it sees the images at these paths.")]
ImageFolder = Annotated[Path | None, _with_file("FOLDER", "where paths start [default: beside FILE].")]
Text = Annotated[str | None, _with_file("COLUMN", "it sees this text.")]
Split = Annotated[
    str | None, _with_file("COLUMN", "train, val or test [default: any such, else 30% for test].")
]
Top = Annotated[int | None, _with_file("N", "how many of the top groupings to try [default: 3].")]
Target = Annotated[Path | None, _with_file("FILE", "a table of the label, the attributes and `share`.")]
Missing = Annotated[str | None, _with_file("error|drop|keep", "what to do with missing values.")]

_LISTS = ("attributes", "features", "positive")


def checked(file: Path | None, dataset: str | None, report: Path | None, **given: Any) -> dict[str, Any]:
    """The options for a table, as `sweeping.sweep` takes them. None may be given without one."""
    given = {name: value for name, value in given.items() if value not in (None, [])}
    if file is None:
        if stray := [*given, *(["report"] if report else [])]:
            raise UserError(
                f"--{stray[0].replace('_', '-')} is for your own table. Name its file: companion sweep FILE."
            )
        return {}
    if dataset is not None:
        raise UserError("FILE is your own table, and --dataset one of the book's. Give one of them.")
    if not {"label", "attributes"} <= given.keys():
        raise UserError(
            "A sweep on FILE needs --label and --attributes. For a data set, write --dataset NAME."
        )
    check_destination(report, HTML, [file, given.get("target"), given.get("embeddings")])
    parsed: dict[str, Any] = {name: listed(given[name]) for name in _LISTS if name in given}
    if given.pop("all_rows", False):
        parsed["split"] = parse_split(given.get("split"), all_rows=True)
    if "unknown" in given:
        parsed["unknown"] = parse_unknown(given["unknown"])
    return given | parsed | {"bins": parse_bins(given.get("bins"))}


def show(result: "pd.DataFrame", file: Path, report: Path | None, style: Format) -> None:
    if report:  # first, since a reader such as `head` may close the pipe
        from companion.advice.trial.report import trial_page

        write(report, trial_page(result, source=file.name).encode())
    if style is Format.table:
        from companion.advice.trial.report import trial_text

        emit(trial_text(result))
    else:
        about = result.attrs
        notice("\n".join([about["summary"], f"Assumption: {about['assumption']}", *about["notes"]]))
        print_table(result, style)
