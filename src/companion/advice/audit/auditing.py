"""`audit`: the metrics and gaps of an existing model, from its held-out scores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import Any, Literal

import numpy as np
import pandas as pd

from companion.advice.audit.bootstrap import Bootstrap
from companion.advice.audit.gaps import attribute_rows, group_rows
from companion.advice.audit.proportions import read_proportions
from companion.advice.coding.columns import Bins, joined
from companion.advice.coding.spellings import level_keys
from companion.advice.coding.splits import find_split, split_names, worth_reading
from companion.advice.coding.table import CodedTable, Unknown, names, one_name, prepare
from companion.advice.text import EVERYONE
from companion.errors import UserError
from companion.tables.reading import Table, read_table

RESAMPLES = range(100, 10_001)
MAX_COMPARISONS = 3000
#: Pairs of classes that need no `positive`. Words for no and yes count as 0 and 1.
OBVIOUS_CLASSES = [["0", "1"], ["-1", "1"]]
COLUMNS = ["attribute", "group", "metric", "estimate", "low", "high", "n"]
DETAILS = ["reference", "balanced_on", "resamples", "note"]
GROUPINGS = ["training_grouping", "selection_grouping", "reporting_grouping"]


def audit(
    table: Table,
    *,
    label: str,
    score: str,
    attributes: str | Sequence[str],
    patient: str | None = None,
    positive: str | Sequence[object] | None = None,
    threshold: float | None = None,
    balance_on: str | Sequence[str] | None = None,
    intersections: bool = False,
    training: Table | None = None,
    trained_on: str = "not stated",
    selected_on: str = "not stated",
    bins: Mapping[str, Bins] | None = None,
    missing: str = "error",
    resamples: int = 1000,
    seed: int = 0,
    sheet: str | None = None,
    split: str | Literal[False] | None = None,
    unknown: Unknown | None = None,
    blank_is_negative: bool = False,
    cut: float | None = None,
) -> pd.DataFrame:
    """Each group's metrics and gaps with 95% intervals, and whether a gap survives balancing.

    `table`, `label`, `attributes`, `patient`, `positive`, `bins`, `missing`, `sheet`, `unknown`,
    `blank_is_negative` and `cut` are as in `advise`.

    Args:
        score: The column of held-out scores, higher for the positive class.
        threshold: A row is flagged if its score is at least this. By default 0.5, for scores from 0 to 1.
        balance_on: The attributes on which to balance the gaps across the others. By default each in turn.
        intersections: Whether to add the groups of every pair of attributes.
        training: The training metadata, for accuracy weighted by its proportions.
        trained_on: The grouping that the model was trained with, to be named in the result.
        selected_on: The grouping that the model was selected with, likewise.
        resamples: The number of bootstrap resamples of patients, or of rows.
        seed: Fixes the resamples.
        split: The column that says train, val or test. Only the test rows are used, or without any, the
            validation rows. By default, any column that plainly does so; `False` pools all the rows.

    Returns:
        One row an estimate: `attribute`, `group`, `metric`, `estimate`, `low`, `high`, `n` and details.
        Its `attrs` hold `notes`.

    >>> rows = pd.DataFrame({"ill": [0, 1, 0, 1], "risk": [0.1, 0.9, 0.6, 0.4], "sex": ["f", "f", "m", "m"]})
    >>> audit(rows, label="ill", score="risk", attributes="sex").query("metric == 'auc'")["estimate"].tolist()
    [0.75, 1.0, 0.0]
    """
    if resamples not in RESAMPLES or seed < 0:
        raise UserError(
            f"Give --resamples from {RESAMPLES[0]} to {RESAMPLES[-1]:,}, and a --seed of 0 or more."
        )
    label, score = one_name(label, "label"), one_name(score, "score")
    coded = _held_out(
        table,
        [label, score, *names(attributes), *names(balance_on), *names(patient)],
        split=split,
        label=label,
        attributes=[*names(attributes), *names(balance_on)],
        patient=patient,
        score=score,
        positive=positive,
        bins=bins,
        missing=missing,
        sheet=sheet,
        unknown=unknown,
        blank_is_negative=blank_is_negative,
        cut=cut,
    )
    if positive is None and level_keys(coded.label.levels, is_label=True) not in OBVIOUS_CLASSES:
        raise UserError(
            f"The label {label!r} has the classes {', '.join(coded.label.levels)}. "
            "Name those that a high score stands for with --positive."
        )
    threshold = _checked_threshold(coded, score, threshold)
    controls = list(coded.attributes) if balance_on is None else names(balance_on)
    audited: list[tuple[str, ...]] = [(name,) for name in names(attributes)]
    audited += list(combinations(names(attributes), 2)) if intersections else []
    _refuse_too_many(coded, audited, controls)
    trained = None if training is None else read_proportions(training, coded, names(attributes))

    bootstrap = Bootstrap(coded, threshold=threshold, resamples=resamples, seed=seed)
    codes = {name: c.codes[bootstrap.order].astype(np.int64) for name, c in coded.attributes.items()}
    overall = bootstrap.metrics(np.arange(len(coded)))
    about = {"attribute": EVERYONE, "reporting_grouping": "none"}
    rows = [row | about for row in group_rows(EVERYONE, overall, bootstrap.labels)]
    for parts in audited:
        levels = [coded.attributes[name].levels for name in parts]
        shape = tuple(map(len, levels))
        groups = np.ravel_multi_index([codes[name] for name in parts], shape)
        single = len(parts) == 1
        others = {name: codes[name] for name in controls if single and name not in parts}
        titles = levels[0] if single else [joined(level) for level in product(*levels)]
        for row in attribute_rows(bootstrap, groups, titles, others, trained.of(parts) if trained else None):
            by_cell = row["metric"] in (
                "worst_cell_accuracy",
                "cell_balanced_accuracy",
                "train_weighted_accuracy",
            )
            reporting = joined((label,) * by_cell + parts)
            rows.append(
                row | {"attribute": parts[0] if single else joined(parts), "reporting_grouping": reporting}
            )

    result = pd.DataFrame(rows, columns=COLUMNS + DETAILS + GROUPINGS)
    result = result.assign(training_grouping=trained_on, selection_grouping=selected_on)
    notes = _notes(coded, overall["auc"][0], threshold, resamples) + (trained.notes if trained else [])
    notes.append(f"The model's training grouping: {trained_on}. Its selection grouping: {selected_on}.")
    result.attrs = {"missing": coded.missing, "notes": notes}
    return result


def _held_out(
    table: Table, columns: list[str], *, split: str | Literal[False] | None, sheet: str | None, **options: Any
) -> CodedTable:
    """The coded table of the rows that the model never met, where a column tells them from the others."""
    marks = one_name(split, "split") if split else None
    also = worth_reading(table) if split is None else None
    rows = read_table(table, names([*columns, *names(marks)]), sheet=sheet, also=also)
    marks = find_split(rows, columns) if split is None else marks
    if marks is None:
        return prepare(rows, **options)
    splits = split_names(rows[marks])
    used = splits == (name := "test" if "test" in splits else "val")
    if not used.any():
        raise UserError(f"Column {marks!r} marks no row as test or val. Give the scores of held-out rows.")
    # `prepare` keeps the rows marked train before it checks any, and numbers them as the table does.
    rows[marks] = np.where(used, "train", "test")
    coded = prepare(rows, split=marks, training_only=True, **options)
    note = f"Only the {used.sum():,} of {len(rows):,} rows that {marks!r} marks {name} were used."
    return replace(coded, notes=(f"{note} --all-rows would pool them with the rest.", *coded.notes[1:]))


def _checked_threshold(coded: CodedTable, score: str, threshold: float | None) -> float:
    assert coded.scores is not None
    least, most = coded.scores.min(), coded.scores.max()
    if (threshold is None and (least < 0 or most > 1)) or (
        threshold is not None and not np.isfinite(threshold)
    ):
        raise UserError(
            f"Column {score!r} runs from {least:g} to {most:g}. Give the score from which a row is flagged "
            "with --threshold, such as 0 for logits."
        )
    return 0.5 if threshold is None else threshold


def _refuse_too_many(coded: CodedTable, audited: list[tuple[str, ...]], controls: list[str]) -> None:
    groups = [np.prod([len(coded.attributes[name].levels) for name in parts]) for parts in audited]
    each = [1 + len(set(controls) - set(parts)) if len(parts) == 1 else 1 for parts in audited]
    if (count := int(np.dot(groups, each))) > MAX_COMPARISONS:
        raise UserError(
            f"This audit has {count:,} comparisons, and the limit is {MAX_COMPARISONS:,}. Name fewer "
            "attributes, choose among them with --balance-on, or leave out --intersections."
        )


def _notes(coded: CodedTable, auc: float, threshold: float, resamples: int) -> list[str]:
    assert coded.scores is not None
    units = (
        "rows, taken to be independent"
        if coded.patients is None
        else f"{coded.patients.max() + 1:,} patients"
    )
    notes = [
        *coded.notes,
        f"Positive means {coded.label.name} = {coded.label.levels[1]}. "
        f"Scores from {threshold:g} up are flagged.",
        f"Intervals are 95%, from {resamples:,} resamples of {units}. Each stands alone, so about 1 in 20 "
        "misses by chance.",
    ]
    if len(np.unique(coded.scores >= threshold)) == 1:
        notes.append("Every score is on the same side of the threshold. Choose another with --threshold.")
    if auc < 0.5:
        notes.append(f"The AUC is {auc:.3f}, under 0.5. Check that high scores stand for the positive class.")
    return notes
