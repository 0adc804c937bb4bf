"""`audit`: the metrics and gaps of an existing model, from its held-out scores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from companion.advice.audit.bootstrap import Bootstrap
from companion.advice.audit.gaps import attribute_rows, beyond_chance, group_rows
from companion.advice.audit.headline import headline
from companion.advice.audit.proportions import read_training, training_cells
from companion.advice.audit.report import ACCURACY_NAMES
from companion.advice.coding.columns import Bins, joined
from companion.advice.coding.counts import Candidate
from companion.advice.coding.spellings import level_keys
from companion.advice.coding.table import CodedTable, Unknown, names, one_name, prepare
from companion.advice.text import EVERYONE, cell_names
from companion.errors import UserError
from companion.tables.reading import Table

RESAMPLES = range(100, 10_001)
MAX_COMPARISONS = 3000
#: Pairs of classes that need no `positive`. Words for no and yes count as 0 and 1.
OBVIOUS_CLASSES = [["0", "1"], ["-1", "1"]]
#: The options that `audit` reads a table with, just as `advise` does.
SHARED = ("patient", "positive", "bins", "missing", "sheet", "split", "unknown", "blank_is_negative", "cut")
COLUMNS = ["attribute", "group", "metric", "estimate", "low", "high", "n"]
DETAILS = [
    *("reference", "balanced_on", "resamples", "note"),
    *("training_grouping", "selection_grouping", "reporting_grouping", "cell", "clear"),
]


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

    `table`, `label`, `bins`, `missing`, `sheet`, `unknown`, `blank_is_negative` and `cut` are as in `advise`.

    Args:
        score: The column of held-out scores, higher for the positive class.
        attributes: The columns whose groups are measured.
        patient: The column whose rows are not independent. Patients are then resampled, and not rows.
        positive: The classes that a high score stands for, unless the label is plainly no and yes.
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
        A row an estimate, with `attribute`, `group`, `metric`, `estimate`, `low`, `high`, `n` and details.
        A gap is `clear` if it stands after allowing for the number examined. The `attrs` hold `summary`,
        `worse_off`, `worst_cell` and `notes`.

    >>> rows = pd.DataFrame({"ill": [0, 1, 0, 1], "risk": [0.1, 0.9, 0.6, 0.4], "sex": ["f", "f", "m", "m"]})
    >>> audit(rows, label="ill", score="risk", attributes="sex").query("metric == 'auc'")["estimate"].tolist()
    [0.75, 1.0, 0.0]
    """
    shared = {name: value for name, value in locals().items() if name in SHARED}
    if resamples not in RESAMPLES or seed < 0:
        raise UserError(
            f"Give --resamples from {RESAMPLES[0]} to {RESAMPLES[-1]:,}, and a --seed of 0 or more."
        )
    label, score = one_name(label, "label"), one_name(score, "score")
    attributes = names(attributes)
    read = attributes + names(balance_on)
    coded = prepare(table, only="held out", label=label, attributes=read, score=score, **shared)
    if positive is None and level_keys(coded.label.levels, is_label=True) not in OBVIOUS_CLASSES:
        raise UserError(
            f"The label {label!r} has the classes {', '.join(coded.label.levels)}. "
            "Name those that a high score stands for with --positive."
        )
    coded = replace(coded, rows=coded.rows[[]])  # The text is no longer needed, and takes memory.
    pa.default_memory_pool().release_unused()
    threshold = _checked_threshold(coded, score, threshold)
    controls = list(coded.attributes) if balance_on is None else names(balance_on)
    audited: list[tuple[str, ...]] = [(name,) for name in attributes]
    audited += list(combinations(attributes, 2)) if intersections else []
    _refuse_too_many(coded, audited, controls)
    trained, training_notes = (None, []) if training is None else read_training(training, coded, attributes)

    bootstrap = Bootstrap(coded, threshold=threshold, resamples=resamples, seed=seed)
    codes, coded = bootstrap.codes, replace(coded, scores=None)  # Their ranks now stand for the scores.
    overall = bootstrap.metrics(slice(None))
    about = {"attribute": EVERYONE, "reporting_grouping": "none"}
    rows = [row | about for row in group_rows(EVERYONE, overall, bootstrap.labels)]
    for parts in audited:
        levels = [coded.attributes[name].levels for name in parts]
        single = len(parts) == 1
        groups = codes[parts[0]] if single else Candidate(parts, with_label=False).groups(coded, codes)
        others = {name: codes[name] for name in controls if single and name not in parts}
        titles = levels[0] if single else [joined(level) for level in product(*levels)]
        cells = training_cells(trained, coded, parts) if trained else None
        attribute = parts[0] if single else joined(parts)
        named = cell_names(label, coded.label.levels, attribute, titles)
        for row in attribute_rows(bootstrap, groups, titles, others, cells, named):
            reporting = joined((label,) * (row["metric"] in ACCURACY_NAMES) + parts)
            rows.append(row | {"attribute": attribute, "reporting_grouping": reporting})

    result = pd.DataFrame(rows, columns=[*COLUMNS, *DETAILS, "pair"])
    pairs, clear = result.pop("pair").dropna(), pd.Series(pd.NA, result.index, dtype="boolean")
    for _, family in pairs.groupby(result["balanced_on"].isna()):
        clear[family.index] = beyond_chance(family, resamples)
    result = result.assign(training_grouping=trained_on, selection_grouping=selected_on, clear=clear)
    notes = _notes(coded, bootstrap.flagged, overall["auc"][0], threshold, resamples)
    notes += training_notes
    notes.append(f"The model's training grouping: {trained_on}. Its selection grouping: {selected_on}.")
    result.attrs = headline(result, label, coded.label.levels) | {"missing": coded.missing, "notes": notes}
    return result


def _checked_threshold(coded: CodedTable, score: str, threshold: float | None) -> float:
    assert coded.scores is not None
    least, most = coded.scores.min(), coded.scores.max()
    usable = 0 <= least <= most <= 1 if threshold is None else np.isfinite(threshold)
    if not usable:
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


def _notes(coded: CodedTable, flagged: np.ndarray, auc: float, threshold: float, resamples: int) -> list[str]:
    units = "rows, taken to be independent"
    if coded.patients is not None:
        units = f"{coded.patients.max() + 1:,} patients"
    notes = [
        *coded.notes,
        f"Positive means {coded.label.name} = {coded.label.levels[1]}. "
        f"Scores from {threshold:g} up are flagged.",
        f"Intervals are 95%, from {resamples:,} resamples of {units}. Each stands alone, so about 1 in 20 "
        "misses by chance.",
    ]
    if flagged.all() or not flagged.any():
        notes.append("Every score is on the same side of the threshold. Choose another with --threshold.")
    if auc < 0.5:
        notes.append(f"The AUC is {auc:.3f}, under 0.5. Check that high scores stand for the positive class.")
    return notes
