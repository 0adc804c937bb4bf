"""The ways to make a `Measure`: the quantity that a claim is about, with an interval for each part."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from companion.analysis.intervals import differences, pooled
from companion.papers.claims.claim import Measure

#: For some columns of a table of runs, the value or values to keep.
Pick = Mapping[str, str | Sequence[str]]
ERM: Pick = {"method": "erm"}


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


def paired(
    table: pd.DataFrame, first: Pick, second: Pick, *, metric: str = "test_auc", matched: Sequence[str] = ()
) -> pd.DataFrame:
    """The `differences` of the `first` runs from the `second` of the same data set, seed and `matched`."""
    on = ["dataset", *matched, "seed"]
    return differences(picked(table, first), metric, baseline=picked(table, second), on=on)


def contrast(
    first: Pick,
    second: Pick = ERM,
    *,
    metric: str = "test_auc",
    each: Sequence[str] = (),
    matched: Sequence[str] = (),
    alike: Sequence[str] = (),
) -> Measure:
    """The mean of the `first` runs less that of the `second`, paired by seed.

    There is a part for each data set, and each value of the columns `each` and `matched`. The `second`
    runs of a part share its values of `matched`. Paired runs also share `alike`, which makes no parts.
    """

    def measure(table: pd.DataFrame, level: float) -> pd.DataFrame:
        columns = dict.fromkeys(["dataset", "seed", metric, *first, *second, *each, *matched, *alike])
        rows = paired(table[list(columns)], first, second, metric=metric, matched=[*matched, *alike])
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


def count_below_zero(measure: Measure) -> Measure:
    return lambda table, level: certain((measure(table, level)["estimate"] < 0).sum())
