"""Per-row weights for the user's own trainer."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from companion.advice.advise.ranking import Advice, advice_on
from companion.advice.advise.wording import action
from companion.advice.coding.columns import Bins
from companion.advice.coding.counts import Candidate
from companion.advice.coding.table import Unknown
from companion.errors import UserError
from companion.tables.numbers import as_text
from companion.tables.reading import Table


def group_weights(advice: Advice, candidate: Candidate) -> np.ndarray:
    """For each row that was ranked, the optimal weight of its group under one grouping."""
    *_, weights = advice.tables(candidate)
    return weights.ravel()[candidate.groups(advice.coded)]


def weights_of(advice: Advice, *, id: str) -> pd.DataFrame:
    """The columns `id` and `weight` for the named or recommended grouping, or all 1 if there is none."""
    coded, chosen = advice.coded, advice.weighted
    ids = as_text(coded.rows[id])
    if (unusable := ids.duplicated() | (ids == "")).any():
        raise UserError(
            f"Column {id!r} is empty or repeats in {unusable.sum():,} rows, such as "
            f"{ids[unusable].iloc[0]!r}. Give --id a column that is different in every row."
        )
    if chosen and not advice.repairs(chosen):
        raise UserError(f"No weights were made. {action(advice)}")
    weights = group_weights(advice, chosen) if chosen else np.ones(len(coded))
    return pd.DataFrame({id: coded.rows[id], "row_weight" if id == "weight" else "weight": weights})


def row_weights(
    table: Table,
    *,
    label: str,
    attributes: str | Sequence[str],
    id: str,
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
) -> pd.DataFrame:
    """The weights of the grouping that `advise` recommends under the same options, keyed by the column `id`.

    `table`, `label`, `attributes`, `patient`, `positive`, `target`, `bins`, `missing`, `max_order`, `sheet`,
    `split`, `unknown`, `blank_is_negative` and `cut` are as in `advise`. Rows that it leaves out, such as
    test rows, get no weight. `grouping`, such as `ill+drain`, takes the place of the recommended one.

    >>> rows = pd.DataFrame({"image": range(400), "ill": [0, 1] * 200, "drain": [0, 1] * 160 + [1, 0] * 40})
    >>> row_weights(rows, label="ill", attributes=["drain"], id="image")["weight"].round(3).unique().tolist()
    [0.625, 2.5]
    """
    options = dict(locals())
    return weights_of(advice_on(carry=[options.pop("id")], **options), id=id)
