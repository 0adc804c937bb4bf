"""The quantities that the first paper's claims are about. Each function here makes or is a `Measure`."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np
import pandas as pd

from companion.analysis.inference import correlation
from companion.analysis.intervals import pooled
from companion.papers.claims.claim import Measure
from companion.theory.divergence import kl

#: For some columns of a table of runs, the value or values to keep.
Pick = Mapping[str, str | Sequence[str]]
ERM: Pick = {"method": "erm"}
BOTH = ("gdro", "resampling")


def picked(table: pd.DataFrame, pick: Pick) -> pd.DataFrame:
    keep = np.ones(len(table), dtype=bool)
    for column, wanted in pick.items():
        keep &= table[column].isin([wanted] if isinstance(wanted, str) else wanted).to_numpy()
    return table[keep]


def named(parts: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Name each part by those of the columns `by` that tell the parts apart."""
    varying = [column for column in by if parts[column].nunique() > 1]
    return parts.assign(part=[", ".join(map(str, row)) for row in parts[varying].to_numpy()])


def over_seeds(rows: pd.DataFrame, column: str, level: float, by: Sequence[str] = ()) -> pd.DataFrame:
    """The interval of `column` for each part, after averaging whatever a part holds within each seed."""
    return named(pooled(rows.assign(whole=0), column, by=by or ["whole"], level=level), by)


def exact(compute: Callable[[], float]) -> Measure:
    """A number that needs no runs, and so is its own interval."""
    return lambda table, level: certain(compute())


def certain(value: float) -> pd.DataFrame:
    return pd.DataFrame({"part": [""], "estimate": value, "low": value, "high": value})


def against(table: pd.DataFrame, second: Pick, metric: str, matched: Sequence[str]) -> pd.DataFrame:
    """The runs with a `difference`: their `metric` less its mean in the `second` runs of the same seed."""
    keys = ["dataset", *matched, "seed"]
    baseline = picked(table, second).groupby(keys)[metric].mean().rename("baseline")
    return table.assign(difference=table[metric] - table[keys].join(baseline, on=keys)["baseline"])


def contrast(
    first: Pick,
    second: Pick = ERM,
    *,
    metric: str = "test_auc",
    each: Sequence[str] = (),
    matched: Sequence[str] = (),
) -> Measure:
    """The mean of the `first` runs less that of the `second`, paired by seed.

    There is a part for each data set, and each value of the columns `each` and `matched`. The `second`
    runs of a part share its values of `matched`.
    """

    def measure(table: pd.DataFrame, level: float) -> pd.DataFrame:
        columns = dict.fromkeys(["dataset", "seed", metric, *first, *second, *each, *matched])
        rows = picked(against(table[list(columns)], second, metric, matched), first)
        return over_seeds(rows, "difference", level, ["dataset", *matched, *each])

    return measure


def together(measures: Mapping[str, Measure]) -> Measure:
    """The parts of several measures, each under its name."""

    def measure(table: pd.DataFrame, level: float) -> pd.DataFrame:
        found = {name: each(table, level) for name, each in measures.items()}
        return pd.concat(
            parts.assign(part=(f"{name}, " + parts["part"]).str.removesuffix(", "))
            for name, parts in found.items()
        )

    return measure


def of_erm(value: Callable[[pd.DataFrame], pd.Series]) -> Measure:
    def measure(table: pd.DataFrame, level: float) -> pd.DataFrame:
        runs = picked(table, ERM)
        return over_seeds(runs.assign(value=value(runs)), "value", level, ["dataset"])

    return measure


def gap(runs: pd.DataFrame, split: str, attribute: str) -> pd.Series:
    """Each run's lead in accuracy for the group that is ahead on average. Unlike |gap|, it can be below 0."""
    lead = runs[f"{split}_accuracy_{attribute}0"] - runs[f"{split}_accuracy_{attribute}1"]
    return lead * np.sign(lead.groupby(runs["dataset"]).transform("mean"))


def _means(table: pd.DataFrame) -> pd.DataFrame:
    runs = picked(table, {"method": BOTH}).groupby(["dataset", "method", "grouping"], sort=False)
    return runs[["test_auc", "test_worst_S"]].mean().reset_index()


def _correlated(points: pd.DataFrame, x: str, y: str, level: float) -> pd.DataFrame:
    by = ["dataset", "method"]
    rows = [
        dict(zip(by, key, strict=True)) | correlation(part[x], part[y], level=level)._asdict()
        for key, part in points.groupby(by, sort=False)
    ]
    return named(pd.DataFrame(rows), by)


@cache
def divergences(aligned: tuple[float, float]) -> pd.DataFrame:
    """Table 3, with a row for each grouping and method."""
    return kl(aligned=aligned).melt("grouping", var_name="method", value_name="kl")


def kl_against_auc(table: pd.DataFrame, level: float) -> pd.DataFrame:
    """Pearson's r between each grouping's least divergence and its mean test AUC."""
    return _correlated(_means(table).merge(divergences(table["aligned"].iloc[0])), "kl", "test_auc", level)


def fairness_against_auc(table: pd.DataFrame, level: float) -> pd.DataFrame:
    return _correlated(_means(table), "test_worst_S", "test_auc", level)


def against_mnist(table: pd.DataFrame, level: float) -> pd.DataFrame:
    """Pearson's r between the groupings' mean test AUCs on each other data set and on MNIST."""
    means = _means(table)
    on_mnist = means["dataset"] == "mnist"
    reference = means[on_mnist].set_index(["method", "grouping"])["test_auc"].rename("mnist")
    return _correlated(
        means[~on_mnist].join(reference, on=["method", "grouping"]), "mnist", "test_auc", level
    )


def count_below_zero(measure: Measure) -> Measure:
    return lambda table, level: certain((measure(table, level)["estimate"] < 0).sum())
