"""The advice in words, and the groups that those words name."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from companion.advice.coding.columns import joined
from companion.advice.coding.counts import FEW_ROWS
from companion.advice.coding.spellings import MISSING_LEVEL
from companion.advice.coding.table import CodedTable
from companion.analysis.words import decimals, listed

if TYPE_CHECKING:
    from companion.advice.advise.ranking import Advice

NAMED_GROUPS = 3
#: A level is small if it has under this share of the rows that the average level has.
SMALL = 0.25
ACTION_BY_LABEL = (
    "For one label's whole ranking and its weights, run advise on it alone, with --weights FILE --id COLUMN. "
    "Name a finding with --positive."
)


def assumption(advice: "Advice", label: str = "") -> str:
    if advice.target:
        return "The target table is taken to be exactly the population in which the model will be used."
    label, attributes = label or advice.coded.label.name, ", ".join(advice.coded.attributes)
    return (
        f"Where the model will be used, {label} is independent of {attributes}, and is as common as "
        "it is here. Data alone cannot show that an association is spurious: leave out any attribute that "
        "is a real cause or sign of the label, or give a target table. Weights mend how often a group has "
        "each label; they cannot make up for poorer inputs, or for too few rows."
    )


def advice(advice: "Advice") -> str:
    best = advice.groupings.iloc[0]
    if advice.chosen is None:
        reason = "No grouping removes more divergence than chance would in a table of this size."
        if (advice.groupings["status"] == "negligible").any():
            reason = "No grouping removes enough divergence to be worth its weights."
        if small := _about_small_groups(advice):
            return f"No shortcut to mitigate, but not an all-clear. {small} {reason}"
        return f"Do not mitigate. {reason}"
    if not advice.repairable:
        return (
            f"Mitigate on {best['grouping']}, but not with weights: {best['unreachable']:.0%} of the "
            "target lies in empty cells, so the divergence is infinite. Collect such rows, or merge levels."
        )
    digits = f".{decimals(best['low'], best['high'])}f"
    whole = f" of {advice.divergence:{digits}}" if np.isfinite(advice.divergence) else ""
    return (
        f"Mitigate on {best['grouping']}. Optimal weights remove {best['removed']:{digits}}{whole} "
        f"nats of divergence (95% interval {best['low']:{digits}} to {best['high']:{digits}}), and leave an "
        f"effective sample of {best['effective_rows']:,.0f} from {len(advice.coded):,} rows."
    )


def action(advice: "Advice") -> str:
    """What to do next."""
    if not (weighted := advice.weighted):
        return "Train as usual. Then measure each group on held-out rows, with companion audit."
    name = weighted.name(advice.coded)
    if not advice.repairs(weighted):
        return f"{name} has groups with no training rows. Collect such rows, or merge levels, and ask again."
    whose = "" if weighted == advice.chosen else ", the grouping that you named"
    return (
        f"Multiply each training row's loss by the weight of its group in {name}{whose}. --weights FILE "
        "--id COLUMN writes a weight for every row, and companion sweep tests whether they help."
    )


def advice_by_label(result: pd.DataFrame) -> str:
    """The advice on several labels, from a row for each."""
    sure = result["verdict"] == "mitigate"
    words = f"No clear shortcut for any of the {len(result)} labels."
    if sure.any():
        by_grouping = result["label"][sure].groupby(result["recommended"].map(joined), sort=False).agg(listed)
        cases = [f"on {name or 'the label alone'} for {labels}" for name, labels in by_grouping.items()]
        words = f"Mitigate for {sure.sum()} of the {len(result)} labels: {'; '.join(cases)}."
    if len(perhaps := result["label"][~sure & (result["verdict_alone"] == "mitigate")]):
        words += f" Perhaps for {listed(perhaps)}: each passes alone, but not among so many labels."
    return words


def small_groups(coded: CodedTable) -> list[dict[str, Any]]:
    """The `attribute`, `group` and `rows` of each level with far fewer rows than the rest, smallest first."""
    found: list[dict[str, Any]] = [
        {"attribute": name, "group": level, "rows": rows}
        for name, column in coded.attributes.items()
        for level, rows in zip(column.levels, np.bincount(column.codes).tolist(), strict=True)
        if rows < SMALL * len(coded) / len(column.levels) and level != MISSING_LEVEL
    ]
    return sorted(found, key=lambda group: group["rows"])


def _about_small_groups(advice: "Advice") -> str:
    if not (groups := small_groups(advice.coded)):
        return ""
    sizes = [f"{group['attribute']} = {group['group']} has {group['rows']:,}" for group in groups]
    more = f", and {rest:,} more are small" if (rest := len(sizes[NAMED_GROUPS:])) else ""
    return (
        f"Of {len(advice.coded):,} rows, {', '.join(sizes[:NAMED_GROUPS])}{more}. A model may serve "
        "a small group worse, and weights add no examples: collect more, and measure the group with "
        "companion audit."
    )


def caveats(advice: "Advice") -> list[str]:
    """What a reader should know before acting on the advice."""
    best, notes = advice.groupings.iloc[0], []
    digits = f".{decimals(best['low'], best['high'])}f"
    if advice.chosen and best["smallest_cell"] < FEW_ROWS:
        groups = advice.cells(advice.chosen).query("rows < @FEW_ROWS and target_rows > 0")
        worst = groups.loc[(groups["target_rows"] / (groups["rows"] + 0.5)).idxmax()]
        empty = (
            f", and {best['empty_cells']} have none, which no weights repair" if best["empty_cells"] else ""
        )
        notes.append(
            f"{len(groups)} of the groups have under {FEW_ROWS} rows{empty}. The one most in need is "
            f"({worst['group']}), with {worst['rows']} where the target has {worst['target_rows']:,.1f}. "
            "Collect such rows, or merge levels. Until then the interval is rough."
        )
    if advice.chosen and best["equal_removed"] < best["removed"] / 2:
        notes.append(
            f"Equal weights, as in plain resampling, would remove {best['equal_removed']:z{digits}} and not "
            f"{best['removed']:{digits}}: they also change how common each class and level is. Use --weights."
        )
    costly = advice.groupings.query("status == 'too costly' and removed > @best.removed")
    if len(costly):
        rival = costly.iloc[0]
        notes.append(
            f"{rival['grouping']} would remove more ({rival['removed']:{digits}}), but leaves an effective "
            f"sample of {rival['effective_rows']:,.0f}, and {rival['unreachable']:.0%} of the target in "
            "empty cells."
        )
    if np.isinf(advice.divergence):
        notes.append(
            "The table of the label by all attributes at once has empty cells, so the whole divergence is "
            "infinite. What each grouping removes needs only its own table, and is still measured."
        )
    return notes + about_rows(advice, small=bool(advice.chosen))


def about_rows(advice: "Advice", *, small: bool = True) -> list[str]:
    """The caveats that do not depend on the recommendation."""
    notes = [words] if small and (words := _about_small_groups(advice)) else []
    if advice.skipped:
        notes.append(f"Intersections left out for having too many groups for the rows: {advice.skipped:,}.")
    if advice.coded.patients is None:
        notes.append("Rows were taken to be independent. If a patient has several, give --patient.")
    return notes
