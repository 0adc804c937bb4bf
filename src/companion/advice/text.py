"""What the reports of `advise`, `audit` and `sweep` share: names, numbers as text, and layout."""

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
WIDTH = 110


def whole_numbers(numbers: pd.Series) -> list[str]:
    return [f"{number:,.0f}" for number in numbers]


def as_table(view: pd.DataFrame) -> str:
    lines = [list(view.columns), *view.to_numpy().tolist()]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def as_list(notes: list[str]) -> str:
    return "\n".join(
        fill(note, WIDTH, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)
        for note in notes
    )
