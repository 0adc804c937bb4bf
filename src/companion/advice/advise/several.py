"""Advice on several labels at once: several columns, or each finding that one column lists."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from companion.advice.advise import wording
from companion.advice.coding.columns import MAX_LEVELS
from companion.advice.coding.labels import every_finding, merge_classes
from companion.advice.coding.splits import worth_reading
from companion.advice.coding.table import CodedTable, Unknown, names, one_name, prepare
from companion.errors import UserError
from companion.tables.reading import Table, read_table

if TYPE_CHECKING:
    from companion.advice.advise.ranking import Advice


def coded_by_label(
    table: Table, *, label: str | Sequence[str], each: bool, unknown: Unknown | None, **options: Any
) -> tuple[int, Iterator[tuple[str, CodedTable]]]:
    """How many labels there are, and in turn the name and training rows of each. Options go to `prepare`."""
    if each:
        column, positive = one_name(label, "label for --each"), names(options.pop("positive"))
        coded = prepare(table, label=column, only="training", each=True, unknown=unknown, **options)
        labels = _within_limit(positive or every_finding(coded.classes))
        return len(labels), (
            (one, replace(coded, label=merge_classes(coded.classes, [one]))) for one in labels
        )

    labels = _within_limit(names(label))
    columns = [*labels, *names(options["attributes"]), *names(options["patient"])]
    columns += names(options["split"] or None)
    also = worth_reading(table) if options["split"] is None else None
    rows = read_table(table, columns, sheet=options.pop("sheet"), also=also, coded=True)

    def coded_for(one: str) -> CodedTable:
        others, codes = set(labels) - {one} - set(names(options["attributes"])), unknown
        if isinstance(unknown, Mapping):
            codes = {name: own for name, own in unknown.items() if name not in others}
        return prepare(rows.drop(columns=[*others]), label=one, only="training", unknown=codes, **options)

    return len(labels), ((one, coded_for(one)) for one in labels)


def _within_limit(labels: list[str]) -> list[str]:
    if len(labels) > MAX_LEVELS:
        raise UserError(
            f"That makes {len(labels):,} labels, and the limit is {MAX_LEVELS}. Name fewer: with --each, "
            "choose them by --positive."
        )
    return labels


def _nearest(advice: "Advice") -> str:
    """The recommended grouping, or else that of the label and one attribute which came nearest."""
    ranking = advice.groupings
    if advice.chosen:
        return advice.chosen.name(advice.coded)
    single = ranking[ranking["with_label"] & (ranking["attributes"].map(len) == 1)]
    return single["grouping"][(single["removed"] / single["noise_floor"]).fillna(0).idxmax()]


def by_label(
    tables: Iterable[tuple[str, CodedTable]], count: int, rank: Callable[..., "Advice"]
) -> pd.DataFrame:
    """A row for each of `count` labels, with one row of its ranking. The `attrs` sum them up.

    The `verdict` allows for all the labels, and `verdict_alone` does not.
    """
    rows, notes = [], {}
    for label, coded in tables:
        advice = rank(coded, labels=count)
        alone = advice if advice.chosen else rank(coded)
        counts, about = np.bincount(advice.coded.label.codes), advice.summary()
        row = {"label": label, "positives": counts[1] if len(counts) == 2 else np.nan}
        row |= {name: about[name] for name in ("rows", "verdict", "recommended", "repairable", "advice")}
        row["verdict_alone"] = "mitigate" if alone.chosen else "do-not-mitigate"
        shown = advice.groupings.set_index("grouping", drop=False).loc[_nearest(alone)]
        rows.append(row | shown.to_dict())
        notes[label] = [*advice.coded.notes, *wording.about_rows(advice)]
    result = pd.DataFrame(rows)
    shared = [note for note in notes[label] if all(note in own for own in notes.values())]
    apart = [f"{name}: {note}" for name, own in notes.items() for note in own if note not in shared]
    result.attrs = {
        "verdict": "mitigate" if (result["verdict"] == "mitigate").any() else "do-not-mitigate",
        "advice": wording.advice_by_label(result),
        "action": wording.ACTION_BY_LABEL,
        "assumption": wording.assumption(advice, "each label"),
        "notes": [*shared, *apart],
    }
    return result
