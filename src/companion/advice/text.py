"""What the reports of `advise`, `audit` and `sweep` share: names, numbers as text, and layout."""

from collections.abc import Sequence
from textwrap import fill

import pandas as pd

#: The attribute, and the group, of a result that covers all the rows.
EVERYONE = "(all)"
METRIC_NAMES = {
    "auc": "AUC",
    "true_positive_rate": "True positive rate",
    "false_positive_rate": "False positive rate",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "precision": "Precision",
    "selection_rate": "Share flagged",
    "prevalence": "Prevalence",
}
HEADLINE_METRICS = ("auc", "true_positive_rate", "false_positive_rate")
WIDTH = 110


def in_a_sentence(metric: str) -> str:
    return "AUC" if metric == "auc" else METRIC_NAMES[metric].lower()


def cell_names(label: str, classes: Sequence[str], attribute: str, levels: Sequence[str]) -> list[str]:
    """By level, and then by class."""
    return [f"{label} = {own}, {attribute} = {level}" for level in levels for own in classes]


def whole_numbers(numbers: pd.Series) -> list[str]:
    return [f"{number:,.0f}" for number in numbers]


def as_table(view: pd.DataFrame) -> str:
    lines = [list(view.columns), *view.to_numpy().tolist()]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def as_report(paragraphs: list[str], tables: dict[str, pd.DataFrame], notes: list[str]) -> str:
    """For a terminal: the findings, each table that has rows under its heading, and the notes."""
    parts = [fill(paragraph, WIDTH, break_on_hyphens=False) for paragraph in paragraphs]
    parts += [f"{fill(heading, WIDTH)}\n{as_table(view)}" for heading, view in tables.items() if len(view)]
    return "\n\n".join([*parts, as_list(notes)]).rstrip()


def as_list(notes: list[str]) -> str:
    return "\n".join(
        fill(note, WIDTH, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)
        for note in notes
    )
