"""A trial at a glance: what the leading model did to the whole, to each group, and to the gaps.

Each function takes that model's rows, as `findings.beside_erm` gives them.
"""

import numpy as np
import pandas as pd

from companion.advice.text import EVERYONE, in_a_sentence
from companion.advice.trial.contrasts import METRICS
from companion.advice.trial.rates import GAPS, WORST
from companion.analysis.words import decimals, interval

NAMED_LOSERS = 3
#: The summary speaks of a target of which at least this much could not be tested.
MUCH_UNTESTED = 0.1


def losers(rows: pd.DataFrame) -> pd.DataFrame:
    """The groups that clearly lose AUC or balanced accuracy, each once, the largest loss first."""
    lost = rows[(rows["group"] != EVERYONE) & rows["metric"].isin(METRICS) & (rows["finding"] == "loss")]
    return lost.sort_values("difference").drop_duplicates(["attribute", "group"])


def gaps(rows: pd.DataFrame) -> pd.DataFrame:
    """The gaps in either rate, with first those that are clear under ERM, and the clearest of them."""
    found = rows[rows["metric"].isin(GAPS)]
    clarity = found["erm_estimate"].abs() / (found["erm_high"] - found["erm_low"])
    return found.assign(clarity=clarity).sort_values(["erm_clear", "clarity"], ascending=False)


def points(rows: pd.DataFrame, *, untested: float, seeds_needed: int | None) -> list[str]:
    """The parts of the summary. The first two are the verdict and its size."""
    target, plain = (
        row for _, row in rows.query("attribute == group == @EVERYONE and metric == 'auc'").iterrows()
    )
    if np.isnan(target["erm_estimate"]):
        return ["Too few test rows of one class can stand for the target, so nothing was measured on it."]
    auc = f"{target['erm_estimate']:.{decimals(target['erm_low'], target['erm_high'])}f}"
    name, lost = target["model"], losers(rows)
    where = (
        f"the {1 - untested:.0%} of the target that could be tested"
        if untested >= MUCH_UNTESTED
        else "the target"
    )
    if np.isnan(target["difference"]):
        found = [f"ERM has an AUC of {auc} on {where}.", "Nothing was compared with it."]
    else:
        but = {0: "", 1: ", but a group clearly loses"}.get(
            len(lost), f", but {len(lost)} groups clearly lose"
        )
        opening, subject = f"{name} beats ERM on {where}{but}.", "It"
        if target["finding"] != "gain":
            opening = f"Nothing that was tried clearly beats ERM on {where}."
            subject = f"The first choice, {name},"
        doubt = target["finding"] == "unclear" and target["difference_low"] > 0
        found = [
            opening,
            f"{subject} changes ERM's AUC of {auc} by {_change(target)}"
            f"{', which chance could give among so many comparisons' * doubt}. "
            f"On the test rows as collected, the change is {_change(plain)}.",
        ]
    found += [
        f"{row['attribute']} = {row['group']} clearly loses: its {in_a_sentence(row['metric'])} changes by "
        f"{_change(row)}."
        for _, row in lost.head(NAMED_LOSERS).iterrows()
    ]
    if more := len(lost) - len(lost.head(NAMED_LOSERS)):
        found[-1] += f" Other groups that lose: {more}."
    if untested >= MUCH_UNTESTED:
        found.append(
            f"{untested:.0%} of the target could not be tested, because its test rows lack a class. "
            "Collect such rows, or merge levels."
        )
    if seeds_needed:
        found.append(
            f"More seeds would settle it: with --seeds {seeds_needed}, differences like these would be clear."
        )
    return found + _about_gaps(rows)


def _change(row: pd.Series, sign: float = 1) -> str:
    low, high = sorted(sign * row[["difference_low", "difference_high"]])
    text = interval(sign * row["difference"], low, high, f"+z.{decimals(low, high)}f")
    return text.replace("(", "(95% interval ")


def _about_gaps(rows: pd.DataFrame) -> list[str]:
    every, worst = gaps(rows), rows[rows["metric"] == WORST]
    clearest = every[every["erm_clear"]].head(1)
    found = [f"ERM's clearest gap is {_fate(gap)}" for _, gap in clearest.iterrows()]
    if len(every) and not found:
        found = ["ERM has no clear gap in true or false positive rate."]
    changed = every[every["finding"].isin(["gain", "loss"])].drop_duplicates("finding")
    found += [f"Another gap is {_fate(gap)}" for at, gap in changed.iterrows() if at not in clearest.index]
    for _, row in worst.nsmallest(1, "erm_high").iterrows():
        words = f"ERM is right on {row['erm_estimate']:.0%} of the worst cell, ({row['erm_cell']})."
        if not np.isnan(row["difference"]):
            cell = "the same cell" if row["cell"] == row["erm_cell"] else f"({row['cell']})"
            sure = {"gain": "a clear gain", "loss": "a clear loss"}.get(
                row["finding"], "a change that these runs and rows do not settle"
            )
            words += f" After mitigation the worst is {cell}, at {row['estimate']:.0%}: {sure}."
        found.append(words)
    return found


def _fate(gap: pd.Series) -> str:
    """Told with the higher rate first, so that ERM's gap is positive."""
    sign = 1 if gap["erm_estimate"] >= 0 else -1
    higher, lower = gap[["group", "reference"]].tolist()[::sign]
    rate = in_a_sentence(gap["metric"].removesuffix("_gap"))
    words = (
        f"in {rate}, {sign * gap['erm_estimate']:.3f} higher for "
        f"{gap['attribute']} = {higher} than for {lower}."
    )
    if np.isnan(gap["difference"]):
        return words
    verb = {"gain": "narrows it to", "loss": "widens it to"}.get(gap["finding"], "leaves it at")
    if gap["clear"] and sign * gap["estimate"] < 0:
        verb = "reverses it, to"
    return f"{words} Mitigation {verb} {sign * gap['estimate']:z.3f}, a change of {_change(gap, sign)}."
