"""The quantities that the primer's claims are about. Accuracies are in percentage points."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from companion.analysis import primer
from companion.datasets.catalogue import dataset
from companion.studies.published import published
from companion.theory import causal, futility, lunch
from companion.theory.information import ZERO
from companion.verdicts.claim import Measure
from companion.verdicts.measures import certain, named, over_seeds

#: The primer calls separability low when its AUC is under this.
HIGH = 0.9
Rows = Callable[[pd.DataFrame], pd.DataFrame]


def graphs_as_drawn() -> int:
    """How many of Figure 1's graphs are as biased as it says, by d-separation and by information alike."""
    found = causal.check_bias()
    drawn = found["graph"] == "unbiased"
    return int(((found["unbiased"] == drawn) & ((found["exact"] <= ZERO) == drawn)).sum())


def least_regret() -> float:
    """What the best classifier must lose in one of two worlds, or 0 if the data can tell them apart."""
    data = lunch.observed()
    return lunch.classifiers()["regret"].min() * np.allclose(data["underdiagnosed"], data["healthier"])


def broken(models: Callable[[], dict[str, pd.DataFrame]], kind: str) -> int:
    """How often a statement whose name starts with `kind` fails on one of the models."""
    found = futility.statements(models())
    return int((found["statement"].str.startswith(kind) & ~found["holds"]).sum())


def fruitful_shifts() -> int:
    return len(futility.pairings().query("both and train != test"))


def separability(keep: Callable[[pd.DataFrame], pd.Series]) -> Measure:
    return lambda table, level: over_seeds(table[keep(table)], "test_auc", level, ["dataset", "attribute"])


def is_xray(runs: pd.DataFrame) -> pd.Series:
    return runs["dataset"].map(lambda name: dataset(name).published in ("CheXpert", "MIMIC"))


def from_table_1(table: pd.DataFrame, level: float) -> pd.DataFrame:
    """Each pair's separability less the published one."""
    quoted = published("separability_auc", datasets=list(table["dataset"].unique()))
    rows = table.merge(
        quoted[["dataset", "grouping", "estimate"]].rename(columns={"grouping": "attribute"}),
        on=["dataset", "attribute"],
    )
    excess = rows["test_auc"] - rows["estimate"]
    return over_seeds(rows.assign(excess=excess), "excess", level, ["dataset", "attribute"])


def sex_by_modality(table: pd.DataFrame, level: float) -> pd.DataFrame:
    """The separability of sex on chest X-rays, less that on the other images."""
    runs = table[table["attribute"] == "sex"]
    means = runs.groupby([is_xray(runs).rename("xray"), "seed"])["test_auc"].mean()
    return over_seeds((means.loc[True] - means.loc[False]).reset_index(), "test_auc", level)


def _placed(table: pd.DataFrame, rows: Rows) -> pd.DataFrame:
    """`rows` of the runs that predict the label, with each pair's separability."""
    measuring = table["study"] == "separability"
    return primer.with_separability(rows(table[~measuring]), table[measuring] if measuring.any() else None)


def _side(rows: pd.DataFrame, high: bool) -> pd.DataFrame:
    return rows[(rows["separability"] >= HIGH) == high]


def mean_change(rows: Rows, *, high: bool, groups: tuple[str, ...] = primer.GROUPS) -> Measure:
    """For each group, the mean `difference` over the pairs on one side of `HIGH`."""

    def measure(table: pd.DataFrame, level: float) -> pd.DataFrame:
        found = _side(_placed(table, rows), high)
        return over_seeds(found[found["group"].isin(groups)], "difference", level, ["group"])

    return measure


def extra_loss_of_group_1(table: pd.DataFrame, level: float) -> pd.DataFrame:
    found = _side(_placed(table, primer.accuracy_changes), high=True)
    signed = found["difference"] * np.where(found["group"] == "Group 0", 2, -2)  # the mean halves it again
    return over_seeds(found.assign(extra=signed), "extra", level)


def significant_share(*, high: bool, groups: tuple[str, ...] = primer.GROUPS) -> Measure:
    """The share of the primer's tests that find a loss, among the pairs on one side of `HIGH`."""

    def measure(table: pd.DataFrame, level: float) -> pd.DataFrame:
        found = _side(_placed(table, lambda runs: primer.degradation(runs, level=level)), high)
        tests = found.loc[found["group"].isin(groups), "significant"]
        return certain(tests.mean()) if len(tests) else pd.DataFrame()

    return measure


def trend(rows: Rows, groups: tuple[str, ...]) -> Measure:
    """Kendall's τ between the pairs' separability and their mean `difference`."""

    def measure(table: pd.DataFrame, level: float) -> pd.DataFrame:
        means = primer.seed_means(_placed(table, rows), by=[*primer.PAIR, "separability", "group"])
        found = primer.trends(means[means["group"].isin(groups)], level=level)
        return named(found.assign(significant=found["p"] < 1 - level), ["group"])

    return measure


def widest_mechanism_gap(table: pd.DataFrame, level: float) -> pd.DataFrame:
    """The largest difference in Group 1's gain between two mechanisms. The interval allows for the choice."""
    gains = primer.gains(table[table["study"] != "separability"])
    found = primer.mechanism_contrasts(gains[gains["group"] == "Group 1"], by=[], level=1 - (1 - level) / 3)
    found = named(found, ["first", "second"]).loc[[found["estimate"].abs().idxmax()]]
    size = found["estimate"].abs()
    reach = (found["high"] - found["low"]) / 2
    return found.assign(estimate=size, low=size - reach, high=size + reach)
