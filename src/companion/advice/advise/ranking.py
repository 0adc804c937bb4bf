"""`advise`: rank the groupings of a table before any training, and recommend one or none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, product
from math import comb, prod
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import entr

from companion.advice.advise import wording
from companion.advice.advise.several import by_label, coded_by_label
from companion.advice.advise.targets import (
    Target,
    independent,
    keeping_classes,
    measure,
    optimal_weights,
    read_target,
    whole_divergence,
)
from companion.advice.coding.columns import Bins
from companion.advice.coding.counts import Candidate, Counter, earns_place, moulton_factor
from companion.advice.coding.naming import MAX_GROUPS, named_candidate
from companion.advice.coding.table import CodedTable, Unknown, names, prepare
from companion.errors import UserError
from companion.tables.reading import Table

#: The chance, over all candidates and labels together, of taking noise for a gain.
RISK = 0.01
#: The simplest grouping with this share of the best gain is recommended.
ENOUGH = 0.9
MAX_CANDIDATES = 2000
MIN_MEAN_ROWS = 5
#: A grouping is costly if it keeps less of the effective sample, or cannot reach more of the target.
MIN_EFFECTIVE = 0.1
MAX_UNREACHABLE = 0.05
STATUSES = (
    "recommended",
    "helps",
    "too costly",
    "no better than a simpler one",
    "negligible",
    "within noise",
    "gains nothing",
)


@dataclass(frozen=True)
class Advice:
    """`groupings` is the ranking, best first, and `candidates` holds the grouping of each of its rows."""

    coded: CodedTable
    target: Target | None
    groupings: pd.DataFrame
    candidates: list[Candidate]
    divergence: float
    skipped: int
    #: The reader's own choice of a grouping to weight.
    named: Candidate | None = None

    @property
    def chosen(self) -> Candidate | None:
        return self.candidates[0] if self.groupings["status"].iloc[0] == "recommended" else None

    @property
    def repairable(self) -> bool:
        return self.chosen is None or self.repairs(self.chosen)

    @property
    def weighted(self) -> Candidate | None:
        return self.named or self.chosen

    def tables(self, candidate: Candidate) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each group of a grouping: its rows, its share in the target, and its rows' optimal weight."""
        table = candidate.table(self.coded)
        wanted = self.target.of(candidate, self.coded) if self.target else independent(table)
        return table, wanted, optimal_weights(table, keeping_classes(table, wanted))

    def repairs(self, candidate: Candidate) -> bool:
        """False if so much of the target lies in a grouping's empty cells that weights mislead."""
        table, wanted, _ = self.tables(candidate)
        return bool(wanted[table == 0].sum() <= MAX_UNREACHABLE)

    def cells(self, candidate: Candidate) -> pd.DataFrame:
        """Each `group` of a grouping, its `rows`, the `target_rows` that it should have, and its `weight`."""
        coded, (table, wanted, weights) = self.coded, self.tables(candidate)
        levels = [[f"{c.name} = {level}" for level in c.levels] for c in candidate.parts(coded)]
        groups = pd.DataFrame({"group": map(", ".join, product(*levels)), "rows": table.ravel()})
        groups = groups.assign(
            target_rows=wanted.ravel() * len(coded),
            weight=weights.ravel() if self.repairs(candidate) else None,
        )
        return groups[(table + wanted).ravel() > 0].reset_index(drop=True)

    def result(self) -> pd.DataFrame:
        """What `advise` returns and its reports show: the ranking, with the `summary` as its `attrs`."""
        result = self.groupings.copy()
        result.attrs = self.summary()
        return result

    def summary(self) -> dict[str, Any]:
        """Everything but the ranking, as plain values."""
        weighted = self.weighted
        return {
            "verdict": "mitigate" if self.chosen else "do-not-mitigate",
            "recommended": list(self.chosen.attributes) if self.chosen else [],
            "grouping": self.chosen.name(self.coded) if self.chosen else None,
            "repairable": self.repairable,
            "advice": wording.advice(self),
            "action": wording.action(self),
            "weighted": weighted.name(self.coded) if weighted else None,
            "weights": self.cells(weighted).to_dict("records") if weighted else [],
            "assumption": wording.assumption(self),
            "divergence": self.divergence,
            "rows": len(self.coded),
            "patients": None if self.coded.patients is None else int(self.coded.patients.max() + 1),
            "missing": self.coded.missing,
            "small_groups": wording.small_groups(self.coded),
            "notes": [*self.coded.notes, *wording.caveats(self)],
        }


def advise(
    table: Table,
    *,
    label: str | Sequence[str],
    attributes: str | Sequence[str],
    patient: str | None = None,
    positive: str | Sequence[object] | None = None,
    target: Table | None = None,
    bins: Mapping[str, Bins] | None = None,
    missing: str = "error",
    max_order: int | None = None,
    sheet: str | None = None,
    split: str | Literal[False] | None = None,
    unknown: Unknown | None = None,
    blank_is_negative: bool = False,
    cut: float | None = None,
    grouping: str | None = None,
    each: bool = False,
) -> pd.DataFrame:
    """Rank groupings of training metadata by the divergence from the target that reweighting removes.

    Args:
        table: A DataFrame, or the path of a CSV, TSV, Excel or Parquet file, with a row for each example.
        label: The column that the model will predict. It may have several classes. A list of columns gives
            the advice for each.
        attributes: The columns that the model should not lean on.
        patient: The column whose rows are not independent. Intervals and tests are clustered by it.
        positive: Classes to merge into one, against all the others. A label that lists findings, such as
            `Effusion|Mass`, is positive if any of them is.
        target: A table of the label, the attributes and `share`. By default the target is the training
            data with the label made independent of the attributes.
        bins: For a numeric attribute, a number of bins, the cut points, or 0 to keep its values.
            By default it is cut into quarters, which are then searched for tails and codes.
        missing: Whether a missing value is an `"error"`, a row to `"drop"` or a level to `"keep"`.
        max_order: The most attributes in one grouping. By default 3, or 2 with over 12 attributes.
        sheet: The sheet of a workbook, if several have these columns.
        split: The column that says train, val or test. Only the training rows are used. By default, any
            column that plainly does so; `False` pools all the rows.
        unknown: Codes that mean "no value": a list for the label and every attribute, or a list by column.
        blank_is_negative: Whether an empty label means no, and not a missing value.
        cut: The value from which a numeric label, such as a share of raters, is positive.
        grouping: The grouping whose weights to list, such as `ill+drain`, in place of the recommended one.
        each: Take each class or finding of the label, or each of `positive`, as a label against the rest.

    Returns:
        One row a grouping, best first. Its `attrs` hold `verdict`, `recommended`, `advice`, `action`,
        `weights`, `assumption`, `divergence`, `small_groups` and `notes`. With several labels, one row a
        `label`, with its `verdict` and the grouping that is recommended, or else came nearest.

    >>> rows = pd.DataFrame({"ill": [0, 1] * 200, "drain": [0, 1] * 175 + [1, 0] * 25})
    >>> ranking = advise(rows, label="ill", attributes=["drain"])
    >>> ranking.attrs["verdict"], ranking.attrs["recommended"], round(float(ranking["removed"][0]), 3)
    ('mitigate', ['drain'], 0.413)
    """
    options = dict(locals())
    if not options.pop("each") and len(names(label)) < 2:
        return advice_on(**options).result()
    if options.pop("target") is not None or options.pop("grouping") is not None:
        raise UserError("--target and --grouping are for one label. Name one, without --each.")
    _check_order(len(names(attributes)), options.pop("max_order"))
    count, tables = coded_by_label(each=each, **options)
    searched = ((name, coded.searched(np.ones(len(coded), dtype=bool), count)) for name, coded in tables)
    return by_label(searched, count, partial(rank, max_order=max_order))


def advice_on(
    table: Table,
    *,
    target: Table | None = None,
    max_order: int | None = None,
    grouping: str | None = None,
    **options: Any,
) -> Advice:
    """Read a table's training rows, settle their levels and rank them. Other options go to `prepare`."""
    _check_order(len(names(options["attributes"])), max_order)
    coded = prepare(table, only="training", **options)
    if target is None:
        coded = coded.searched(np.ones(len(coded), dtype=bool))
    named = None if grouping is None else named_candidate(grouping, coded)
    return replace(rank(coded, target=target, max_order=max_order), named=named)


def _check_order(attributes: int, max_order: int | None) -> int:
    """The most attributes in one grouping. Too many candidates are refused, before any file is read."""
    order = min(attributes, (3 if attributes <= 12 else 2) if max_order is None else max_order)
    if max_order is not None and max_order < 1:
        raise UserError(f"--max-order is {max_order}. Give 1 or more.")
    if (count := sum(comb(attributes, size) for size in range(1, order + 1))) > MAX_CANDIDATES:
        raise UserError(
            f"{attributes} attributes, up to {order} at a time, make {count:,} groupings, and the limit is "
            f"{MAX_CANDIDATES:,}. Name fewer attributes or lower --max-order."
        )
    return order


def rank(
    coded: CodedTable,
    *,
    target: Table | None = None,
    max_order: int | None = None,
    negligible: float = 0.01,
    labels: int = 1,
) -> Advice:
    """Rank every grouping. A gain under `negligible` times the label's entropy is not worth weights.

    The risk of a false finding is shared among this many `labels`.
    """
    goal = read_target(target, coded)
    order = _check_order(len(coded.attributes), max_order)
    subsets = [chosen for size in range(order + 1) for chosen in combinations(coded.attributes, size)]
    most = min(MAX_GROUPS, len(coded) / MIN_MEAN_ROWS)
    candidates = [c for c in map(Candidate, subsets) if len(c.attributes) < 2 or prod(c.shape(coded)) <= most]
    skipped = len(subsets) - len(candidates)
    candidates += [Candidate((name,), with_label=False) for name in coded.attributes]

    table = _measure_all(coded, goal, candidates, RISK / labels / len(candidates))
    entropy = entr(np.bincount(coded.label.codes) / len(coded)).sum()
    table["status"] = _statuses(table, coded, candidates, negligible * entropy)
    table["place"] = table["status"].map(STATUSES.index)
    table = table.sort_values(["place", "net"], ascending=[True, False], kind="stable")
    divergence = whole_divergence(goal, coded)
    for kind in ("", "equal_"):
        remaining = (divergence - table[f"{kind}removed"]).round(12).clip(lower=0) + 0.0
        table.insert(table.columns.get_loc(f"{kind}high") + 1, f"{kind}remaining", remaining)
    table.insert(3, "status", table.pop("status"))
    shown = table.drop(columns=["place", "net", "clear", "earned", "bias", "beyond_reach"])
    ranked = [candidates[at] for at in table.index]
    return Advice(coded, goal, shown.reset_index(drop=True), ranked, divergence, skipped)


def _statuses(table: pd.DataFrame, coded: CodedTable, candidates: list[Candidate], least: float) -> pd.Series:
    """Recommend the fewest columns with `ENOUGH` of the best net gain, if that exceeds `least`."""
    gain, clear = table["removed"] + table["beyond_reach"], table["clear"]
    useful = clear & table["earned"] & (table["net"] > least)
    columns = pd.Series([set(candidate.columns(coded)) for candidate in candidates])
    has_simpler = columns.map(lambda own: any(other < own for other in columns[useful]))
    costly = (table["effective_rows"] < MIN_EFFECTIVE * len(coded)) | (table["unreachable"] > MAX_UNREACHABLE)
    # A costly grouping stays in the running when no part of it would do instead.
    running = useful & ~(costly & has_simpler)
    reasons = [running, useful, clear & (table["net"] <= least), clear & has_simpler, gain > 0]
    words = ["helps", "too costly", "negligible", "no better than a simpler one", "within noise"]
    status = pd.Series(np.select(reasons, words, "gains nothing"))
    if running.any():
        net = table["net"][running]
        finalists = net.index[net >= ENOUGH * net.max()]
        status[min(finalists, key=lambda at: (len(columns[at]), -net[at]))] = "recommended"
    return status


def _measure_all(
    coded: CodedTable, target: Target | None, candidates: list[Candidate], risk: float
) -> pd.DataFrame:
    count = Counter(coded)
    inflation = {name: count.design_effect(name) for name in coded.attributes}
    inflation[label := coded.label.name] = of_label = count.design_effect()
    if target is None:
        inflation = {n: moulton_factor(of_label, own, count.patient_size) for n, own in inflation.items()}

    rows = []
    for candidate in candidates:
        counts, evidence = count(candidate)
        wanted = target.of(candidate, coded) if target else None
        axes = list(enumerate((label, *candidate.attributes)))
        tested = axes if target and candidate.with_label else axes[1:]
        earned = all(
            earns_place(evidence, axis, wanted, inflation=inflation[name], risk=risk) for axis, name in tested
        )
        least = min((inflation[name] for _, name in tested), default=1.0)
        measured = gain = measure(counts, wanted, inflation=least, risk=risk)
        if evidence is not counts:
            gain = measure(evidence, wanted, inflation=least, risk=risk)
        rows.append(
            {
                "grouping": candidate.name(coded),
                "attributes": list(candidate.attributes),
                "with_label": candidate.with_label,
                **measured,
                **{name: gain[name] for name in ("noise_floor", "bias")},
                "clear": gain["removed"] + gain["beyond_reach"] > gain["noise_floor"],
                "earned": earned,
            }
        )
    return pd.DataFrame(rows).eval("net = removed + beyond_reach - bias")
