"""Options that several commands share, and the reading of their text."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from companion.errors import UserError

if TYPE_CHECKING:
    from companion.advice.coding.columns import Bins

Data = Annotated[Path | None, Option(help="The folder of data sets [default: COMPANION_DATA].")]
Store = Annotated[Path | None, Option(help="The folder of trained runs [default: COMPANION_STORE].")]
Retrain = Annotated[bool, Option("--retrain", help="Ignore the runs recorded with the book.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Train on this Dask cluster.")]
Workers = Annotated[int | None, Option(help="Processes here [default: one a GPU, else one a core].")]
DryRun = Annotated[
    bool, Option("--dry-run", help="Say how many runs are missing, and how long they should take.")
]
Patient = Annotated[str | None, Option(metavar="COLUMN", help="Cluster intervals and tests by this column.")]
Positive = Annotated[str | None, Option(metavar="A,B", help="The label's classes that count as positive.")]
BinsOption = Annotated[
    list[str] | None,
    Option(
        "--bins", metavar="NAME=SPEC", help="age=3 for thirds, age=40,60 or age=65, for cuts, age=0 for none."
    ),
]
UnknownOption = Annotated[
    list[str] | None,
    Option(
        "--unknown", metavar="NAME=A,B", help="Codes for no value: skin=-1, or -1 for label and attributes."
    ),
]
BlankIsNegative = Annotated[bool, Option("--blank-is-negative", help="Read an empty label as negative.")]
AllRows = Annotated[bool, Option("--all-rows", help="Ignore any column that marks train and test.")]
Cut = Annotated[float | None, Option(help="A numeric label is positive from this value up.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Also write one self-contained page.")]
HTML = (".html", ".htm")


def listed(text: str) -> list[str]:
    """Names with commas between. One that holds a comma goes in double quotes.

    >>> listed('age, "site, ward",')
    ['age', 'site, ward']
    """
    return [
        name.strip() for row in csv.reader(text.splitlines(), skipinitialspace=True) for name in row if name
    ]


def parse_bins(options: list[str] | None) -> dict[str, "Bins"] | None:
    """
    >>> parse_bins(["age=40,60", "bmi=3", "dose=65,"])
    {'age': [40.0, 60.0], 'bmi': 3, 'dose': [65.0]}
    """
    bins: dict[str, Bins] = {}
    for option in options or []:
        name, _, spec = (part.strip() for part in option.rpartition("="))
        try:
            bins[name] = int(spec) if spec.isdecimal() else [float(cut) for cut in listed(spec)]
        except ValueError:
            raise UserError(
                f"Cannot read --bins {option}. Write age=3 for thirds or age=40,60 for cuts."
            ) from None
    return bins or None


def parse_unknown(options: list[str] | None) -> dict[str, list[str]] | None:
    """
    >>> parse_unknown(["skin=-1", "age=0,999", "skin=9", "?"])
    {'skin': ['-1', '9'], 'age': ['0', '999'], '*': ['?']}
    """
    codes: dict[str, list[str]] = {}
    for option in options or []:
        name, _, spec = option.rpartition("=")
        if not listed(spec):
            raise UserError(f"--unknown {option} names no code. Write skin=-1, or -1 for every column.")
        codes.setdefault(name.strip() or "*", []).extend(listed(spec))
    return codes or None


def keywords(given: dict[str, Any], *of_command: str) -> dict[str, Any]:
    """The options of a command on a table, as its function takes them, less those `of_command` alone."""
    lists = ("attributes", "positive", "balance_on", "methods", "groupings", "features")
    parsed: dict[str, Any] = {name: listed(given[name]) for name in lists if given.get(name) is not None}
    parsed["bins"], parsed["unknown"] = parse_bins(given["bins"]), parse_unknown(given["unknown"])
    if given["all_rows"]:
        if given["split"]:
            raise UserError("--split names a column of splits, and --all-rows ignores any. Give one of them.")
        parsed["split"] = False
    left_out = ("file", "all_rows", "style", "report", *of_command)
    return {name: value for name, value in given.items() if name not in left_out} | parsed


def assigned(flag: str, assignments: list[str] | None) -> dict[str, str]:
    """
    >>> assigned("-p", ["seeds=3", "groupings=AY,S"])
    {'seeds': '3', 'groupings': 'AY,S'}
    """
    given = {}
    for assignment in assignments or []:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise UserError(f"{flag} {assignment} has no value. Write {flag} NAME=VALUE.")
        if name.strip() in given:
            raise UserError(f"{flag} {name} is given twice. Give it once, with commas in any list.")
        given[name.strip()] = value
    return given
