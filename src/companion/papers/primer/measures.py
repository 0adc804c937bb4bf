"""The quantities that the primer's claims are about. Accuracies are in percentage points."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd

from companion.analysis.intervals import pooled
from companion.analysis.words import interval
from companion.datasets.catalogue import dataset
from companion.papers.claims.claim import Measure
from companion.papers.claims.measures import certain, named, over_seeds
from companion.papers.primer import statistics, theory
from companion.papers.primer.studies import MECHANISMS
from companion.papers.published import published
from companion.theory import causal
from companion.theory.information import ZERO

#: The primer calls separability low when its AUC is under this.
_HIGH = 0.9
#: The smallest change in accuracy that counts.
POINT = 1.0
Models = Callable[[], dict[str, pd.DataFrame]]
Rows = Callable[[pd.DataFrame], pd.DataFrame]


def graphs_as_drawn() -> int:
    """How many of Figure 1's graphs are as biased as it says, by d-separation and by information alike."""
    found = causal.check_bias()
    drawn = found["graph"] == "unbiased"
    return int(((found["unbiased"] == drawn) & ((found["exact"] <= ZERO) == drawn)).sum())


def least_regret() -> float:
    """What the best classifier must lose in one of two worlds, or 0 if the data can tell them apart."""
    data = theory.observed()
    return theory.classifiers()["regret"].min() * np.allclose(data["underdiagnosed"], data["healthier"])


@cache
def _statements(models: Models) -> pd.DataFrame:
    return theory.statements(models())


def broken(kind: str, *models: Models) -> int:
    """How often a statement whose name starts with `kind` fails on one of the models."""
    found = pd.concat(map(_statements, models))
    return int((found["statement"].str.startswith(kind) & ~found["holds"]).sum())


def mean_auc(keep: Callable[[pd.DataFrame], pd.Series]) -> Measure:
    return lambda table, level: over_seeds(table[keep(table)], "test_auc", level, ["dataset", "attribute"])


def is_xray(runs: pd.DataFrame) -> pd.Series:
    return runs["dataset"].map(lambda name: dataset(name).published in ("CheXpert", "MIMIC"))


def xrays_too_coarse(runs: pd.DataFrame) -> str:
    """A measured separability is a floor, and this one is known to be far too low."""
    small = runs["dataset"].map(lambda name: bool(dataset(name).stand_in))
    if not (is_xray(runs) & small & (runs["mode"] == "frozen")).any():
        return ""
    return "Frozen features of a few shrunken X-rays cannot show that a fine-tuned network would fail."


def from_table_1(table: pd.DataFrame, level: float) -> pd.DataFrame:
    """Each pair's separability less the one published for it, or for what it stands in for."""
    pair = ["dataset", "attribute"]
    quoted = published("separability_auc", datasets=list(table["dataset"].unique()))
    rows = table.merge(quoted.rename(columns={"grouping": "attribute"})[[*pair, "estimate"]], on=pair)
    return over_seeds(rows.assign(excess=rows["test_auc"] - rows["estimate"]), "excess", level, pair)


def sex_by_modality(table: pd.DataFrame, level: float) -> pd.DataFrame:
    """The separability of sex on chest X-rays, less that on the other images."""
    runs = table[table["attribute"] == "sex"]
    means = runs.groupby([is_xray(runs).rename("xray"), "seed"])["test_auc"].mean()
    return over_seeds((means.loc[True] - means.loc[False]).reset_index(), "test_auc", level)


def _placed(table: pd.DataFrame, rows: Rows) -> pd.DataFrame:
    """`rows` of the runs that predict the label, with each pair's separability."""
    measuring = table["study"] == "separability"
    return statistics.with_separability(rows(table[~measuring]), table[measuring])


def placed_changes(table: pd.DataFrame, level: float) -> pd.DataFrame:
    return _placed(table, statistics.accuracy_changes)


def placed_tests(table: pd.DataFrame, level: float) -> pd.DataFrame:
    return _placed(table, lambda runs: statistics.degradation(runs, level=level))


def placed_gains(table: pd.DataFrame, level: float) -> pd.DataFrame:
    read = [*statistics.PAIR, "separability", "mechanism", "group", "seed", "difference"]
    return _placed(table, statistics.gains)[read]


def _side(rows: pd.DataFrame, high: bool, groups: tuple[str, ...] = statistics.GROUPS) -> pd.DataFrame:
    return rows[((rows["separability"] >= _HIGH) == high) & rows["group"].isin(groups)]


def mean_change(*, high: bool, groups: tuple[str, ...] = statistics.GROUPS) -> Measure:
    """For each group, the mean of its changes or gains over the pairs on one side of 0.9."""
    return lambda rows, level: over_seeds(_side(rows, high, groups), "difference", level, ["group"])


def extra_loss_of_group_1(rows: pd.DataFrame, level: float) -> pd.DataFrame:
    found = _side(rows, high=True)
    signed = found["difference"] * np.where(found["group"] == "Group 0", 2, -2)  # the mean halves it again
    return over_seeds(found.assign(extra=signed), "extra", level)


def significant_share(*, high: bool, groups: tuple[str, ...] = statistics.GROUPS) -> Measure:
    """The share of the tests that find a loss, among the pairs on one side of 0.9."""

    def measure(rows: pd.DataFrame, level: float) -> pd.DataFrame:
        found = _side(rows, high, groups)["significant"]
        return certain(found.mean()) if len(found) else pd.DataFrame()

    return measure


def trend_of_group_1(rows: pd.DataFrame, level: float) -> pd.DataFrame:
    """How Group 1's changes or gains follow separability: by seed on a dial, and else by Kendall's τ."""
    rows = rows[rows["group"] == "Group 1"]
    if rows["dial"].notna().all():
        found = statistics.dial_trend(rows, by=["group"], level=level)
        return found.assign(
            significant=(found["p"] < 1 - level) & (found["estimate"].abs() >= POINT), part=""
        )
    found = statistics.trends(pooled(rows, by=[*statistics.PAIR, "separability", "group"]), level=level)
    return found.assign(significant=found["p"] < 1 - level, part="")


def too_few_to_rank(runs: pd.DataFrame) -> str:
    count = len(runs[["dataset", "attribute"]].drop_duplicates())
    too_few = count < 5 and runs["dial"].isna().all()
    return f"No order of {count} pairs is significant: Kendall's test needs five." * bool(too_few)


def logit_gap_left(table: pd.DataFrame, level: float) -> pd.DataFrame:
    """Erasure's gap in mean logit as a share of ERM's. Gaps of opposite signs in two pairs do not cancel."""
    runs = table[table["mechanism"].isin(MECHANISMS)]
    gaps = runs.assign(gap=runs["val_logit_A1"] - runs["val_logit_A0"])
    means = gaps.groupby(["method", "mechanism", *statistics.PAIR], dropna=False)["gap"].mean()
    sizes = means.abs().groupby("method").mean()
    return certain(sizes["erasure"] / sizes["erm"])


def logit_gap_left_if_low(table: pd.DataFrame, level: float) -> pd.DataFrame:
    """`logit_gap_left` at low separability alone, as the large gaps of the other pairs outweigh these."""
    runs = _placed(table, lambda runs: runs.astype({"dial": float}))
    return logit_gap_left(runs[runs["separability"] < _HIGH], level)


def gains_with_nothing_to_erase(table: pd.DataFrame) -> str:
    """A control: at a dial of 0.5 under annotation bias, erasure should make no difference."""
    idle = table[(table["dial"] == 0.5) & (table["mechanism"] == "annotation")]
    if idle.empty:
        return ""
    gain, low, high = over_seeds(statistics.gains(idle), "difference", 0.95).loc[
        0, ["estimate", "low", "high"]
    ]
    figure = interval(gain, low, high, "+.1f")
    reason = f"With nothing to erase, refitting the head alone moves accuracy by {figure} points."
    return reason if low * high > 0 and abs(gain) >= POINT else ""


def cost_to_erm(table: pd.DataFrame, level: float) -> pd.DataFrame:
    """The accuracy that ERM loses in Group 1, as a mean over the pairs and mechanisms."""
    changes = statistics.accuracy_changes(table[table["study"] != "separability"]).query("group == 'Group 1'")
    return over_seeds(changes.assign(cost=-changes["difference"]), "cost", level)


def widest_mechanism_gap(rows: pd.DataFrame, level: float) -> pd.DataFrame:
    """The largest difference in Group 1's gain between two mechanisms. The interval allows for the choice."""
    found = statistics.mechanism_contrasts(rows[rows["group"] == "Group 1"], by=[], level=1 - (1 - level) / 3)
    found = named(found, ["first", "second"]).loc[[found["estimate"].abs().idxmax()]]
    size = found["estimate"].abs()
    reach = (found["high"] - found["low"]) / 2
    return found.assign(estimate=size, low=size - reach, high=size + reach)
